package staleness

import (
	"fmt"
	"log/slog"
	"syscall"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// cost is what the workers must do to recover from a fault.
type cost int

const (
	anything     cost = iota
	nothing           // they go on with the same chain
	noScan            // they carry the filter over
	noScanFrom16      // likewise, but on Postgres 15 a promotion costs a scan
	aScan             // they must not carry it
	twoScans          // likewise, and the fault itself asks for one
)

// effort is what the workers have done so far.
type effort struct {
	scans, carries uint64
	scan           wire.ID // of the announced filter
}

// effort waits for the fleet to settle first.
func (s *stage) effort() effort {
	e := effort{scan: s.settle().Worker.Snapshot.Header.Scan}
	for _, w := range s.work {
		e.scans, e.carries = e.scans+w.Scans, e.carries+w.Carries
	}
	return e
}

// on returns the cost under the kind of slot, and db's version of Postgres.
func (c cost) on(db *rig.Database, temporary bool) cost {
	switch {
	case c != noScan && c != noScanFrom16:
		return c
	case temporary, c == noScanFrom16 && !db.CarriesOverPromotion():
		return aScan
	}
	return noScan
}

func (c cost) check(before, after effort) error {
	scans, carries := after.scans-before.scans, after.carries-before.carries
	switch {
	case c == nothing && scans+carries > 0:
		return fmt.Errorf("the chain was to go on, and there were %d scans and %d carries", scans, carries)
	case c == noScan && (scans > 0 || carries == 0 || after.scan != before.scan):
		return fmt.Errorf("the filter was to be carried over, and there were %d scans and %d carries", scans, carries)
	case c == aScan && scans == 0, c == twoScans && scans < 2, c >= aScan && carries > 0:
		return fmt.Errorf("the table was to be scanned again, and there were %d scans and %d carries", scans, carries)
	}
	return nil
}

// readyToCarry removes two reasons to scan that earlier faults may have left: a filter
// that is about to be outgrown, and a slot that was last saved too much WAL ago.
func (s *stage) readyToCarry() {
	status := s.settle()
	if status.Nodes[0].ExpectedRate > status.Worker.Snapshot.Header.Rate {
		s.rebuild()
	}
	const nearSQL = "SELECT pg_current_wal_lsn() - restart_lsn < 24 << 20 FROM pg_replication_slots WHERE slot_name = $1"
	rig.Eventually(s.t, "the slot to be saved", func() error {
		near := rig.Value[bool](s.db(), nearSQL, deployment)
		if !near {
			s.db().Do("CHECKPOINT")
		}
		return rig.Expect(near, near)
	})
	s.nodes[1].CatchUp() // so that there is a probe from after the last scan
}

// workerKilledWhileCarrying leaves the spare worker a new chain, and a snapshot that is stored in part or not announced.
func workerKilledWhileCarrying() fault {
	prepare := func(s *stage) { s.lead(); s.readyToCarry() }
	return fault{name: "worker killed in the middle of a carry", tier: heavy, permanent: true, prepare: prepare, inject: func(s *stage) func() {
		stored := func() uint64 { return rig.Stream(s.t, s.js, "OBJ_"+deployment).CachedInfo().State.LastSeq }
		generation := s.settle().Worker.Snapshot.Header.Generation
		s.workers[1].Pause()
		start := s.db().Halt(syscall.SIGINT)
		// Each step of storing takes a round trip, and with rebuilds stalled only a carry can store anything.
		s.links["worker to NATS"].Delay(150)
		before := stored()
		start()
		resume := s.stallRebuilds()
		rig.Eventually(s.t, "the carried filter's first chunk", func() error { return rig.Expect(stored() > before, before) })
		s.workers[0].Kill()
		s.links["worker to NATS"].Replace()
		if s.announced().Header.Generation != generation {
			s.t.Log("this machine was too slow to kill the worker before it had announced the carried filter")
		}
		s.workers[1].Resume()
		return func() { resume(); s.workers[0].Start() }
	}}
}

// announced reads the announcement from NATS itself, since a dead worker reports nothing.
func (s *stage) announced() *wire.Announcement {
	b, err := bus.Connect(deployment, bus.Config{URL: s.nats[0].URL}, slog.New(slog.DiscardHandler))
	rig.Must(s.t, err)
	defer b.Close()
	announced, err := b.Announced(s.t.Context())
	rig.Must(s.t, err)
	return announced
}
