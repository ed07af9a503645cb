package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

func TestFiftySignupsOfOneNameHaveOneWinner(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Seeded(0).Serve().CatchUp()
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
	db := rig.NewCluster(t).Seeded(0)
	v := db.Serve("--checker", "postgres")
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
		{"POST", "/v1/check", `{"names":"abc"}`, 400, "names must not be a JSON string"},
		{"POST", "/v1/check", `{}`, 400, "the body must be JSON"},
		{"POST", "/v1/check", "{\"names\":[\"ab\xff\"]}", 400, "UTF-8"},
		{"POST", "/v1/check", `{"names":[]}`, 200, `{"results":[]}`},
		{"POST", "/v1/check", `{"names":["a\u0000b"]}`, 200, `"status":"invalid"`},
		{"POST", "/v1/check", `{"names":["abc"` + strings.Repeat(`,"abc"`, 1000) + `]}`, 413, "limit of 1000"},
		{"POST", "/v1/check", `{"names":["` + strings.Repeat("a", 1<<20) + `"]}`, 413, "limit"},
		{"POST", "/v1/signup", `{"name":"a b"}`, 422, "a-z"},
		{"POST", "/v1/signup", `[]`, 400, "array"},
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

func TestACallerCanOnlyTightenTheBound(t *testing.T) {
	t.Parallel()
	nats := rig.NewNATS(t)
	v := rig.NewDatabase(t).Seeded(0).Serve("--nats-url", nats.URL)
	v.Await("free", verdict.Available, verdict.Absent, "max_staleness=900ms")
	v.Await("free", verdict.Available, verdict.Requested, "max_staleness=0")
	v.Await("free", verdict.Available, verdict.Stale, "max_staleness=1ns")
	nats.Kill()
	v.Await("free", verdict.Available, verdict.Stale)
	if got := v.Check("free", "max_staleness=1h"); got.Reason != verdict.Stale {
		t.Errorf("a looser bound got %+v", got)
	}
}

func TestSIGTERMDrainsRequests(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	v := db.Serve("--checker", "postgres")
	lock := db.Session()
	_, err := lock.Exec(t.Context(), "BEGIN; LOCK users IN SHARE MODE")
	rig.Must(t, err)
	answered := make(chan rig.Response)
	go func() {
		response, _ := v.Signup("patient") // a failure shows as status 0
		answered <- response
	}()
	db.Await("the signup to wait", "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = 'users'::regclass)")

	rig.Must(t, v.Signal(syscall.SIGTERM))
	rig.Eventually(t, "the port to close", func() error {
		_, err := rig.Send(http.MethodGet, v.API+"/healthz", "")
		return rig.Expect(err != nil, "an answer")
	})
	_, err = lock.Exec(t.Context(), "COMMIT")
	rig.Must(t, err)
	if response := <-answered; response.Status != http.StatusCreated {
		t.Errorf("the request under way got %+v", response)
	}
	<-v.Exited()
}
