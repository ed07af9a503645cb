package simulation

import (
	"bytes"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// plannerClock runs fast, since a schedule lasts only seconds, and the planner's waits are as long.
func (w *world) plannerClock() time.Duration { return 1 + 30*w.now }

func (w *world) askForRebuild(k *worker) {
	k.planner.Ask(wire.RebuildRequest{}, publish.Facts{Announced: w.nats.announced, Nodes: w.reports()})
}

// maintain takes a scan or a carry one move further, or else does what the real planner says.
func (w *world) maintain(k *worker) {
	s := k.session
	switch {
	case s == nil:
	case s.carrying != nil:
		w.announce(s.carrying.Header, s.carrying.Filter)
		s.carrying = nil
		w.carries[w.upheaval]++
	case s.rebuild != nil && s.rebuild.filter == nil:
		w.scan(k)
	default:
		w.review(k)
	}
}

func (w *world) review(k *worker) {
	facts := w.survey(k.session)
	switch step := k.planner.Next(facts, w.plannerClock()); step.Action {
	case publish.StartScan:
		h := k.wanted
		h.Scan, h.Generation, h.After = w.newID(), step.Order.Generation, k.batch.Last()
		h.Geometry, h.Rate = bloom.Geometry{Blocks: 32, Probes: 5}, 0.01
		k.rebuild = &rebuild{Order: step.Order, header: h}
		for _, c := range w.db.committing {
			k.rebuild.awaited = append(k.rebuild.awaited, c.xid)
		}
	case publish.AnnounceScan:
		w.announce(k.rebuild.header, k.rebuild.filter)
		w.endRebuild(k, true)
	case publish.CarryOver:
		k.carrying = &follow.Stranded{Header: step.Carried, Contents: facts.Stranded.Contents}
	case publish.Checkpoint:
		w.checkpoint(&w.nodes[0])
	case publish.Idle, publish.AwaitWitness:
	}
}

func (w *world) scan(k *worker) {
	b := k.rebuild
	switch {
	case slices.ContainsFunc(w.db.committing, func(c commit) bool { return slices.Contains(b.awaited, c.xid) }):
		// Creating the slot waits for open writers.
	case w.db.identify(k.settings) != k.identity:
		w.endRebuild(k, false)
	default:
		b.filter, b.header.Position = bloom.New(b.header.Geometry), uint64(len(w.db.wal))
		for _, r := range w.db.rows {
			if k.has[w.db.columnOf[r.table]] {
				b.filter.Add(w.hashOf(r))
			}
		}
	}
}

func (w *world) endRebuild(k *worker, succeeded bool) {
	k.planner.Ended(k.rebuild.Order, succeeded, w.plannerClock())
	k.rebuild = nil
}

func (w *world) survey(s *session) publish.Facts {
	facts := publish.Facts{Wanted: s.wanted, Opening: s.opening, Announced: w.nats.announced, Nodes: w.reports()}
	if s.rebuild != nil {
		facts.Scan = publish.Scanned
	}
	// The first node stands for the one in the worker's process.
	if own, _, ok := w.nodes[0].core.Checkpoint(); ok {
		facts.Own = &own
	}
	if stranded, ok := w.nodes[0].core.Stranded(); ok {
		facts.Stranded = &stranded
	}
	if a := facts.Announced; a != nil {
		after := a.Header.After
		facts.Stored = w.nats.objects[a.Object] != nil
		facts.Joins = s.batch.Joins(after, w.nats.message(after.Seq)) && !slices.Contains(w.nats.stream[after.Seq:], nil)
		facts.ReplayBytes = (w.nats.lastSeq() - min(after.Seq, w.nats.lastSeq())) << 15 // a checkpoint is due every 32 messages
	}
	return facts
}

func (w *world) announce(h wire.Header, f *bloom.Filter) {
	var snapshot bytes.Buffer
	if err := wire.WriteSnapshot(&snapshot, h, f); err != nil {
		w.broken = err
	}
	w.nats.announced = &wire.Announcement{Object: w.newID().String(), Header: h}
	w.nats.objects[w.nats.announced.Object] = snapshot.Bytes()
}

func (w *world) checkpoint(n *node) {
	if h, f, ok := n.core.Checkpoint(); ok && w.nats.announced.Header.Scan == h.Scan {
		w.announce(h, f.Filter)
	}
}
