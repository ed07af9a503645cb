package scan_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/scan"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// onSocket returns a table t of so many names, and a process that reaches it over
// a Unix socket with the least privileges.
func onSocket(t testing.TB, rows int) (*rig.Database, *primary.DB) {
	// The server may run as another user, who cannot enter t.TempDir.
	dir, err := os.MkdirTemp("/tmp", "vacancy-socket-")
	rig.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	rig.Must(t, os.Chmod(dir, 0o777))
	pg := rig.NewCluster(t, "unix_socket_directories="+dir)
	role, _ := pg.NewRole("")
	pg.Do(fmt.Sprintf("CREATE TABLE t AS SELECT md5(i::text) AS name FROM generate_series(1, %d) i; GRANT SELECT (name) ON t TO %s", rows, role))
	return pg, pg.Open(fmt.Sprintf("host=%s port=%d dbname=postgres user=%s password=%s", dir, pg.Cluster.Port, role, rig.RolePassword))
}

func TestPostgresEndsAStalledScanOverAUnixSocketButNotASlowOne(t *testing.T) {
	pg, db := onSocket(t, 100_000)
	rows, err := scan.OpenStalling(t.Context(), db, 2*time.Second)
	rig.Must(t, err)
	rows.Select([]wire.Column{rig.DescribeT(t, db).Tables[0].Keyed()})
	defer rows.Close()
	var read int
	rig.Must(t, rows.Rows(func(scan.Row) error {
		if read++; read%1000 == 0 {
			time.Sleep(30 * time.Millisecond)
		}
		return nil
	}))
	err = rows.Rows(func(scan.Row) error {
		if read++; read == 100_001 {
			pg.Await("the scan's lock to go", "SELECT NOT EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND mode = 'AccessShareLock')")
		}
		return nil
	})
	if err == nil {
		t.Error("a scan that was cut short succeeded")
	}
	pg.Await("the watchdog to end", "SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE query LIKE 'DO%')")
}

func TestAScanOutlastsAnUnrelatedReindexUntilSomeoneQueuesBehindIt(t *testing.T) {
	pg := rig.NewCluster(t)
	pg.Do(rig.PlainTable + "CREATE TABLE other (id int PRIMARY KEY)")
	db := pg.Open(pg.URL)
	start := func(sql string) (*scan.Scan, <-chan error) {
		rows, err := scan.OpenNow(t.Context(), db, rig.Patience)
		rig.Must(t, err)
		rows.Select([]wire.Column{rig.DescribeT(t, db).Tables[0].Keyed()})
		t.Cleanup(rows.Close)
		_, err = rows.Count()
		rig.Must(t, err)
		done := make(chan error, 1)
		go func() {
			_, err := pg.Exec(t.Context(), sql)
			done <- err
		}()
		return rows, done
	}
	gaveWay := func(rows *scan.Scan, done <-chan error) {
		t.Helper()
		rig.Must(t, <-done)
		_, err := rows.Count()
		rig.Contains(t, fmt.Sprint(err), "gave way")
	}

	rows, done := start("REINDEX TABLE CONCURRENTLY other")
	rig.Eventually(t, "the reindex to have waited for a second", func() error {
		_, err := rows.Count()
		rig.Must(t, err)
		waited := rig.Value[bool](pg, "SELECT EXISTS (SELECT FROM pg_locks WHERE waitstart < now() - interval '1s')")
		return rig.Expect(waited, waited)
	})
	pg.Do("BEGIN; LOCK other; COMMIT")
	gaveWay(rows, done)
	gaveWay(start("REINDEX TABLE CONCURRENTLY t"))
}

// An index's predicate stands in for a planner hook, since it too is run in planning.
func TestAScanMayLockAnExtensionsOwnTablesButNotAStranger(t *testing.T) {
	pg := rig.NewCluster(t)
	pg.Do(rig.PlainTable + `CREATE EXTENSION citext; CREATE TABLE metadata (); ALTER EXTENSION citext ADD TABLE metadata;
		CREATE FUNCTION consult() RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM FROM public.metadata; RETURN 0; END';
		CREATE INDEX ON t (id) WHERE id > consult()`)
	db, s := pg.AttachT()
	rows := func() error {
		identity, err := catalog.Now(db).Identify(t.Context(), &s.Set)
		rig.Must(t, err)
		rows, err := scan.Open(t.Context(), db, s, identity.HeaderFor(s), func(string) {})
		rig.Must(t, err)
		defer rows.Close()
		return rows.Rows(func(scan.Row) error { return nil })
	}
	rig.Must(t, rows())
	pg.Do("ALTER EXTENSION citext DROP TABLE metadata")
	if err := rows(); err == nil {
		t.Error("a scan that locked another table was accepted")
	}
}
