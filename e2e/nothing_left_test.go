package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const (
	noSlotSQL  = "SELECT NOT EXISTS (SELECT FROM pg_replication_slots)"
	updatesSQL = "SELECT pubupdate = $1 FROM pg_publication"
	kindSQL    = "SELECT temporary = $1 AND active FROM pg_replication_slots WHERE slot_name = $2"
	withAda    = rig.PlainTable + "INSERT INTO t VALUES (1, 'ada');"
)

func TestNoSlotOutlivesItsWorkerWherePostgresSetsNoLimit(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Uncap()
	db.Do(withAda)
	v := db.Serve(tableT("--data-dir", t.TempDir())...).CatchUp()
	v.AwaitReport(0, "temporary", "max_slot_wal_keep_size")
	rig.Must(t, rig.Expect(len(v.Status().Warnings) == 0, v.Status().Warnings))
	for i, c := range []struct{ stop, start func() }{{v.Kill, v.Start}, {v.Pause, v.Resume}, {v.Terminate, v.Start}} {
		c.stop()
		db.Await("the slot to go", noSlotSQL)
		name := fmt.Sprint("renamed", i)
		db.Do("UPDATE t SET name = $1", name)
		c.start()
		v.Holds(name)
	}

	// After a clean stop, not even a dropped key does harm, and a worker starts without it.
	v.Terminate()
	rig.Contains(t, v.Log(), "no slot is left")
	db.Do("ALTER TABLE t DROP CONSTRAINT t_pkey; UPDATE t SET name = 'keyless'")
	v.Start()
	v.AwaitReport(1, "no replica identity")
	v.Await("keyless", verdict.Taken, verdict.Loading)
	db.Do("ALTER TABLE t ADD PRIMARY KEY (id)")
	v.Holds("keyless")
}

func TestTheSlotChangesKindWithTheSettingAndCostsNoScan(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	db.Do(withAda)
	v := db.Serve(tableT()...).CatchUp()
	for i, limit := range []string{"-1", rig.WALCap} {
		db.Set("max_slot_wal_keep_size", limit)
		db.Do("UPDATE t SET name = $1", fmt.Sprint("renamed", i))
		db.Await("the other kind of slot", kindSQL, limit == "-1", db.Name)
		v.Holds(fmt.Sprint("renamed", i))
	}
	rig.Must(t, rig.Expect(v.Status().Worker.Scans == 1, v.Status().Worker))
	v.Terminate()
	rig.Contains(t, v.Log(), "the slot stays")

	// A permanent slot that is found on a server with no limit, as an earlier release left it, is converted.
	db.Uncap()
	v.Start()
	db.Await("a temporary slot", kindSQL, true, db.Name)
	v.Terminate()
	db.Serve(tableT("--accept-uncapped-wal")...).CatchUp()
	db.Await("a permanent slot", kindSQL, false, db.Name)
}

func TestAWorkerGivesUpATemporarySlotThatKeepsTooMuch(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes over a GiB of WAL")
	}
	t.Parallel()
	db := rig.NewCluster(t, "max_wal_size=64MB").Uncap()
	db.Do(withAda)
	v := db.Serve(tableT()...).CatchUp()
	open := db.Session()
	_, err := open.Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (2, 'held')")
	rig.Must(t, err)
	for range 70 {
		db.Do("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
	}
	db.Await("the WAL to be let go", "SELECT coalesce(max(pg_current_wal_lsn() - restart_lsn), 0) < 1 << 30 FROM pg_replication_slots")
	_, err = open.Exec(t.Context(), "COMMIT")
	rig.Must(t, err)
	v.Holds("held")
}

