package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestRealResponsesMatchTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(10)
	v := db.Serve("--api-token", "sesame", "--rate-limit", "100", "--reserved-file", file(t, "admin"))
	v.AwaitFleet(1)
	spec, err := openapi3.NewLoader().LoadFromData([]byte(rig.Fetch(t, http.MethodGet, v.API+"/openapi.json", "").Body))
	rig.Must(t, err)
	rig.Must(t, spec.Validate(t.Context()))

	token := "Bearer sesame"
	try := func(want int, method, target, body string) {
		t.Helper()
		got := rig.Fetch(t, method, v.API+target, body, "Authorization", token)
		path, _, _ := strings.Cut(target, "?")
		request, err := http.NewRequest(method, target, nil)
		rig.Must(t, err)
		err = openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{
				Request: request, Route: &routers.Route{Spec: spec, Operation: spec.Paths.Find(path).GetOperation(method)},
			},
			Status: got.Status, Header: got.Header, Body: io.NopCloser(strings.NewReader(got.Body)),
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		})
		if err != nil || got.Status != want || got.Header.Get("Cache-Control") != "no-store" {
			t.Errorf("%s %s: want %d, got %+v: %v", method, target, want, got, err)
		}
	}
	batch := func(n int) string { return `{"names":["abc"` + strings.Repeat(`,"abc"`, n-1) + `]}` }
	try(201, "POST", "/v1/signup", `{"name":"alice"}`)
	try(409, "POST", "/v1/signup", `{"name":"alice"}`)
	try(422, "POST", "/v1/signup", `{"name":"admin"}`)
	for _, query := range []string{"free", "alice", "admin", "", "a", "a%00b", "%ff", "a+b", "free&max_staleness=0", "free&max_staleness=1ns"} {
		try(200, "GET", "/v1/check?name="+query, "")
	}
	try(400, "GET", "/v1/check", "")
	try(200, "POST", "/v1/check", batch(3))
	try(429, "POST", "/v1/check", batch(201))
	try(413, "POST", "/v1/check", batch(1001))
	for _, path := range []string{"/v1/suggest?name=alice", "/v1/suggest?name=", "/v1/info", "/healthz", "/readyz"} {
		try(200, "GET", path, "")
	}
	rig.Must(t, db.Cluster.Close())
	try(503, "GET", "/v1/check?name=alice", "")
	try(503, "POST", "/v1/signup", `{"name":"bob"}`)
	token = "Bearer wrong"
	try(401, "GET", "/v1/check?name=alice", "")
	try(200, "GET", "/healthz", "")
}

func TestTheRateLimitCountsNamesAndBelievesOnlyTrustedProxies(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	// One name, and then none for a long time.
	flags := []string{"--checker", "postgres", "--rate-limit", "0.01"}
	ask := func(v *rig.Vacancy, forwarded string, want int) {
		t.Helper()
		got := rig.Fetch(t, http.MethodGet, v.API+"/v1/check?name=abc", "", "X-Forwarded-For", forwarded, "X-Real-IP", forwarded)
		if got.Status != want || (want == 429) != (got.Header.Get("Retry-After") != "") {
			t.Errorf("forwarded for %s: got %+v, want %d", forwarded, got, want)
		}
	}
	direct := db.Serve(flags...)
	ask(direct, "192.0.2.1", 200)
	ask(direct, "192.0.2.2", 429)
	if got, _ := direct.Signup("abc"); got.Status != 429 {
		t.Errorf("a signup dodged the limit: %+v", got)
	}

	proxied := db.Serve(append(flags, "--trusted-proxy", "127.0.0.1,10.0.0.0/8")...)
	ask(proxied, "192.0.2.1", 200)
	ask(proxied, "192.0.2.2, 10.1.1.1", 200)
	ask(proxied, "198.51.100.7, 192.0.2.1", 429)
	ask(proxied, "10.9.9.9, 192.0.2.2:5000, 10.1.1.1", 429)
	ask(proxied, "2001:db8::1", 200)
	ask(proxied, "2001:db8::2", 429)

	// The command splits its batch, and waits its turn.
	limited := db.Serve("--checker", "postgres", "--rate-limit", "10")
	rig.Contains(t, rig.Fetch(t, http.MethodPost, limited.API+"/v1/check", `{"names":["abc"`+strings.Repeat(`,"abc"`, 20)+`]}`).Body, `"max_names":20`)
	rig.Run(t, append([]string{"check", "--url", limited.API}, rig.Names("free", 30)...)...).Want(0, "free.29")
}

func TestTheDefaultRateLimitSparesOnlyTheOperator(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	ask := func(v *rig.Vacancy, names, want int, headers ...string) {
		t.Helper()
		body := `{"names":["abc"` + strings.Repeat(`,"abc"`, names-1) + `]}`
		if got := rig.Fetch(t, http.MethodPost, v.API+"/v1/check", body, headers...); got.Status != want {
			t.Errorf("%d names with %q: got %d, want %d", names, headers, got.Status, want)
		}
	}
	v := db.Serve("--checker", "postgres")
	ask(v, 100, 200)
	ask(v, 100, 429, "X-Forwarded-For", "192.0.2.1")
	ask(v, 40, 200, "X-Forwarded-For", "192.0.2.1")
	ask(v, 40, 200, "X-Forwarded-For", "192.0.2.2")

	v = db.Serve("--checker", "postgres", "--cors-origin", "https://example.com", "--trusted-token-file", namedFile(t, "tokens", "sesame"))
	ask(v, 100, 429)
	ask(v, 100, 200, "Authorization", "Bearer sesame")
}

func TestOnlyListedOriginsMayCallTheAPI(t *testing.T) {
	t.Parallel()
	const listed, other = "https://app.example.com", "https://app.example.com.evil.example"
	db := rig.NewDatabase(t).Seeded(0)
	v := db.Serve("--checker", "postgres", "--cors-origin", listed)
	for i, c := range []struct {
		method, path, origin, allowed string
		status                        int
	}{
		{"GET", "/v1/check?name=abc", listed, listed, 200},
		{"OPTIONS", "/v1/signup", listed, listed, 204},
		{"POST", "/v1/signup", listed, listed, 201},
		{"GET", "/v1/check?name=abc", other, "", 200},
		{"POST", "/v1/signup", other, "", 403},
	} {
		got := rig.Fetch(t, c.method, v.API+c.path, fmt.Sprintf(`{"name":"user%d"}`, i), "Origin", c.origin)
		if got.Status != c.status || got.Header.Get("Access-Control-Allow-Origin") != c.allowed {
			t.Errorf("%+v got %+v", c, got)
		}
	}
	refusal(t, db, "--cors-origin", "example.com/").Want(2, "is not an origin")
}
