package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	retakeEvery = 250 * time.Millisecond
	// When only the source id has changed, the other columns are waiting for the next session.
	// So for a moment, the slot is tried again as soon as the last walsender may have let go.
	hurryEvery, hurryFor = 10 * time.Millisecond, time.Second
	// While Postgres is away, package primary spaces out the attempts to connect. Waiting here too would delay recovery.
	awayEvery    = 50 * time.Millisecond
	slowestRetry = 2 * time.Second
	// lonelyAfter is how long a spare may hear no active worker before it says
	// so. It outlasts the time that Postgres needs to notice a dead one.
	lonelyAfter = senderTimeout + 2*time.Second
)

var errSlotHeld = errors.New("another process holds the slot")

// slotLoop starts one session after another, and keeps a snapshotter beside them.
type slotLoop struct {
	*Config
	status      *status
	tokens      *tokenBox
	planner     planner
	snapshotter *snapshotter // outlives sessions, for as long as they continue its chain
	escape      escape
	parking     parking

	away      bool   // the last try did not reach Postgres
	known     bool   // the slot that exists has been seen to be Vacancy's
	droppedOn string // the server's run in which dropBacklog last acted
	heldBy    uint32 // the Postgres process that held the slot at the last look
	walsender uint32 // the last session's, which holds the slot for a moment after it
	// patience is how long the walsender may be silent. It doubles when it runs
	// out, or a transaction that is slow to decode would be restarted for ever.
	patience time.Duration
}

func newSlotLoop(c *Config, s *status) *slotLoop {
	return &slotLoop{
		Config: c, status: s, planner: planner{epoch: time.Now()}, tokens: newTokenBox(), escape: newEscape(), parking: parking{Config: c},
		patience: firstPatience,
	}
}

func (h *slotLoop) run(ctx context.Context) {
	defer h.leave(context.WithoutCancel(ctx))
	defer h.stopSnapshotter()
	var hurryUntil time.Time
	retry, accompanied := wait.Backoff{First: retakeEvery, Most: slowestRetry}, time.Now()
	for pause := time.Duration(0); wait.Sleep(ctx, pause); {
		began := time.Now()
		err := h.hold(ctx)
		if ctx.Err() != nil {
			return
		}
		spare := errors.Is(err, errSlotHeld)
		if spare || h.away || errors.Is(err, errSourceChanged) || time.Since(began) > slowestRetry {
			retry.Reset()
		}
		pause = retry.Next()
		// A change during a hurry starts no other, or tables that never stop changing would keep this loop spinning.
		if errors.Is(err, errSourceChanged) && time.Now().After(hurryUntil) {
			hurryUntil, pause = time.Now().Add(hurryFor), hurryEvery
		} else if spare && time.Now().Before(hurryUntil) {
			pause = hurryEvery
		} else if h.away {
			pause = awayEvery
		}
		if _, heard := h.Roster.Active(); heard || !spare {
			accompanied = time.Now()
		}
		switch {
		case spare && h.Bus.Alone():
			err = cure.With(err, "to share its filter, give both processes the same --nats-url; otherwise give this one another --name")
		case errors.Is(err, errSourceChanged), spare && time.Since(accompanied) < lonelyAfter:
			err = nil
		case (spare || cure.Of(err) == "") && h.Bus.Err() != nil:
			err = h.Bus.Err()
		case spare:
			err = cure.With(fmt.Errorf("another process holds the slot, through Postgres process %d, but no active worker can be heard", h.heldBy),
				"if it is a worker, give every process the same --nats-url and release; if not, end that Postgres process")
		}
		h.status.setProblem(replication, err)
		if spare && err == nil && pause != hurryEvery {
			wait.Sleep(ctx, pause)
			h.waitAsSpare(ctx)
			pause = 0
		}
	}
}

// hold takes the slot if it is free, and works until the session fails.
func (h *slotLoop) hold(ctx context.Context) error {
	state, err := readSlot(ctx, h.DB, h.status)
	h.heldBy = state.Holder
	h.away = err != nil && state.Server == "" && !pgsession.Refused(err)
	if err != nil {
		return err
	}
	if state, err = h.clearWay(ctx, state); err != nil {
		return err
	}
	// NATS first: a worker that cannot publish would keep the slot from one that
	// can, and Postgres from shutting down.
	if err := h.Bus.Prepare(ctx); err != nil {
		return err
	}
	s := newSession(h.Config, h.status, h.tokens, &h.parking, h.patience)
	if s.identity, err = catalog.Now(h.DB).Identify(ctx, &h.Watch.Deployment().Set); err != nil {
		return err
	}
	if state.Exists, err = h.dropBacklog(ctx, s, state); err != nil {
		return err
	}
	if err = s.open(ctx, state); err == nil {
		h.known = true
		err = h.serve(ctx, s)
	}
	s.close(err)
	h.walsender, h.patience = s.pid, s.patience
	if nameTaken(err) {
		return errSlotHeld
	}
	stuck := h.escape.sessionEnded(err, max(uint64(state.Confirmed), s.head.published()), s.temporary)
	if stuck && s.temporary { // it has gone with its session, though a spare may make the next
		h.countRestart()
	}
	return err
}

// nameTaken reports whether a command failed because another worker was quicker.
func nameTaken(err error) bool {
	return primary.Code(err) == primary.ObjectInUse || primary.Code(err) == primary.DuplicateObject
}

