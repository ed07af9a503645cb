package api_test

import (
	"sync"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

func awaitReadiness(t *testing.T, base string, status int) {
	t.Helper()
	rig.Eventually(t, "readiness to change", func() error {
		got := rig.Fetch(t, "GET", base+"/readyz", "")
		return rig.Expect(got.Status == status, got)
	})
}

func TestAFreshNodeIsUnreadyWhilePostgresRefusesTheLookup(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Migrated()
	role, url := db.NewRole("")
	db.Do("ALTER TABLE users OWNER TO " + role + "; GRANT CREATE ON DATABASE " + db.Name + " TO " + role)
	base := serve(t, url, setup{filter: emptyFilter{}})
	for fault, cure := range map[string]string{
		"ALTER TABLE users RENAME username TO handle": "ALTER TABLE users RENAME handle TO username",
		"REVOKE SELECT ON users FROM " + role:         "GRANT SELECT ON users TO " + role,
	} {
		db.Do(fault)
		awaitReadiness(t, base, 503)
		db.Do(cure)
		awaitReadiness(t, base, 200)
	}
}

func TestOnlyAFreshNodeIsReadyWhilePostgresIsOutOfReach(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Migrated()
	fresh := serve(t, db.URL, setup{filter: emptyFilter{}})
	unfiltered := serve(t, db.URL, setup{})
	want(t, 200, rig.Fetch(t, "GET", fresh+"/readyz", ""))
	want(t, 200, rig.Fetch(t, "GET", unfiltered+"/readyz", ""))
	for _, fault := range []func() error{
		func() error { _, err := db.Session().Exec(t.Context(), "BEGIN; LOCK users"); return err },
		db.Cluster.Close,
	} {
		rig.Must(t, fault())
		for range 2 {
			want(t, 200, rig.Fetch(t, "GET", fresh+"/readyz", ""))
			want(t, 503, rig.Fetch(t, "GET", unfiltered+"/readyz", ""))
		}
	}
}

func TestAStreamOfReadinessProbesDoesNotFloodPostgres(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t, "shared_preload_libraries=pg_stat_statements").Migrated()
	db.Do("CREATE EXTENSION pg_stat_statements")
	base := serve(t, db.URL, setup{})
	db.Do("SELECT pg_stat_statements_reset()")
	began := time.Now()
	var probers sync.WaitGroup
	for range 20 {
		probers.Go(func() {
			for range 5 {
				got, _ := rig.Send("GET", base+"/readyz", "") // a failure shows as status 0
				want(t, 200, got)
			}
		})
	}
	probers.Wait()
	allowed := 1 + int(4*time.Since(began).Seconds())
	ran := rig.Value[int](db, "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query LIKE 'SELECT vacancy_position%'")
	if ran == 0 || ran > allowed {
		t.Errorf("%d look-ups ran, and %d were allowed", ran, allowed)
	}
}
