package api_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
	"github.com/vacancy/vacancy/services/server"
)

func TestFiftySignupsOfOneNameHaveOneWinner(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Migrated().ServeInProcess(nil).CatchUp()
	statuses := make([]int, 50)
	var signups sync.WaitGroup
	for i := range statuses {
		signups.Go(func() {
			response, err := v.Signup("Wanted")
			if err != nil {
				t.Error(err)
			}
			statuses[i] = response.Status
		})
	}
	signups.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	if !maps.Equal(counts, map[int]int{http.StatusCreated: 1, http.StatusConflict: 49}) {
		t.Errorf("got statuses %v", counts)
	}
	if got := v.Check("wanted"); got.Status != verdict.Taken {
		t.Errorf("straight after its signup, the name got %+v", got)
	}
	v.AwaitStatus("the name to be counted", func(s admin.Status) bool { return s.Nodes[0].Names == 1 })
}

func TestBadInputNeverReachesPostgres(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Migrated()
	v := db.ServeInProcess(func(c *server.Config) { c.Checker = config.Postgres })
	// With Postgres gone, any query would show as a 503.
	rig.Must(t, db.Cluster.Close())
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", "/v1/check?name=a%00b", "", 200, `"reason":"control_character"`},
		{"GET", "/v1/check?name=abc%ff", "", 200, `"reason":"encoding"`},
		{"GET", "/v1/check?name=", "", 200, `"reason":"empty"`},
		{"GET", "/v1/check?name=%20%20", "", 200, `"status":"invalid"`},
		{"GET", "/v1/check?name=ab", "", 200, `"reason":"too_short"`},
		{"GET", "/v1/check?name=" + strings.Repeat("a", 9000), "", 200, `"reason":"too_long"`},
		{"GET", "/v1/check?name=%27or%271", "", 200, `"reason":"characters"`},
		{"GET", "/v1/check", "", 400, "exactly one name"},
		{"GET", "/v1/check?name=abc&name=abd", "", 400, "exactly one name"},
		{"GET", "/v1/check?name=%zz", "", 400, "malformed"},
		{"GET", "/v1/check?name=abc&max_staleness=soon", "", 400, "max_staleness"},
		{"GET", "/v1/check?name=abc&max_staleness=-1s", "", 400, "max_staleness"},
		{"GET", "/v1/check?name=abc&scope=1", "", 400, "--scope-column"},
		{"POST", "/v1/check", `{"names":`, 400, "not valid JSON"},
		{"POST", "/v1/check", `{"names":"abc"}`, 400, "names has the wrong JSON type"},
		{"POST", "/v1/check", `{"names":[]} x`, 400, "not valid JSON"},
		{"POST", "/v1/check", `{"Names":["\ud800", null]} `, 200, `"reason":"empty"`},
		{"POST", "/v1/check", `{"names":[],"x":` + strings.Repeat(`{"a":`, 200_000), 400, "not valid JSON"},
		{"POST", "/v1/check", `{}`, 400, "the body must be JSON"},
		{"POST", "/v1/check", "{\"names\":[\"ab\xff\"]}", 400, "UTF-8"},
		{"POST", "/v1/check", `{"names":[]}`, 200, `{"results":[]}`},
		{"POST", "/v1/check", `{"names":["earlier",1]}`, 400, "wrong JSON type"},
		{"POST", "/v1/check", `{"names":[null]}`, 200, `"name":""`},
		{"POST", "/v1/check", `{"names":null}`, 400, "the body must be JSON"},
		{"POST", "/v1/check", `{"names":["a\u0000b"]}`, 200, `"status":"invalid"`},
		{"POST", "/v1/check", `{"names":["abc"` + strings.Repeat(`,"abc"`, 1000) + `]}`, 413, "limit of 1000"},
		{"POST", "/v1/check", `{"names":["` + strings.Repeat("a", 1<<20) + `"]}`, 413, "limit"},
		{"POST", "/v1/signup", `{"name":"a b"}`, 422, "a-z"},
		{"POST", "/v1/signup", `[]`, 400, "the body has the wrong JSON type"},
		{"POST", "/v1/signup", ``, 400, "the body must be JSON"},
		{"GET", "/v1/status", "", 404, "not served here"},
		{"GET", "/v1/check?name=abc", "", 503, "Postgres could not be asked"},
	} {
		got := rig.Fetch(t, c.method, v.API+c.path, c.body)
		isProblem := got.Header.Get("Content-Type") == "application/problem+json"
		if got.Status != c.status || !strings.Contains(got.Body, c.want) || isProblem != (c.status != 200) {
			t.Errorf("%s %.60s %.60s: got %.300s, want %d with %s", c.method, c.path, c.body, fmt.Sprint(got), c.status, c.want)
		}
	}
}

func TestSuggestionsAreFreeAndPassThePolicy(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Migrated()
	db.Do("INSERT INTO users (username) SELECT 'alice' || i FROM generate_series(1, 99) i UNION SELECT 'alice'")
	own, err := namespace.Load([]config.Namespace{{Tables: []config.Table{{}}, Reserved: []string{"the_*"}}}, "")
	rig.Must(t, err)
	v := db.ServeInProcess(func(c *server.Config) { c.Namespaces = own }).CatchUp()
	for _, name := range []string{"alice", "Mary+Ann!", "x", strings.Repeat("long", 10)} {
		var reply struct{ Suggestions []string }
		rig.Must(t, json.Unmarshal([]byte(rig.Fetch(t, http.MethodGet, v.API+"/v1/suggest?name="+name, "").Body), &reply))
		results, err := v.AskAll(reply.Suggestions)
		rig.Must(t, err)
		if len(results) < 3 || slices.ContainsFunc(results, func(r verdict.Result) bool { return !r.Available }) {
			t.Errorf("%s got the suggestions %+v", name, results)
		}
	}
}

func TestNoAdminRouteAnswersOnThePublicPort(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Migrated().ServeInProcess(nil)
	for _, path := range []string{"/metrics", "/v1/status", "/v1/history", "/v1/sample", "/v1/rebuild",
		"/v1/verify", "/v1/dev/pause", "/debug/pprof/"} {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			if got := rig.Fetch(t, method, v.API+path, ""); got.Status != http.StatusNotFound {
				t.Errorf("%s %s got %d", method, path, got.Status)
			}
		}
	}
	if got := rig.Fetch(t, http.MethodPost, v.Admin+"/v1/dev/pause", `{"on":true}`); got.Status != http.StatusNotFound {
		t.Errorf("serve has dev's switch: %+v", got)
	}
}
