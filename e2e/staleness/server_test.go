package staleness

import (
	"os"
	"syscall"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

// behindTheWorkers harms the slot while it holds names that no worker has read.
func behindTheWorkers(name string, harm func(db *rig.Database)) fault {
	return fault{name: name, permanent: true, inject: func(s *stage) func() {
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
			db.Set("max_slot_wal_keep_size", rig.WALCap)
		}),
	}
}

func serverFaults() []fault {
	stop := func(name string, signal syscall.Signal) fault {
		return fault{name: name, costs: noScan, inject: func(s *stage) func() { return s.db().Halt(signal) }}
	}
	return []fault{
		stop("Postgres restarted", syscall.SIGINT),
		stop("Postgres crashed", syscall.SIGQUIT),
		{name: "Postgres failed over", tier: sample, costs: aScan, inject: func(s *stage) func() {
			return s.failOver(s.db().StartCopy(s.otherPort(), "--write-recovery-conf"), s.awaitWrites)
		}},
		{name: "Postgres failed over with its slot, and lost the last WAL", costs: noScanFrom16, permanent: true, inject: func(s *stage) func() {
			return s.failOver(s.db().StartStandbyWithSlot(s.otherPort(), deployment), s.deleteOldNames)
		}},
		failback("Postgres failed back", anything, 0),
		failback("Postgres failed back, to a slot with a large backlog", aScan, 80),
		switchBackOverUndecodableWAL(),
		workerKilledWhileCarrying(),
	}
}

// failOver crashes the primary for good, once it has done something that the standby never hears of.
func (s *stage) failOver(standby *rig.Database, lost func()) (promote func()) {
	since := time.Now()
	s.nodes[1].CatchUp() // so that the standby gets a probe from after the last scan
	s.db().AwaitReplay(standby)
	// From here it falls behind, while the fleet can still connect to it.
	standby.Set("primary_conninfo", "")
	standby.Await("the standby to stop streaming", "SELECT NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")
	lost()
	s.retire(since)
	return func() { s.promote(standby); s.judgeOldNames() }
}

func (s *stage) promote(standby *rig.Database) {
	standby.Do("SELECT pg_promote()")
	s.primary.Store(standby)
}

// failback leaves the slot on the first server, which follows the second while that writes so many megabytes.
func failback(name string, costs cost, megabytes int) fault {
	var first *rig.Database
	return fault{name: name, tier: heavy, permanent: true, costs: costs, prepare: func(s *stage) {
		first = s.db()
		second := first.StartCopy(s.otherPort(), "--write-recovery-conf")
		first.AwaitReplay(second)
		// A clean shutdown sends the standby everything.
		start := first.Halt(syscall.SIGINT)
		s.promote(second)
		first.Follow(second)
		start()
		for range megabytes {
			second.Do("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 1 << 20))")
		}
		s.traffic.Sweep()
		second.AwaitReplay(first)
	}, inject: func(s *stage) func() {
		second := s.db()
		second.Halt(syscall.SIGINT)
		return func() {
			s.promote(first)
			s.discard(second)
			s.nodes[1].CatchUp()
			decoded := rig.Value[int](first, "SELECT total_bytes FROM pg_stat_replication_slots WHERE slot_name = $1", deployment)
			if megabytes > 0 && decoded > megabytes<<20/2 {
				s.t.Errorf("%s: Postgres decoded %d bytes", name, decoded)
			}
		}
	}}
}

// switchBackOverUndecodableWAL has the first server keep its slot, and a witness in it, while it follows a
// primary whose WAL has too little for logical decoding. The fleet never meets that primary.
func switchBackOverUndecodableWAL() fault {
	const name = "Postgres switched back from a server with wal_level = replica"
	return fault{name: name, costs: aScan, permanent: true, prepare: (*stage).readyToCarry, inject: func(s *stage) func() {
		first := s.db()
		second := first.StartStandbyUnder(rig.Port(s.t), "wal_level=replica")
		first.AwaitReplay(second)
		// A clean shutdown sends the standby everything.
		start := first.Halt(syscall.SIGINT)
		second.Do("SELECT pg_promote()")
		names := s.names(100)
		second.Do(insertSQL, names)
		first.Follow(second)
		start()
		second.AwaitReplay(first)
		s.discard(second)
		s.traffic.Committed(names...)
		return func() { s.promote(first) }
	}}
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
