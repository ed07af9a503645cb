package e2e

import (
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestARememberedNameIsForgottenWhateverItsKey(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	// The long key is stored out of line, so an update carries it only in the old tuple.
	db.Do(`CREATE TABLE t (z uuid DEFAULT gen_random_uuid(), name text, tenant int2, "A" text, PRIMARY KEY (z, "A"), UNIQUE (name, tenant));
		ALTER TABLE t ALTER "A" SET STORAGE EXTERNAL;
		INSERT INTO t (name, tenant, "A") VALUES ('ann', 1, 'zoë'), ('bob', 1, repeat('k', 2300)), ('cy', 1, ''), ('stays', 1, 'x')`)
	flags := tableT("--scope-column", "tenant", "--id-column", "z", "--remember-taken", "100")
	db.Run("doctor", flags...).Want(0, "can be remembered")
	v := db.Serve(flags...)
	v.Await("stays", verdict.Taken, verdict.Remembered, "scope=1")
	for name, free := range map[string]string{"ann": "DELETE FROM t", "bob": "UPDATE t SET name = 'bobby'", "cy": "UPDATE t SET tenant = 2"} {
		v.Await(name, verdict.Taken, verdict.Remembered, "scope=1")
		db.Do(free+" WHERE name = $1", name)
		if got := v.CatchUp("scope=1").Check(name, "scope=1"); !got.Available {
			t.Errorf("after %s, got %+v", free, got)
		}
	}
	if v.Metric("vacancy_cache_entries") != 4 {
		t.Error("a change to one row emptied the cache")
	}
	for _, query := range []string{"scope=1&max_staleness=0", "scope=1&exclude=" + rig.Value[string](db, "SELECT gen_random_uuid()::text")} {
		if got := v.Check("stays", query); got.Source != verdict.Postgres {
			t.Errorf("%s got %+v", query, got)
		}
	}
	if got := v.Check("stays", "scope=2"); !got.Available {
		t.Errorf("another tenant got %+v", got)
	}
	if got := v.Check("STAYS", "scope=1"); !got.Available {
		t.Errorf("another name with the same filter key got %+v", got)
	}
	db.Do("ALTER TABLE t REPLICA IDENTITY FULL")
	v.AwaitReport(0, "are not remembered, since its replica identity")
	v.Await("stays", verdict.Taken, verdict.Maybe, "scope=1")
}

func TestWithTheCacheOffTheStreamCarriesNothingNew(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1)
	node := fleet.AddNode("--remember-taken", "100")
	db.Do("UPDATE users SET created_at = now(); DELETE FROM users")
	node.CatchUp().AwaitReport(0, "give every worker --remember-taken")
	stream, err := fleet.Bus(t).Stream(t.Context())
	rig.Must(t, err)
	for seq := stream.FirstSeq; seq <= stream.LastSeq; seq++ {
		m, err := stream.Message(t.Context(), seq)
		if rig.Must(t, err); m.Tracked || len(m.Changes) > 0 || len(m.Probes) > 0 && (m.Probes[0].XID != 0 || m.Probes[0].Caches != nil) {
			t.Fatalf("message %d is %+v", seq, m)
		}
	}
}
