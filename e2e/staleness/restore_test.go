package staleness

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/dev/servers"
	"github.com/vacancy/vacancy/services/admin"
)

// oldNames are older than any slot, so no stream can bring them back to a filter that lacks them.
func oldNames() []string { return rig.Names("old", 51)[1:] }

const deleteSQL = "DELETE FROM accounts WHERE name = ANY ($1)"

// deleteOldNames is for a server that is about to be lost.
func (s *stage) deleteOldNames() {
	s.traffic.Forget(oldNames()...)
	s.db().Do(deleteSQL, oldNames())
	s.nodes[1].CatchUp()
}

// judgeOldNames has the checkers ask for them, once a server that holds them has taken over.
func (s *stage) judgeOldNames() { s.traffic.Committed(oldNames()...) }

// forgetOldNames deletes them, and rebuilds every filter without them.
func (s *stage) forgetOldNames() {
	s.deleteOldNames()
	s.rebuild()
	s.nodes[1].CatchUp() // so that the new filters have probes that could be witnesses
}

// rebuild waits until every process has a filter from a new scan.
func (s *stage) rebuild() {
	old := s.settle().Worker.Snapshot.Header.Scan
	s.requestRebuild()
	s.nodes[1].AwaitStatus("a new scan", func(status admin.Status) bool {
		return status.Worker.Snapshot != nil && status.Worker.Snapshot.Header.Scan != old
	})
	s.settle()
}

// restore crashes the primary for good, and returns what starts a backup from some time in its place.
func (s *stage) restore(backup *servers.Postgres, since time.Time) (start func()) {
	s.retire(since)
	return func() {
		rig.Must(s.t, backup.Start(context.Background()))
		s.primary.Store(rig.Connect(s.t, backup, "postgres"))
		s.judgeOldNames()
	}
}

// writeOffline commits names to a backup before it is open to the fleet, and returns them.
func (s *stage) writeOffline(backup *servers.Postgres, then func(*rig.Database)) []string {
	names := s.names(100)
	s.db().Offline(backup, func(db *rig.Database) { db.Do(insertSQL, names); then(db) })
	return names
}

// restoreFaults bring back rows that the filters lack. Each must cost a scan, whatever its slot says.
func restoreFaults() []fault {
	return []fault{
		{name: "Postgres restored from an older copy", costs: aScan, inject: func(s *stage) func() {
			since, backup := time.Now(), s.db().BackUp(s.db().Cluster.Port)
			names := s.writeOffline(backup, func(*rig.Database) {})
			start := s.restore(backup, since)
			s.traffic.Committed(names...)
			return start
		}},
		{name: "files restored from before a delete and a rebuild", tier: sample, costs: twoScans, permanent: true, inject: func(s *stage) func() {
			since, backup := time.Now(), s.db().BackUpWithSlot(s.db().Cluster.Port, deployment)
			s.forgetOldNames()
			return s.restore(backup, since)
		}},
		{name: "files restored, and their slot advanced", tier: heavy, costs: twoScans, permanent: true, inject: func(s *stage) func() {
			since, backup := time.Now(), s.db().BackUpWithSlot(s.db().Cluster.Port, deployment)
			s.forgetOldNames()
			// The slot ends up where the fleet has just been, so that positions alone would show no gap.
			position := rig.Value[string](s.db(), "SELECT pg_current_wal_lsn()::text")
			names := s.writeOffline(backup, func(db *rig.Database) {
				for rig.Value[bool](db, "SELECT pg_current_wal_flush_lsn() < $1::text::pg_lsn", position) {
					db.Do("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 100000))")
				}
				db.Do("SELECT pg_replication_slot_advance($1, $2::text::pg_lsn)", deployment, position)
			})
			start := s.restore(backup, since)
			s.traffic.Committed(names...)
			return start
		}},
		{name: "recovery to a point before a delete and a rebuild", tier: heavy, costs: twoScans, permanent: true, inject: func(s *stage) func() {
			backup, since := s.db().BackUpWithSlot(s.db().Cluster.Port, deployment), time.Now()
			s.nodes[1].CatchUp()
			s.db().Do("SELECT pg_create_restore_point('before the delete')")
			s.forgetOldNames()
			s.db().RecoverTo(backup, "before the delete")
			return s.restore(backup, since)
		}},
		{name: "failover with the slot, which loses a delete and a rebuild", tier: heavy, costs: twoScans, permanent: true, inject: func(s *stage) func() {
			return s.failOver(s.db().StartStandbyWithSlot(s.otherPort(), deployment), s.forgetOldNames)
		}},
	}
}
