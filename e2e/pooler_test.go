package e2e

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestThePostgresCheckerWorksThroughAPoolerAndLeavesNothingInIt(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (id int PRIMARY KEY, tenant uuid, name text); CREATE UNIQUE INDEX ON t (tenant, lower(name));
		INSERT INTO t VALUES (1, '00000000-0000-0000-0000-000000000001', 'ann')`)
	_, pooled := db.Pooler()
	flags := []string{
		"--database-url", pooled, "--checker", "postgres", "--table", "t", "--column", "name", "--scope-column", "tenant", "--id-column", "id",
		"--where", "current_setting('row_security') = 'off' AND current_setting('statement_timeout') <> '0'",
	}
	db.Run("doctor", flags...).Want(0, "through a pooler", "Vacancy can run")
	v := db.Serve(flags...)
	const scope = "scope=00000000-0000-0000-0000-000000000001"
	for query, want := range map[string]verdict.Status{scope: verdict.Taken, scope + "&exclude=1": verdict.Available} {
		if got := v.Check("ANN", query); got.Status != want || got.Reason != verdict.NoFilter {
			t.Errorf("with %s, got %+v", query, got)
		}
	}
	v.AwaitReport(0, "No filter is in use")

	// The pool has two sessions, so two open transactions hold them both.
	for range 2 {
		app, err := pgx.Connect(t.Context(), pooled+"&default_query_exec_mode=exec")
		rig.Must(t, err)
		defer app.Close(t.Context())
		_, err = app.Exec(t.Context(), "BEGIN")
		rig.Must(t, err)
		var left int
		rig.Must(t, app.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM pg_prepared_statements) +
			(SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name')`).Scan(&left))
		if left != 0 {
			t.Errorf("the application inherits %d settings or statements", left)
		}
	}
}

func TestAPoolerThatComesToLeadToAStandbyGivesNoAnswer(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(0)
	_, pooled := db.Pooler()
	v := db.Serve("--database-url", pooled, "--checker", "postgres")
	v.Await("ann", verdict.Available, verdict.NoFilter)

	// The pooler keeps Vacancy's connections open meanwhile.
	standby := db.BackUp(db.Cluster.Port, "--write-recovery-conf")
	db.Halt(syscall.SIGINT)
	rig.Must(t, standby.Start(t.Context()))
	rig.Eventually(t, "the pooler to reach the standby", func() error {
		conn, err := pgx.Connect(t.Context(), pooled)
		if err == nil {
			defer conn.Close(t.Context())
			err = conn.Ping(t.Context())
		}
		return err
	})
	for range 3 {
		if got := rig.Fetch(t, http.MethodGet, v.API+"/v1/check?name=ann", ""); got.Status != http.StatusServiceUnavailable {
			t.Errorf("got %+v", got)
		}
	}
}
