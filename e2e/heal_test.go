package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/e2e/link"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

func smallNATS(t *testing.T, size string) *rig.NATS {
	return rig.NewConfiguredNATS(t, "jetstream { max_file_store: "+size+" }")
}

// republish has the worker publish about so many megabytes of names that it has already.
func republish(db *rig.Database, megabytes int) {
	db.Do("INSERT INTO users (username) SELECT repeat('x', 24) || i FROM generate_series(1000, 2999) i ON CONFLICT DO NOTHING")
	for range 18 * megabytes {
		db.Do("UPDATE users SET created_at = now() WHERE username LIKE 'xxx%'")
	}
}

func TestATransactionLargerThanNATSCostsARebuildAndNoMore(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name text PRIMARY KEY)")
	v := db.Serve(tableT("--nats-url", smallNATS(t, "3MB").URL)...).CatchUp()
	db.Do("INSERT INTO t SELECT lpad(i::text, 64, 'n') FROM generate_series(1, 150000) i")
	end := rig.Value[string](db, "SELECT pg_current_wal_lsn()::text")
	v.Holds(strings.Repeat("n", 63)+"1", strings.Repeat("n", 58)+"150000")
	db.Await("the WAL to be let go", "SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $2", end, db.Name)
	v.Command("verify").Want(0, "holds all 150000 names")
}

func TestARowThatPostgresCannotSendCostsARebuildAndNoMore(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t, "default_toast_compression=lz4")
	db.Do("CREATE TABLE t (name text PRIMARY KEY, photo bytea)")
	v := db.Serve(tableT()...).CatchUp()
	db.Do("INSERT INTO t VALUES ('huge', repeat(repeat('x', 1000000), 550)::bytea), ('after', NULL)")
	v.Holds("huge", "after")
	if restarts := v.Metric("vacancy_stream_restarts_total"); restarts != 1 {
		t.Errorf("the slot was given up %g times", restarts)
	}
}

// Before Postgres 18, a row written while the publication was missing ends every walsender
// that reaches it. Over a slow link, that is before the worker has looked at the slot.
func TestAWalsenderThatFailsAtOnceCostsARebuildAndNoMore(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	db.Do("CREATE TABLE t (name text PRIMARY KEY)")
	slow, slowURL := link.ToDatabase(t, db)
	v := db.Serve(tableT("--database-url", slowURL)...).CatchUp()
	slow.Delay(30)
	db.Do("DROP PUBLICATION " + db.Name + "; INSERT INTO t VALUES ('unpublished')")
	db.Run("attach", tableT()...).Want(0)
	v.Holds("unpublished")
}

func TestACapacityThatCannotBeHeldIsRefusedAndZeroClearsOne(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Seeded(10).Serve("--nats-url", smallNATS(t, "20MB").URL).CatchUp()
	v.Command("rebuild", "--capacity", "10000000").Want(2, "of NATS's storage, which has")
	v.Command("rebuild", "--capacity", "100000000000").Want(2, "more than the limit of 16 GiB")
	v.Command("rebuild", "--capacity", "500000").Want(0, "room for 500,000")
	v.Command("rebuild").Want(0, "room for 500,000")
	v.Command("rebuild", "--capacity", "0").Want(0, "room for 100,000")
	v.Command("rebuild", "--capacity", "1").Want(0, "room for 100,000")

	// The largest filter there can be, three times over.
	if memory := v.Status().Nodes[0].MemoryBytes; memory < 45<<30 {
		v.Command("rebuild", "--capacity", "8500000000").Want(2, "of the worker's memory")
	}
}

func TestARenamedDatabaseCausesARebuild(t *testing.T) {
	t.Parallel()
	outside, dir := rig.NewCluster(t), t.TempDir()
	outside.Do("CREATE DATABASE before")
	db := rig.Connect(t, outside.Cluster, "before").Seeded(0)
	db.Insert("ada")
	db.Serve("--name", "app", "--data-dir", dir).CatchUp().Terminate()
	db.Close()
	outside.Do("ALTER DATABASE before RENAME TO after")
	v := rig.Connect(t, outside.Cluster, "after").Serve("--name", "app", "--data-dir", dir)
	v.Holds("ada")
	rebuiltFor(v, "the subject changed")
}

