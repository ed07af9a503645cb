package staleness

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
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
		}).in(sample),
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
			since, older := time.Now(), s.db().BackUp(s.db().Cluster.Port)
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
		{name: "Postgres failed over", tier: sample, inject: func(s *stage) func() {
			db, since := s.db().StartCopy(s.otherPort(), "--write-recovery-conf"), time.Now()
			s.db().AwaitReplay(db)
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