func TestALostKeyCostsTheApplicationOnlyAMomentUnderTheManualsGrants(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	owner, ownerURL := db.NewRole("")
	db.Do(`CREATE TABLE users (id int PRIMARY KEY, username text UNIQUE); INSERT INTO users VALUES (1, 'ada');
		ALTER TABLE users OWNER TO ` + owner + "; GRANT CREATE ON DATABASE postgres TO " + owner)
	manual := strings.NewReplacer("…", rig.RolePassword, "app_owner", owner, "DATABASE app", "DATABASE postgres")
	flags := []string{"--table", "users", "--column", "username", "--database-url"}
	db.Do(manual.Replace(rig.Documented(t, "../docs/attaching.md", "CREATE ROLE vacancy")))
	rig.Run(t, slices.Concat([]string{"attach"}, flags, []string{ownerURL})...).Want(0)
	db.Do(manual.Replace(rig.Documented(t, "../docs/attaching.md", "OWNER TO vacancy")))
	url := strings.Replace(ownerURL, owner, "vacancy", 1)
	v := rig.Launch(t, "serve", append(flags, url)...).CatchUp()

	db.Do("ALTER TABLE users DROP CONSTRAINT users_pkey")
	db.Await("updates to be turned off", updatesSQL, false)
	db.Do("UPDATE users SET username = 'renamed'")
	awaitState(t, v, health.FallingBack, "no replica identity", "primary key")
	db.Do("ALTER TABLE users ADD PRIMARY KEY (id)")
	v.Holds("renamed")

	// The old table is still in the publication, though no setting names it.
	db.Do(`ALTER TABLE users RENAME TO old_users; CREATE TABLE users (LIKE old_users INCLUDING ALL); ALTER TABLE users OWNER TO ` + owner + `;
		GRANT SELECT ON users TO vacancy; INSERT INTO users VALUES (1, 'swapped'); ALTER TABLE old_users DROP CONSTRAINT users_pkey`)
	db.Await("updates to be turned off", updatesSQL, false)
	db.Do("DELETE FROM old_users")
	v.AwaitReport(1, "vacancy attach")
	rig.Run(t, slices.Concat([]string{"attach"}, flags, []string{ownerURL})...).Want(0)
	v.Holds("swapped")

	v.Terminate()
	db.Await("the slot to be free", "SELECT NOT active FROM pg_replication_slots")
	rig.Run(t, "detach", "--database-url", ownerURL).Want(2, "Emptied publication", "REPLICATION")
	rig.Run(t, "detach", "--database-url", url).Want(0, "Removed slot", "Removed publication")
	rig.Must(t, rig.Expect(traces(db) == 0, traces(db)))
}

func TestAnotherProgramsSlotIsLeftAlone(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(withAda)
	const create, position = "SELECT pg_create_logical_replication_slot($1, 'pgoutput')",
		"SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1"
	db.Do(create, db.Name)
	before := rig.Value[string](db, position, db.Name)
	refusal(t, db, tableT()...).Want(2, "may be another program's", "attach --replace")
	db.Run("attach", tableT()...).Want(2, "may be another program's")
	db.Run("detach").Want(0, "Left alone", "--force")
	rig.Must(t, rig.Expect(traces(db) == 1 && rig.Value[string](db, position, db.Name) == before, traces(db)))
	db.Run("detach", "--force").Want(0, "Removed slot")

	db.Do(create, db.Name)
	db.Run("attach", tableT("--replace")...).Want(0)
	db.Serve(tableT()...).Holds("ada")
}

func TestWhatIsLeftElsewhereIsNamed(t *testing.T) {
	t.Parallel()
	cluster := rig.NewCluster(t)
	cluster.Do("CREATE DATABASE app")
	db := rig.Connect(t, cluster.Cluster, "app")
	db.Do(withAda)
	db.Run("attach", tableT("--name", "forgotten")...).Want(0)
	v := db.Serve(tableT()...).CatchUp()
	v.AwaitReport(0, "Deployment forgotten", "vacancy detach --name forgotten")
	v.Terminate()

	db.Reset()
	for _, step := range []string{"CREATE DATABASE restored TEMPLATE app", "ALTER DATABASE app RENAME TO before", "ALTER DATABASE restored RENAME TO app"} {
		cluster.Do(step)
	}
	refusal(t, db, tableT()...).Want(2, `belongs to database "before"`, "vacancy detach --name app")
	db.Run("detach").Want(2, `belongs to database "before"`, "deployment forgotten")
	rig.Connect(t, cluster.Cluster, "before").Run("detach", "--name", "app").Want(0, "Removed slot")
}

func TestWithATemporarySlotOneTablesRewriteCostsAnotherNothing(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Uncap()
	db.Do(apartSQL)
	// The bound outlasts any stall of the machine, and the rebuild is held up for longer still.
	const bound = 3 * time.Second
	v := db.Serve("--config", namedFile(t, "vacancy.toml", apartFile), "--max-staleness", bound.String()).CatchUp().CatchUp(inOrgs)
	open := db.Session()
	_, err := open.Exec(t.Context(), "BEGIN; SELECT txid_current()")
	rig.Must(t, err)
	db.Do("ALTER TABLE orgs ALTER slug TYPE text USING slug || '.rewritten'")
	for began := time.Now(); time.Since(began) < 2*bound; time.Sleep(10 * time.Millisecond) {
		got := v.Check("a.free.name")
		rig.Must(t, rig.Expect(got.Source == verdict.Filter, got))
	}
	v.Await("acme.rewritten", verdict.Taken, verdict.Stale, inOrgs)
	rig.Must(t, open.Close(t.Context()))
	v.CatchUp(inOrgs)
}

func TestDoctorEstimatesTheBreakEvenRateFromTheServersCommits(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	db.Do(withAda + "CHECKPOINT")
	db.Do("DO $$ BEGIN FOR i IN 1..20000 LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")
	said := db.Run("doctor", tableT()...).Want(0, "--checker postgres").Stdout
	if !regexp.MustCompile(`server's \d{3,} commits a second, the filter pays above about \d{2,} checks`).MatchString(said) {
		t.Error(said)
	}
}
