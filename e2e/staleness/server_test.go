package staleness

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/devserver"
)

// behindTheWorkers harms the slot while it holds names that no worker has read.
func behindTheWorkers(name string, harm func(db *rig.Database)) fault {
	return fault{name: name, inject: func(s *stage) func() {
		reconnect := s.links["worker to Postgres"].Cut()
		s.dropWalsender()
		s.awaitWrites()
		harm(s.db())
		resume := s.stallRebuilds()
		reconnect()
		return resume
	}}
}

func slotFaults() []fault {
	return []fault{
		behindTheWorkers("slot dropped", func(db *rig.Database) { db.Do("SELECT pg_drop_replication_slot($1)", deployment) }),
		behindTheWorkers("slot moved forward", func(db *rig.Database) {
			db.Do("SELECT pg_replication_slot_advance($1, pg_current_wal_flush_lsn())", deployment)
		}),
		behindTheWorkers("slot invalidated", func(db *rig.Database) {
			db.Set("max_slot_wal_keep_size", "1MB")
			for !rig.Value[bool](db, "SELECT wal_status = 'lost' FROM pg_replication_slots WHERE slot_name = $1", deployment) {
				db.Do("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
				db.Do("CHECKPOINT")
			}
			db.Set("max_slot_wal_keep_size", "-1")
		}),
	}
}

func serverFaults() []fault {
	stop := func(name string, signal syscall.Signal) fault {
		return fault{name: name, inject: func(s *stage) func() {
			rig.Must(s.t, s.db().Cluster.Stop(signal))
			return func() {
				rig.Must(s.t, s.db().Cluster.Start(context.Background()))
				s.db().Reset()
			}
		}}
	}
	return []fault{
		stop("Postgres restarted", syscall.SIGINT),
		stop("Postgres crashed", syscall.SIGQUIT),
		{name: "Postgres restored from an older copy", inject: func(s *stage) func() {
			since, older := time.Now(), s.backUp(s.db().Cluster.Port)
			s.awaitWrites()
			s.retire(since)
			// It takes writes before it is open to the fleet, as a restore does.
			port := older.Port
			older.Port = 0
			rig.Must(s.t, older.Start(context.Background()))
			names, offline := s.names(100), rig.Connect(s.t, older, "postgres")
			offline.Do("INSERT INTO accounts (name) SELECT unnest($1::text[])", names)
			offline.Close()
			rig.Must(s.t, older.Close())
			s.traffic.Committed(names...)
			older.Port = port
			return func() {
				rig.Must(s.t, older.Start(context.Background()))
				s.primary.Store(rig.Connect(s.t, older, "postgres"))
			}
		}},
		{name: "Postgres failed over", inject: func(s *stage) func() {
			db, since := s.startCopy(s.otherPort(), "--write-recovery-conf"), time.Now()
			s.awaitReplay(db)
			// From here it falls behind, while the fleet can still connect to it.
			db.Set("primary_conninfo", "")
			s.awaitWrites()
			s.retire(since)
			return func() {
				db.Do("SELECT pg_promote()")
				s.primary.Store(db)
			}
		}},
	}
}

// startCopy starts a copy of the primary.
func (s *stage) startCopy(port int, options ...string) *rig.Database {
	cluster := s.backUp(port, options...)
	rig.Must(s.t, cluster.Start(context.Background()))
	return rig.Connect(s.t, cluster, "postgres")
}

func (s *stage) awaitReplay(standby *rig.Database) {
	standby.Await("the standby to catch up", "SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn", rig.Value[string](s.db(), "SELECT pg_current_wal_flush_lsn()::text"))
}

// discard crashes a server for good.
func (s *stage) discard(db *rig.Database) {
	rig.Must(s.t, db.Cluster.Stop(syscall.SIGQUIT))
	db.Close()
	rig.Must(s.t, os.RemoveAll(db.Cluster.Dir))
}

// retire crashes the primary for good, with all that it committed since a time.
func (s *stage) retire(since time.Time) {
	s.discard(s.db())
	s.disown(since)
}

// backUp returns a copy of the primary, which has yet to be started.
func (s *stage) backUp(port int, options ...string) *devserver.Postgres {
	from := s.db().Cluster
	dir, _ := s.scratch()
	backup := &devserver.Postgres{Bin: from.Bin, Dir: dir, Port: port, Settings: from.Settings}
	rig.Must(s.t, os.Mkdir(dir, 0o700))
	rig.CopyDir(s.t, from.Passfile(), backup.Passfile())
	s.t.Cleanup(func() {
		if backup.Child != nil {
			rig.Must(s.t, backup.Stop(syscall.SIGQUIT))
		}
	})
	passfile, err := os.ReadFile(from.Passfile())
	rig.Must(s.t, err)
	cmd := exec.Command(filepath.Join(from.Bin, "pg_basebackup"), append(options, "--checkpoint=fast", "--no-sync", "--no-manifest",
		"-D", backup.Data(), "-h", "127.0.0.1", "-p", fmt.Sprint(from.Port), "-U", "postgres")...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+strings.TrimSpace(strings.Split(string(passfile), ":")[4]))
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("pg_basebackup: %v: %s", err, out)
	}
	info, err := os.Stat(from.Data())
	rig.Must(s.t, err)
	owner := info.Sys().(*syscall.Stat_t)
	rig.Must(s.t, filepath.WalkDir(backup.Data(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}))
	return backup
}
