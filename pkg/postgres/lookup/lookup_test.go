package lookup_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// table makes t, in which finding the name "slow" takes a minute.
func filled(t *testing.T) (*rig.Database, table.Spec) {
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (name text PRIMARY KEY);
		INSERT INTO t VALUES ('alice'), ('slow');
		CREATE FUNCTION dawdle(name text) RETURNS bool LANGUAGE plpgsql IMMUTABLE COST 10000 AS
		$$BEGIN IF name = 'slow' THEN PERFORM pg_sleep(60); END IF; RETURN true; END$$`)
	return db, table.Spec{Table: "t", Column: "name", Where: "public.dawdle(name)"}
}

func start(t *testing.T, url string, spec table.Spec, conns int32) *lookup.Primary {
	t.Helper()
	db, err := primary.Open(t.Context(), url, "lookups")
	rig.Must(t, err)
	t.Cleanup(db.Close)
	described, err := catalog.Describe(t.Context(), db, []table.Spec{spec})
	rig.Must(t, err)
	c, err := lookup.New(t.Context(), db, watch.New(db, described, nil), nil, conns)
	rig.Must(t, err)
	stopped := make(chan error)
	go func() { stopped <- c.Run(t.Context()) }()
	t.Cleanup(func() { rig.Must(t, <-stopped); c.Close() })
	return c
}

// ask says which of some names are taken.
func ask(ctx context.Context, c *lookup.Primary, names []string) (taken []bool, _ error) {
	answer, err := c.Ask(ctx, lookup.Patience, lookup.Question{Names: names})
	for _, holder := range answer.Holders {
		taken = append(taken, holder.Taken)
	}
	return taken, err
}

const sleepers = `(SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')`

// flood keeps the queue full of slow batches until the test ends.
func flood(t *testing.T, c *lookup.Primary) {
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	var refused atomic.Bool
	names := append(rig.Names("flood", 999), "slow")
	for range 40 {
		clients.Go(func() {
			for t.Context().Err() == nil {
				if _, err := ask(t.Context(), c, names); errors.Is(err, lookup.ErrBusy) {
					refused.Store(true)
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	rig.Eventually(t, "the queue to fill", func() error { return rig.Expect(refused.Load(), "no refusal") })
}

func TestSingleChecksAreAnsweredWhileBatchesFillTheQueue(t *testing.T) {
	db, spec := filled(t)
	c := start(t, db.URL, spec, 4)
	flood(t, c)
	for range 50 {
		taken, err := ask(t.Context(), c, []string{"bob", "alice"})
		if rig.Must(t, err); taken[0] || !taken[1] {
			t.Fatalf("got %v", taken)
		}
	}
}

func TestSharedStatementsGiveEachCallerItsOwnAnswer(t *testing.T) {
	db, spec := filled(t)
	c := start(t, db.URL, spec, 1)
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			names := rig.Names("free", 1+i%7)
			names[i%len(names)] = "alice"
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if i%3 == 0 {
				go cancel()
			}
			taken, err := ask(ctx, c, names)
			if i%3 != 0 && (err != nil || len(taken) != len(names)) {
				t.Errorf("got %v, %v", taken, err)
			}
			for j := range taken {
				if taken[j] != (names[j] == "alice") {
					t.Errorf("%v got %v", names, taken)
				}
			}
		})
	}
	callers.Wait()
}

func TestWaitingAndRunningShareOneDeadline(t *testing.T) {
	db, spec := filled(t)
	c := start(t, db.URL, spec, 1)
	first := make(chan error)
	go func() {
		_, err := c.Ask(t.Context(), time.Second, lookup.Question{Names: []string{"slow"}})
		first <- err
	}()
	db.Await("the connection to be busy", "SELECT "+sleepers+" = 1")
	// The server's own limit, which starts only with the statement, would be another error.
	_, err := ask(t.Context(), c, []string{"slow"})
	for _, err := range []error{err, <-first} {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnAbandonedLookupCostsPostgresNothing(t *testing.T) {
	db, spec := filled(t)
	c := start(t, db.URL, spec, 1)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	var caller sync.WaitGroup
	caller.Go(func() { _, _ = ask(ctx, c, []string{"slow"}) })
	db.Await("the statement to run", "SELECT "+sleepers+" = 1")
	backend := rig.Value[int](db, "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")
	if _, err := c.Ask(t.Context(), time.Millisecond, lookup.Question{Names: []string{"slow"}}); !errors.Is(err, lookup.ErrBusy) {
		t.Errorf("the queued look-up got %v", err)
	}
	leave()
	caller.Wait()

	// The server would keep the only connection busy for longer than this waits.
	_, err := c.Ask(t.Context(), time.Second, lookup.Question{Names: []string{"alice"}})
	rig.Must(t, err)
	if sent := c.Statements(); sent != 2 {
		t.Errorf("%d statements were sent", sent)
	}
	if !rig.Value[bool](db, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1)", backend) {
		t.Error("cancelling cost the connection")
	}
}

func TestPingDoesNotWaitBehindBatches(t *testing.T) {
	db, spec := filled(t)
	c := start(t, db.URL, spec, 1)
	flood(t, c)
	rig.Must(t, c.Ping(0)[""])
}

func TestPingRunsTheRealLookupWithAnyScope(t *testing.T) {
	for _, c := range []struct{ scope, index string }{{"text", "UNIQUE"}, {"int2", "UNIQUE"}, {"int8", "UNIQUE"}, {"uuid", "UNIQUE"}, {"uuid", ""}} {
		t.Run(c.scope+c.index, func(t *testing.T) {
			db := rig.NewDatabase(t)
			role, url := db.NewRole("")
			db.Do("CREATE TABLE t (name text " + c.index + ", tenant " + c.scope + "); GRANT SELECT ON t TO " + role)
			db.Do("INSERT INTO t VALUES (repeat('0', 32), repeat('0', 32)::" + c.scope + ")")
			lookups := start(t, url, table.Spec{Table: "t", Column: "name", Scope: "tenant", Match: table.Exact}, 1)
			for _, step := range []struct{ sql, code string }{
				{"SELECT", ""},
				{"ALTER TABLE t RENAME name TO handle", "42703"},
				{"ALTER TABLE t RENAME handle TO name; REVOKE SELECT ON t FROM " + role, "42501"},
			} {
				db.Do(step.sql)
				if err := lookups.Ping(0)[""]; primary.Code(err) != step.code || (err == nil) != (step.code == "") {
					t.Errorf("after %s, got %v", step.sql, err)
				}
			}
			if sent := lookups.Statements(); sent != 0 {
				t.Errorf("%d statements were counted", sent)
			}
		})
	}
}

func TestPingReadsNoRowOfATableWithNoIndex(t *testing.T) {
	db, spec := filled(t)
	db.Do("ALTER TABLE t DROP CONSTRAINT t_pkey")
	spec.Match, spec.Where = table.Exact, "public.dawdle('slow' || left(name, 0))"
	db.Do("INSERT INTO t VALUES (repeat('0', 32))")
	rig.Must(t, start(t, db.URL, spec, 1).Ping(0)[""])
}
