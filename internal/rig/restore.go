package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vacancy/vacancy/pkg/dev/servers"
)

// Halt stops db's own cluster, cleanly with SIGINT or as a crash with SIGQUIT, until start is called.
func (db *Database) Halt(signal syscall.Signal) (start func()) {
	db.t.Helper()
	Must(db.t, db.Cluster.Stop(signal))
	return func() {
		Must(db.t, db.Cluster.Start(context.Background()))
		db.Reset()
	}
}

// BackUpWithSlot is BackUp with a logical slot, which pg_basebackup leaves out and a copy of the disk does not.
// Until db stops, it keeps the WAL and the catalog rows that the copied slot needs.
func (db *Database) BackUpWithSlot(port int, slot string, options ...string) *servers.Postgres {
	db.t.Helper()
	const pinSQL = "SELECT pg_copy_logical_replication_slot($1, 'pin' || pg_backend_pid(), true)"
	_, err := db.Session().Exec(context.Background(), pinSQL, slot)
	Must(db.t, err)
	oldest := Value[string](db, "SELECT pg_walfile_name(min(restart_lsn)) FROM pg_replication_slots")
	// The slot comes first, so that it is not ahead of the backup. Postgres may be writing another file beside its state.
	from, state := filepath.Join(db.Cluster.Data(), "pg_replslot", slot), filepath.Join(db.t.TempDir(), "state")
	CopyDir(db.t, filepath.Join(from, "state"), state)

	backup := db.BackUp(port, options...)
	to := filepath.Join(backup.Data(), "pg_replslot", slot)
	Must(db.t, os.Mkdir(to, 0o700))
	db.giveToServer(to)
	CopyDir(db.t, state, filepath.Join(to, "state"))
	db.copyWAL(backup, oldest, db.segments(backup)[0])
	return backup
}

// StartStandbyWithSlot starts a streaming standby with a copy of a logical slot, which nothing advances.
func (db *Database) StartStandbyWithSlot(port int, slot string) *Database {
	db.t.Helper()
	cluster := db.BackUpWithSlot(port, slot, "--write-recovery-conf")
	Must(db.t, cluster.Start(context.Background()))
	return Connect(db.t, cluster, db.Name)
}

// Follow makes a cluster that has stopped start as a standby of primary.
func (db *Database) Follow(primary *Database) {
	db.t.Helper()
	server := primary.Config().ConnConfig
	path := filepath.Join(db.Cluster.Data(), "postgresql.auto.conf")
	settings, err := os.ReadFile(path)
	Must(db.t, err)
	settings = fmt.Appendf(settings, "primary_conninfo = 'host=127.0.0.1 port=%d user=%s password=%s'\n",
		server.Port, server.User, server.Password)
	Must(db.t, os.WriteFile(path, settings, 0o600))
	db.signal(db.Cluster, "standby.signal")
}

// RecoverTo replays db's WAL in a BackUpWithSlot up to a restore point, where that starts a new timeline.
func (db *Database) RecoverTo(backup *servers.Postgres, point string) {
	db.t.Helper()
	db.copyWAL(backup, db.segments(backup)[0], "")
	db.signal(backup, "recovery.signal")
	db.Offline(backup, func(recovering *Database) { recovering.Await("the end of recovery", "SELECT NOT pg_is_in_recovery()") },
		"restore_command=false", "recovery_target_name="+point, "recovery_target_action=promote")
}

// Offline runs a copy of db for as long as work takes, with further settings, on a port that no one knows.
func (db *Database) Offline(copied *servers.Postgres, work func(*Database), settings ...string) {
	db.t.Helper()
	port, usual := copied.Port, copied.Settings
	copied.Port, copied.Settings = Port(db.t), slices.Concat(usual, settings)
	Must(db.t, copied.Start(context.Background()))
	offline := Connect(db.t, copied, db.Name)
	work(offline)
	offline.Close()
	Must(db.t, copied.Close())
	copied.Port, copied.Settings = port, usual
}

// A WAL segment's name is 8 digits of its timeline, and 16 of its place.
const timelineDigits, segmentDigits = 8, 24

// segments returns the names of a cluster's WAL files, in the order of their places.
func (db *Database) segments(cluster *servers.Postgres) (names []string) {
	entries, err := os.ReadDir(filepath.Join(cluster.Data(), "pg_wal"))
	Must(db.t, err)
	for _, entry := range entries {
		if len(entry.Name()) == segmentDigits {
			names = append(names, entry.Name())
		}
	}
	slices.SortFunc(names, compareSegments)
	return names
}

func compareSegments(a, b string) int { return strings.Compare(a[timelineDigits:], b[timelineDigits:]) }

// copyWAL copies db's segments from first up to, but without, end. An empty end means all.
func (db *Database) copyWAL(to *servers.Postgres, first, end string) {
	for _, name := range db.segments(db.Cluster) {
		if compareSegments(name, first) >= 0 && (end == "" || compareSegments(name, end) < 0) {
			CopyDir(db.t, filepath.Join(db.Cluster.Data(), "pg_wal", name), filepath.Join(to.Data(), "pg_wal", name))
		}
	}
}

// signal leaves one of the empty files by which Postgres is told how to start.
func (db *Database) signal(cluster *servers.Postgres, name string) {
	path := filepath.Join(cluster.Data(), name)
	Must(db.t, os.WriteFile(path, nil, 0o600))
	db.giveToServer(path)
}
