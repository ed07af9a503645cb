package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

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
