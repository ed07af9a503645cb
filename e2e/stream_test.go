package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/services/admin"
)

func TestChangesByAnySQLClientAreSeen(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(1000)
	v := db.Serve()
	v.Holds(slices.Collect(users.Generate(1000))...)
	v.Await("Alice", verdict.Available, verdict.Absent)

	db.Insert("ALICE")
	v.Holds("alice")

	db.Do("UPDATE users SET username = 'alicia' WHERE username = 'ALICE'")
	v.Holds("alicia")
	v.Await("alice", verdict.Available, verdict.Maybe)

	db.Do("DELETE FROM users WHERE username = 'alicia'")
	if got := v.Check("alicia"); !got.Available || got.Source != verdict.Postgres {
		t.Errorf("a deleted name got %+v", got)
	}
}

func TestAFrozenWalsenderSendsChecksToPostgresWithinTheBound(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(100)
	v := db.Serve().CatchUp()

	walsender := db.Walsender()
	rig.Must(t, syscall.Kill(walsender, syscall.SIGSTOP))
	thaw := func() { _ = syscall.Kill(walsender, syscall.SIGCONT) }
	defer thaw()
	db.Insert("unstreamed")
	time.Sleep(time.Second) // the bound itself is under test
	for name, status := range map[string]verdict.Status{"unstreamed": verdict.Taken, "free": verdict.Available} {
		if got := v.Check(name); got.Status != status || got.Source != verdict.Postgres || got.Reason != verdict.Stale {
			t.Errorf("one bound after the freeze, %s got %+v", name, got)
		}
	}
	if ready := rig.Fetch(t, http.MethodGet, v.API+"/readyz", ""); ready.Status != http.StatusOK {
		t.Errorf("a stale filter made /readyz %d", ready.Status)
	}
	v.AwaitReport(1, "stale: lagging")

	thaw()
	v.Holds("unstreamed")
	v.Await("free", verdict.Available, verdict.Absent)
}

func TestAnIdleDatabaseStaysFreshAndItsSlotAdvances(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(100)
	v := db.Serve().CatchUp()
	for range 3 {
		written := rig.Value[string](db, "SELECT pg_current_wal_lsn()::text")
		db.Do("CHECKPOINT")
		db.Await("the slot to release WAL", "SELECT confirmed_flush_lsn > $1::text::pg_lsn FROM pg_replication_slots", written)
		v.CatchUp()
	}
	if status := v.AwaitFleet(1); status.Worker.Scans != 1 || !status.Worker.Active {
		t.Errorf("the worker of an idle database reports %+v", status.Worker)
	}
}

func TestKillAndRestartLosesNothing(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(100)
	v := db.Serve("--data-dir", t.TempDir()).CatchUp()
	var stored []string
	for round := range 3 {
		before, after := rig.Names(fmt.Sprint("before", round), 2000), rig.Names(fmt.Sprint("after", round), 2000)
		db.Insert(before...)
		v.Kill()
		db.Insert(after...)
		v.Start()
		if got := v.Check(after[0]); got.Status != verdict.Taken && got.Source != verdict.Filter {
			t.Errorf("just after a restart, got %+v", got)
		}
		stored = slices.Concat(stored, before, after)
		v.Holds(stored...)
	}
}

func TestPostgresShutsDownWhileStreamingAndChecksNeverGuess(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(100)
	v := db.Serve().CatchUp()
	db.Do("CREATE TABLE other AS SELECT generate_series(1, 1000)")

	// A fast shutdown waits until the walsender's client has confirmed everything.
	rig.Must(t, db.Cluster.Close())
	rig.Eventually(t, "a 503", func() error {
		response := rig.Fetch(t, http.MethodGet, v.API+"/v1/check?name=free", "")
		return rig.Expect(response.Status == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != "", response)
	})
	for route, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/healthz": http.StatusOK} {
		if got := rig.Fetch(t, http.MethodGet, v.API+route, ""); got.Status != want {
			t.Errorf("%s is %d without Postgres, want %d", route, got.Status, want)
		}
	}

	rig.Must(t, db.Cluster.Start(t.Context()))
	db.Reset()
	db.Insert("afterwards")
	v.Holds("afterwards")
}

func TestWithoutNATSPostgresAnswersFromTheFirstMoment(t *testing.T) {
	t.Parallel()
	db, nats := rig.NewDatabase(t).Seeded(0), rig.NewNATS(t)
	db.Insert("alice")
	nats.Kill()
	v := db.Serve("--nats-url", nats.URL)
	for name, status := range map[string]verdict.Status{"alice": verdict.Taken, "free": verdict.Available} {
		if got := v.Check(name); got.Status != status || got.Reason != verdict.Loading {
			t.Errorf("%s got %+v", name, got)
		}
	}
	v.AwaitStatus("the cause", func(s admin.Status) bool { return strings.Contains(s.Summary, "not connected to NATS") })
	nats.Start()
	v.Holds("alice")
}

func TestNineInTenChecksNeverReachPostgres(t *testing.T) {
	t.Parallel()
	const stored, checks = 100_000, 200_000
	db := rig.NewDatabase(t).Seeded(stored)
	// A wide bound, so that a busy test machine is not taken for lag.
	v := db.Serve("--max-staleness", "10s").CatchUp()
	taken, names := slices.Collect(users.Generate(stored)), rig.Names("free", checks)
	for i := 0; i < checks; i += 10 {
		names[i] = taken[i/2]
	}
	var spared int
	for batch := range slices.Chunk(names, verdict.MaxBatch) {
		results, err := v.AskAll(batch)
		rig.Must(t, err)
		for i, r := range results {
			if r.Name != batch[i] || r.Available != (i%10 != 0) {
				t.Fatalf("%s got %+v", batch[i], r)
			}
			if r.Source == verdict.Filter {
				spared++
			}
		}
	}
	share := 100 * float64(spared) / checks
	if t.Logf("%.2f%% never reached Postgres", share); share < 89.8 {
		t.Error("want at least 89.8%")
	}
}
