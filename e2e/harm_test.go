package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

func tableT(more ...string) []string {
	return append([]string{"--table", "t", "--column", "name"}, more...)
}

// application does to table t what its owner must always be able to.
func application(db *rig.Database) {
	db.Do(`INSERT INTO t (id, name) VALUES (-1, 'application'); UPDATE t SET name = 'renamed' WHERE id = -1;
		DELETE FROM t WHERE id = -1; ALTER TABLE t ALTER id TYPE bigint; ALTER TABLE t ALTER id TYPE int`)
}

func traces(db *rig.Database) int {
	return rig.Value[int](db, "SELECT (SELECT count(*) FROM pg_publication) + (SELECT count(*) FROM pg_replication_slots WHERE database = current_database())")
}

func TestWhatCannotBeMadeSafeIsRefusedAndLeftUnharmed(t *testing.T) {
	t.Parallel()
	const plain = "CREATE TABLE t (id int PRIMARY KEY, name text);"
	const blind = "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
	for _, c := range []struct{ cause, cure, database, schema, table, column string }{
		{cause: "no replica identity", cure: "REPLICA IDENTITY FULL", schema: "CREATE TABLE t (id int, name text UNIQUE)"},
		{cause: "no replica identity", cure: "not deferrable", schema: "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, name text)"},
		{cause: "table part has no replica identity", cure: "ALTER TABLE part", schema: `CREATE TABLE t (id int, name text, k int) PARTITION BY LIST (k);
			ALTER TABLE t REPLICA IDENTITY FULL; CREATE TABLE part PARTITION OF t DEFAULT`},
		{cause: "a view", cure: "underlying table", schema: plain + "CREATE VIEW v AS SELECT name FROM t", table: "v"},
		{cause: "unlogged", cure: "SET LOGGED", schema: "CREATE UNLOGGED TABLE t (id int PRIMARY KEY, name text)"},
		{cause: "generated column", cure: "lower(name)", schema: plain + "ALTER TABLE t ADD folded text GENERATED ALWAYS AS (lower(name)) STORED", column: "folded"},
		{cause: "nondeterministic", cure: "--checker postgres", schema: blind + "CREATE TABLE t (id int PRIMARY KEY, name text COLLATE blind UNIQUE)"},
		{cause: "nondeterministic", cure: "--checker postgres", schema: blind + plain + "CREATE UNIQUE INDEX ON t (name COLLATE blind)"},
		{cause: "a rule that Vacancy does not know", cure: "--match", schema: plain + "CREATE UNIQUE INDEX ON t (left(name, 8))"},
		{cause: "a rule that Vacancy does not know", cure: "--lookalikes separators", schema: plain + "CREATE UNIQUE INDEX ON t (replace(lower(name), '_', '-'))"},
		{cause: "inheritance", cure: "declarative partitions", schema: plain + "CREATE TABLE child () INHERITS (t)"},
		{cause: "has type int4", cure: "text, varchar", schema: plain, column: "id"},
		{cause: "encoded in LATIN1", cure: "ENCODING 'UTF8'", schema: plain, database: "ENCODING 'LATIN1'"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			db := rig.NewDatabase(t, c.database)
			db.Do(c.schema)
			flags := tableT()
			if c.table != "" {
				flags[1] = c.table
			}
			if c.column != "" {
				flags[3] = c.column
			}
			db.Run("doctor", flags...).Want(1, c.cause, c.cure)
			db.Run("attach", flags...).Want(2, c.cause, c.cure)
			refusal(t, db, flags...).Want(2, c.cause, c.cure)
			if traces(db) != 0 {
				t.Error("a refusal left a publication or a slot")
			}
			application(db)
		})
	}
}

func TestAttachAndDetachLeaveTheApplicationAndItsNeighboursAlone(t *testing.T) {
	t.Parallel()
	db, server := rig.NewDatabase(t), rig.NewNATS(t)
	db.Do("CREATE TABLE t (id int PRIMARY KEY, name varchar(20) UNIQUE); INSERT INTO t VALUES (1, 'ada'); ANALYZE t")
	db.Run("doctor", tableT()...).Want(0, "stricter than their index", "an index serves", "SELECT vacancy_position", "--checker postgres")
	db.Run("doctor", tableT("--match", "lower", "--json")...).Want(0, `"ok":true`, "CREATE INDEX CONCURRENTLY")
	plan := db.Run("attach", tableT("--dry-run")...).Want(0, "lock_timeout", "CREATE PUBLICATION").Stdout
	if traces(db) != 0 {
		t.Fatal("doctor or --dry-run changed the database")
	}
	db.Do(plan)
	db.Run("attach", tableT()...).Want(0, "Already attached")
	application(db)

	v := db.Serve(tableT("--nats-url", server.URL)...).CatchUp()
	neighbour := db.Serve(tableT("--nats-url", server.URL, "--name", db.Name+"_b")...).CatchUp()
	application(db)
	db.Do("ALTER TABLE t ALTER name TYPE text")
	v.Holds("ada")
	db.Run("detach", "--nats-url", server.URL).Want(2, "stop every Vacancy worker")

	v.Terminate()
	db.Await("the slot to be free", "SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1", db.Name)
	db.Run("detach", "--nats-url", server.URL).Want(0, "Removed publication", "Removed slot", "Removed NATS stream OBJ_")
	db.Run("detach", "--nats-url", server.URL).Want(0, "nothing")
	application(db)
	var streams []string
	for name := range rig.JetStream(t, server.URL).StreamNames(t.Context()).Name() {
		streams = append(streams, name)
	}
	neighbour.Holds("ada")
	neighbour.AwaitFleet(1)
	if len(streams) != 3 || slices.Contains(streams, db.Name) || traces(db) != 2 {
		t.Errorf("want only the neighbour's three streams, slot and publication; got %v and %d", streams, traces(db))
	}

	db.Do("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", db.Name)
	db.Run("doctor", tableT()...).Want(1, "may be another program's")
	db.Do("CREATE PUBLICATION " + db.Name)
	db.Run("attach", tableT()...).Want(2, "was not made by Vacancy")
	db.Run("detach").Want(0, "Left publication", "Left alone")
}

