// Package bench measures Vacancy beside the alternatives, as ratios within one
// run. Each benchmark rewrites its own figures in docs/performance.md, and prints
// on the terminal whether they meet their targets. Memory and CPU are read from /proc, so
// those parts need Linux.
package bench

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestMain(m *testing.M) {
	// The load generator shares the machine, so it should take as little as it can.
	debug.SetGCPercent(800)
	os.Exit(rig.Main(m))
}

// filled returns Vacancy's own table, on a cluster of its own, with so many rows.
func filled(b *testing.B, rows int) *rig.Database {
	db := rig.NewCluster(b, "shared_buffers=2GB", "maintenance_work_mem=1GB", "max_wal_size=8GB", "autovacuum=off").Seeded(0)
	grow(db, rows)
	return db
}

// grow fills the table up to rows, with names of 12 to 18 characters.
func grow(db *rig.Database, rows int) {
	db.Do("DROP INDEX users_username_key; ALTER TABLE users DROP CONSTRAINT users_pkey")
	db.Do(`INSERT INTO users (id, username) SELECT i, left(md5(i::text), 10) || '.' || i
		FROM generate_series((SELECT count(*) FROM users) + 1, $1) i`, rows)
	db.Do("ALTER TABLE users ADD PRIMARY KEY (id); CREATE UNIQUE INDEX users_username_key ON users (lower(username))")
	db.Do("SELECT setval(pg_get_serial_sequence('users', 'id'), $1)", rows)
	db.Do("VACUUM (ANALYZE) users")
	db.Do("CHECKPOINT")
}

// warmCopy starts a copy of a filled cluster, with its table and indexes in shared buffers.
func warmCopy(b *testing.B, db *rig.Database) *rig.Database {
	twin := db.StartCopy(rig.Port(b))
	twin.Do("CREATE EXTENSION pg_prewarm")
	twin.Do("SELECT pg_prewarm('users'), pg_prewarm(indexrelid) FROM pg_index WHERE indrelid = 'users'::regclass")
	return twin
}

func shuffledNames(db *rig.Database) []string {
	return rig.Value[[]string](db, "SELECT array_agg(username ORDER BY random()) FROM users")
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func seconds(do func()) float64 {
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

// peakMB returns the most memory that a process has had resident since the last
// call, and starts counting again.
func peakMB(b *testing.B, v *rig.Vacancy) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", v.Pid))
	rig.Must(b, err)
	var kilobytes float64
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(after, &kilobytes)
	rig.Must(b, err)
	rig.Must(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", v.Pid), []byte("5"), 0))
	return kilobytes * 1024 / 1e6
}

// awaitLong waits for a fresh fleet, for as long as a large table needs.
func awaitLong(b *testing.B, v *rig.Vacancy, query ...string) {
	for deadline := time.Now().Add(10 * time.Minute); !v.Status().Healthy; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal(v.Status().Summary)
		}
	}
	v.CatchUp(query...)
}
