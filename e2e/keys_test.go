package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

const keysPage = "../docs/keys.md"

// startDocumented builds and starts the program of the page that holds text, and returns its address.
func startDocumented(t *testing.T, text string, env ...string) string {
	dir, port := t.TempDir(), rig.Port(t)
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "main")
	rig.Must(t, os.WriteFile(source, []byte(rig.Documented(t, keysPage, text)), 0o600))
	if out, err := exec.Command("go", "build", "-ldflags=-w", "-o", binary, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	rig.NewProcess(t, "/usr/bin/env", append(env, "LISTEN="+rig.Address(port), binary), rig.Listening(port)).Start()
	return "http://" + rig.Address(port)
}

func TestTheManualsExamplesOfKeys(t *testing.T) {
	t.Parallel()
	const revoked, expired, good = "11111111-1111-1111-1111-111111111111", "22222222222222222222222222222222", "33333333333333333333333333333333"
	db, config := rig.NewDatabase(t), filepath.Join(t.TempDir(), "vacancy.toml")
	db.Do(rig.Documented(t, keysPage, "CREATE TABLE"))
	db.Do("INSERT INTO revoked_tokens VALUES ($1, 'infinity'), ($2, '-infinity')", revoked, expired)
	db.Do("INSERT INTO links VALUES ('aB3', '/elsewhere/')")
	rig.Must(t, os.WriteFile(config, []byte(rig.Documented(t, keysPage, "[namespaces")), 0o600))
	v := db.Serve(append(rig.CheckerFlags(t, "redis"), "--config", config, "--api-token", "secret")...)
	env := []string{"VACANCY_URL=" + v.API, "VACANCY_API_TOKEN=secret", "DATABASE_URL=" + db.URL}
	app, links := startDocumented(t, "refuseRevoked", env...), startDocumented(t, "http.Redirect", env...)
	want := func(status int, url, token string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		rig.Must(t, err)
		request.Header.Set("Token-Id", token)
		response, err := http.DefaultTransport.RoundTrip(request)
		rig.Must(t, err)
		if response.Body.Close(); response.StatusCode != status {
			t.Errorf("%s with %q got %d, want %d", url, token, response.StatusCode, status)
		}
	}
	for token, status := range map[string]int{revoked: 401, "not a UUID": 401, expired: 200, good: 200} {
		want(status, app, token)
	}
	for code, status := range map[string]int{"aB3": 302, "ab3": 404, "far-too-long-a-code": 404} {
		want(status, links+"/"+code, "")
	}
	want(401, v.API+"/v1/check?namespace=links&name=aB3", "")

	v.AwaitFleet(2) // the worker's own filter, and the one in Redis
	v.Command("verify").Want(0, "holds all")
	rig.Run(t, "check", "--url", v.API, "--api-token", "secret", "--namespace", "revoked", revoked, good, "x").Want(1, "taken", "available", "must be a UUID")
	bench := v.Command("bench", "--url", v.API, "--api-token", "secret", "--namespace", "revoked", "--duration", "100ms", "--connections", "2", "--json")
	bench.Want(0, `"invalid":0`)
	if strings.Contains(v.Log()+rig.Fetch(t, http.MethodGet, v.Admin+"/v1/status", "").Body, revoked) {
		t.Error("a log or the status holds a key")
	}
	v.Terminate()
	want(503, app, good)
	want(302, links+"/aB3", "")
}

func TestTheManualsExamplesUseEachKeyAsSoonAsItIsWritten(t *testing.T) {
	t.Parallel()
	db, config := rig.NewDatabase(t), namedFile(t, "vacancy.toml", rig.Documented(t, keysPage, "[namespaces"))
	db.Do(rig.Documented(t, keysPage, "CREATE TABLE"))
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 2, "--config", config, "--api-token", "secret")
	var apps, links [2]string
	for i, node := range fleet.Nodes {
		env := []string{"VACANCY_URL=" + node.API, "VACANCY_API_TOKEN=secret", "DATABASE_URL=" + db.URL}
		apps[i], links[i] = startDocumented(t, "refuseRevoked", env...), startDocumented(t, "http.Redirect", env...)
	}
	want := func(status int, method, url, body, token string) string {
		request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
		request.Header = http.Header{"Token-Id": {token}, "Content-Type": {"application/x-www-form-urlencoded"}}
		response, err := rig.HTTP.Transport.RoundTrip(request)
		if err != nil {
			t.Error(err)
			return ""
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		if response.StatusCode != status {
			t.Errorf("%s %s got %d %s, want %d", method, url, response.StatusCode, text, status)
		}
		return strings.TrimSpace(string(text))
	}
	var users sync.WaitGroup
	for user := range 50 {
		users.Go(func() {
			for i := range 20 {
				token, here, there := fmt.Sprintf("%016d%016d", user, i), i%2, 1-i%2
				want(http.StatusOK, http.MethodPost, apps[here]+"/logout", "", token)
				want(http.StatusUnauthorized, http.MethodGet, apps[there], "", token)
				code := want(http.StatusOK, http.MethodPost, links[here], "target=/elsewhere/", "")
				want(http.StatusFound, http.MethodGet, links[there]+"/"+code, "", "")
			}
		})
	}
	users.Wait()
}