func TestAFailedCheckpointLeavesReplicationAloneAndBacksOff(t *testing.T) {
	t.Parallel()
	db, server := rig.NewDatabase(t).Seeded(10), rig.NewNATS(t)
	v, js := db.Serve("--nats-url", server.URL).CatchUp(), rig.JetStream(t, server.URL)
	walsender, objects := db.Walsender(), rig.Stream(t, js, "OBJ_"+db.Name).CachedInfo().Config
	limit := func(bytes int32) {
		objects.MaxMsgSize = bytes
		_, err := js.UpdateStream(t.Context(), objects)
		rig.Must(t, err)
	}
	limit(1000)
	republish(db, 2)
	v.AwaitReport(0, "The filters are still fresh, but the worker is held up", "store snapshot")
	db.Insert("meanwhile")
	v.Holds("meanwhile")
	limit(-1)
	v.AwaitStatus("a checkpoint", func(s admin.Status) bool { return s.Worker.Checkpoints > 0 && s.Worker.Problem.String() == "" })
	if db.Walsender() != walsender {
		t.Error("the slot's session was restarted")
	}
}

func TestABlockedRebuildOutlivesItsSessionAndStopsNoPurge(t *testing.T) {
	t.Parallel()
	db, server := rig.NewCluster(t).Seeded(10), rig.NewNATS(t)
	v, js, writer := db.Serve("--nats-url", server.URL).CatchUp(), rig.JetStream(t, server.URL), db.Session()
	_, err := writer.Exec(t.Context(), "BEGIN; INSERT INTO users (username) VALUES ('slow')")
	rig.Must(t, err)
	rig.Fetch(t, http.MethodPost, v.Admin+"/v1/rebuild", "")
	v.AwaitStatus("the rebuild to wait", blocked)
	db.Do("SELECT pg_terminate_backend($1, 10000)", db.Walsender())

	republish(db, 3)
	v.CatchUp()
	rig.Eventually(t, "old messages to go", func() error {
		bytes := rig.Stream(t, js, db.Name).CachedInfo().State.Bytes
		return rig.Expect(bytes < 1<<20+1<<16, bytes)
	})
	_, err = writer.Exec(t.Context(), "COMMIT")
	rig.Must(t, err)
	rebuiltFor(v, "requested")
	if worker := v.AwaitFleet(1).Worker; worker.Scans != 2 || worker.FailedScans != 0 {
		t.Errorf("want the first scan and one more, got %+v", worker)
	}
	v.Holds("slow")
}

func TestNoCommitIsReleasedByTheWorkersAcknowledgement(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(10)
	v := db.Serve("--max-staleness", "50ms")
	v.AwaitStatus("a worker", func(s admin.Status) bool { return s.Worker.Snapshot != nil })
	release := db.HangCommit("INSERT INTO users (username) VALUES ('waiting')")
	after := rig.Value[string](db, "SELECT pg_current_wal_lsn()::text")
	v.Await("waiting", verdict.Available, verdict.Maybe)
	probes := v.Status().Worker.Probes
	v.AwaitStatus("time for several acknowledgements", func(s admin.Status) bool { return s.Worker.Probes > probes+100 })
	const confirmed = "SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $2"
	if rig.Value[bool](db, confirmed, after, db.Name) {
		t.Error("a position was confirmed while a commit before it was waiting")
	}

	// As Patroni's strict mode does when its standby dies.
	db.Set("synchronous_standby_names", "*")
	db.Await("streaming to stop", "SELECT NOT EXISTS (SELECT FROM pg_stat_replication)")
	if rig.Value[bool](db, "SELECT EXISTS (SELECT FROM users WHERE username = 'waiting')") {
		t.Error("the commit was released with no standby")
	}
	release()

	// Beside a real standby's name, positions still pass.
	db.Set("synchronous_standby_names", "absent_standby")
	db.Do("SET LOCAL synchronous_commit = local; INSERT INTO users (username) VALUES ('later')")
	db.Await("the slot to advance", confirmed, rig.Value[string](db, "SELECT pg_current_wal_lsn()::text"), db.Name)
}