// clearWay drops a slot that must not be read on from. It returns the state that leaves, or why no session may start.
func (h *slotLoop) clearWay(ctx context.Context, state slot.State) (_ slot.State, err error) {
	// The publication can be dropped from under a slot that is Vacancy's.
	h.known = state.Exists && (h.known || state.Vouched)
	switch {
	case state.Exists && !h.known:
		return state, state.CheckOwner(h.DB)
	case state.Holder != 0:
		if state.Holder != h.walsender {
			h.stopSnapshotter()
		}
		if state.Holder != h.walsender && state.Confirmed != 0 {
			h.parking.release() // whoever holds the slot has finished copying
		}
		return state, errSlotHeld
	case state.Exists && !state.Vouched:
		h.Log.Warn("the publication is gone, so the slot is dropped too")
		err = slot.Drop(ctx, h.DB)
	case state.Lost:
		h.Log.Warn("Postgres has invalidated the slot, so it is being replaced")
		err = slot.Drop(ctx, h.DB)
	case h.escape.due(state):
		err, state.Parked = h.giveUp(ctx), false
	case state.Exists && state.WantTemporary:
		h.Log.Info("max_slot_wal_keep_size is unlimited, so the slot is being made temporary")
		state.Parked = h.parking.park(ctx)
		err = slot.Drop(ctx, h.DB)
	case state.Exists:
		return state, nil
	}
	state.Exists = false
	if nameTaken(err) {
		return state, errSlotHeld
	}
	return state, cmp.Or(err, h.escape.resting(time.Now()))
}

// dropBacklog drops a slot that is far behind and cannot continue the chain, as on a former primary. Decoding it would
// take long, and a scan would follow anyway. It does so once in a server's run, and reports whether the slot still exists.
func (h *slotLoop) dropBacklog(ctx context.Context, s *session, state slot.State) (exists bool, _ error) {
	if !state.Exists || state.Behind <= publish.MostHeldBytes || h.droppedOn == state.Server {
		return state.Exists, nil
	}
	if _, continues, err := s.resume(ctx, state); err != nil || continues {
		return true, err
	}
	h.Log.Info("the slot is far behind and its chain is gone, so it is being replaced", "behind_bytes", state.Behind)
	if err := slot.Drop(ctx, h.DB); err != nil {
		return true, err
	}
	h.droppedOn = state.Server
	return false, nil
}

// waitAsSpare returns once the slot may be free. Postgres is spared the question while the active worker answers.
func (h *slotLoop) waitAsSpare(ctx context.Context) {
	for began := time.Now(); time.Since(began) < idle.Every; wait.Sleep(ctx, retakeEvery) {
		asking, cancel := context.WithTimeout(ctx, retakeEvery)
		_, err := h.Bus.SlotHolder().Call(asking, wire.Token{})
		cancel()
		if err != nil {
			return
		}
	}
}

// serve runs an open session, and lends its end of the chain to the snapshotter.
func (h *slotLoop) serve(ctx context.Context, s *session) error {
	if h.snapshotter == nil || !s.continued || !h.snapshotter.identity.Same(s.identity) {
		h.stopSnapshotter()
		h.snapshotter = startSnapshotter(ctx, h.Config, h.status, &h.planner, s.identity)
	}
	k := h.snapshotter
	k.follow(s.head)
	defer k.follow(nil)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := h.Bus.Rebuilds().Serve(ctx, func(r wire.RebuildRequest) wire.RebuildTicket { return k.request(ctx, r) }); err != nil {
		return err
	}
	if err := h.Bus.SlotHolder().Serve(ctx, func(t wire.Token) wire.Token { return t }); err != nil {
		return err
	}
	return s.run(ctx)
}

func (h *slotLoop) stopSnapshotter() {
	if h.snapshotter != nil {
		h.snapshotter.stop()
		h.snapshotter = nil
	}
}

// giveUp empties NATS and drops the slot. Neither holds anything that a rebuild
// cannot replace.
func (h *slotLoop) giveUp(ctx context.Context) error {
	h.Log.Warn("the stream cannot go on, so the slot and chain are being replaced", "cause", cure.Line(h.escape.cause))
	h.stopSnapshotter()
	h.parking.release()
	// The slot goes even if NATS is down, since it is what keeps WAL.
	notCleared := h.Bus.Clear(ctx)
	if err := slot.Drop(ctx, h.DB); err != nil {
		return err
	}
	h.escape.taken(time.Now())
	if !h.escape.gone {
		h.countRestart()
	}
	return notCleared
}

func (h *slotLoop) countRestart() { h.status.update(func(r *wire.WorkerReport) { r.Restarts++ }) }

// readSlot reads the slot's state, and reports on it.
func readSlot(ctx context.Context, db *primary.DB, s *status) (slot.State, error) {
	state, err := slot.Read(ctx, db)
	if err != nil {
		return state, err
	}
	kind, warning := wire.PermanentSlot, cure.FaultOf(state.Uncapped(db))
	if state.Temporary || !state.Exists && state.WantTemporary {
		kind = wire.TemporarySlot
	}
	s.update(func(r *wire.WorkerReport) {
		r.RetainedWALBytes, r.BehindBytes, r.Slot, r.Warning, r.Uncapped = state.Retained, &state.Behind, kind, warning, !warning.IsZero()
	})
	return state, state.Unsafe
}
