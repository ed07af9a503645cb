package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestAStandbyAnswersOnlyWhatItMay(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(0)
	db.Insert("ann")
	standby := db.StartCopy(rig.Port(t), "--write-recovery-conf")
	db.Run("doctor", "--lookup-url", standby.URL).Want(0, "it leads to a standby")
	db.Run("doctor", "--lookup-url", rig.Connect(t, standby.Cluster, "template1").URL).Want(1, "neither the primary's database")
	role, url := db.NewRole("")
	db.Do("GRANT SELECT ON users TO " + role)
	db.AwaitReplay(standby)
	url = strings.Replace(url, rig.Address(db.Cluster.Port), rig.Address(standby.Cluster.Port), 1)
	grant := `GRANT pg_read_all_stats TO "` + role + `"`
	db.Run("doctor", "--lookup-url", url).Want(0, "the standby is not used", grant)
	v := db.Serve("--lookup-url", url, "--max-staleness", "1m").CatchUp()
	rig.Eventually(t, "status to give the grant", func() error {
		got := v.Command("status")
		return rig.Expect(strings.Contains(got.Stdout, grant), got)
	})
	if got := v.Check("ann"); got.Status != verdict.Taken || got.StalenessMS != 0 {
		t.Errorf("the primary was to answer, and the check got %+v", got)
	}
	db.Do(grant)
	rig.Eventually(t, "the standby to answer", func() error {
		got := v.Check("ann")
		return rig.Expect(got.Status == verdict.Taken && got.Source == verdict.Postgres && got.StalenessMS > 0, got)
	})
	v.AwaitReport(0, "look-ups go to --lookup-url")

	standby.Do("SELECT pg_wal_replay_pause()")
	standby.Await("the pause", "SELECT pg_get_wal_replay_pause_state() = 'paused'")
	db.Insert("bob")
	if got, err := v.Signup("own"); err != nil || got.Status != http.StatusCreated {
		t.Fatal(got, err)
	}
	for _, c := range [][2]string{{"own", ""}, {"bob", "max_staleness=0"}, {"bob", "max_staleness=1ms"}} {
		if got := v.Check(c[0], c[1]); got.Status != verdict.Taken || got.StalenessMS != 0 {
			t.Errorf("%s got %+v", c, got)
		}
	}
	rig.Contains(t, rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "").Body, `vacancy_lookups_total{server="lookup_url"}`)
}

func TestAPoolerIsGivenEverySettingAndKeepsNone(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t, "default_transaction_isolation=serializable")
	db.Do(`CREATE SCHEMA app; CREATE FUNCTION app.live(bool) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT NOT $1';
		CREATE TABLE app.t (name text PRIMARY KEY, gone bool); INSERT INTO app.t VALUES ('ann', false)`)
	_, pooled := db.Pooler()
	db.Run("doctor", "--database-url", pooled).Want(2, "pooler")
	flags := tableT("--database-url", db.URL+"&search_path=app", "--where", "live(gone)", "--lookup-url", pooled, "--checker", "postgres")
	db.Run("doctor", flags...).Want(0, "it leads to the primary")
	v := db.Serve(flags...)
	v.AwaitReport(0, "look-ups go to --lookup-url")
	if got := v.Status().Nodes[0].Lookups; got.Detail.String() != "it leads to the primary" {
		t.Errorf("status has %+v", got)
	}
	if got := v.Check("ann"); got.Status != verdict.Taken {
		t.Errorf("got %+v", got)
	}
	rig.Contains(t, rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "").Body, `vacancy_lookups_total{server="lookup_url"} 1`)

	choosy := db.Serve(append(flags, "--lookup-url", pooled+"&target_session_attrs=standby")...)
	rig.Eventually(t, "status to say that the primary answers", func() error {
		got := choosy.Command("status")
		return rig.Expect(strings.Contains(got.Stdout, "asks the primary") && strings.Contains(got.Stdout, "target_session_attrs"), got)
	})

	application, err := pgx.Connect(t.Context(), pooled+"&default_query_exec_mode=exec")
	rig.Must(t, err)
	defer application.Close(t.Context())
	var left int
	rig.Must(t, application.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM pg_prepared_statements) + count(*) FROM pg_settings
		WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')`).Scan(&left))
	if left != 0 {
		t.Errorf("the application inherited %d settings or statements", left)
	}
}