func TestNoOtherColumnLeavesTheWorker(t *testing.T) {
	t.Parallel()
	const secret = "pbkdf2-secret-hash"
	db, server := rig.NewDatabase(t), rig.NewNATS(t)
	db.Do("CREATE TABLE t (password text, name text UNIQUE, last_login timestamptz); ALTER TABLE t REPLICA IDENTITY FULL")
	db.Do("INSERT INTO t SELECT $1, 'user' || i FROM generate_series(1, 500) i", secret)

	var mu sync.Mutex
	var overheard strings.Builder
	js := rig.JetStream(t, server.URL)
	_, err := js.Conn().Subscribe(">", func(m *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		overheard.Write(m.Data)
	})
	rig.Must(t, err)
	v := db.Serve(tableT("--nats-url", server.URL, "--log-level", "debug")...).CatchUp()
	db.Do("INSERT INTO t VALUES ($1, 'streamed')", secret)
	db.Do("UPDATE t SET password = $1 || '2'", secret)
	db.Do("DELETE FROM t WHERE name = 'user1'")
	v.Holds("streamed")
	v.Command("rebuild").Want(0)

	rig.Eventually(t, "the name to be overheard", func() error {
		mu.Lock()
		defer mu.Unlock()
		return rig.Expect(strings.Contains(overheard.String(), "streamed"), overheard.Len())
	})
	mu.Lock()
	defer mu.Unlock()
	for where, text := range map[string]string{"NATS": overheard.String(), "the log": v.Log(), "the status": fmt.Sprint(v.Status())} {
		if strings.Contains(text, secret) {
			t.Errorf("a password hash reached %s", where)
		}
	}
}

func TestUpdatesToOtherColumnsNeitherGrowTheFilterNorRebuildIt(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE, last_login timestamptz);
		INSERT INTO t (name) SELECT 'user' || i FROM generate_series(1, 5000) i`)
	v := db.Serve(tableT()...).CatchUp()
	before := v.AwaitFleet(1).Nodes[0]
	// The filter would overflow if updates counted as names.
	for range 25 {
		db.Do("UPDATE t SET last_login = now()")
	}
	db.Do("ALTER TABLE t ADD bio text; CREATE INDEX ON t (last_login); ANALYZE t")
	db.Do("VACUUM t")
	probes := v.CatchUp().AwaitStatus("the updates", func(s admin.Status) bool { return s.Worker.Published >= 125_000 }).Worker.Probes
	status := v.AwaitStatus("further reviews", func(s admin.Status) bool { return s.Worker.Probes > probes+8 })
	if after := status.Nodes[0]; after.Names != before.Names || after.Fill != before.Fill || status.Worker.Scans != 1 {
		t.Errorf("%+v became %+v, after %d scans", before, after, status.Worker.Scans)
	}
}

func TestTheWorkerNeverBecomesTheSynchronousStandby(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(10)
	v := db.Serve().CatchUp()
	db.Set("synchronous_standby_names", "*")
	v.AwaitStatus("the refusal", func(s admin.Status) bool {
		return strings.Contains(s.Summary, "would make Vacancy the synchronous standby")
	})
	db.Await("streaming to stop", "SELECT NOT EXISTS (SELECT FROM pg_stat_replication)")
	v.Await("free", verdict.Available, verdict.Stale)
	db.Run("doctor").Want(1, "list the real standbys by name")
	refusal(t, db).Want(2, "synchronous_standby_names")
	db.Set("synchronous_standby_names", "real_standby")
	v.CatchUp()
}

// stuckScan returns once v has a scan open that holds its lock on the table.
func stuckScan(t *testing.T) (db *rig.Database, v *rig.Vacancy, verified <-chan rig.Outcome) {
	db = rig.NewCluster(t).Seeded(10)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1, "--max-staleness", "3s")
	// With no worker there is no proof, so verify keeps its scan open, waiting.
	fleet.Workers[0].Kill()
	db.Insert(rig.Names("many", 20_000)...)
	outcome := make(chan rig.Outcome, 1)
	go func() { outcome <- fleet.Nodes[0].Command("verify") }()
	db.Await("the scan's lock", `SELECT EXISTS (SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE relation = 'users'::regclass AND query LIKE 'COPY%')`)
	return db, fleet.Nodes[0], outcome
}

func TestAScanGivesWayToTheApplicationsDDL(t *testing.T) {
	t.Parallel()
	db, _, verified := stuckScan(t)
	db.Do("ALTER TABLE users ADD bio text")
	(<-verified).Want(2, "gave way to process")
}

func TestPostgresEndsTheScanOfAFrozenProcess(t *testing.T) {
	t.Parallel()
	db, v, verified := stuckScan(t)
	v.Pause()
	db.Do("SET lock_timeout = '2min'; ALTER TABLE users ADD bio text")
	v.Resume()
	(<-verified).Want(2)
}
