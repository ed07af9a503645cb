package worker

import (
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
	// While Postgres is away, package source spaces out the attempts to connect. Waiting here too would delay recovery.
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

	away      bool   // the last try did not reach Postgres
	droppedOn string // the server's run in which dropBacklog last acted
	heldBy    uint32 // the Postgres process that held the slot at the last look
	walsender uint32 // the last session's, which holds the slot for a moment after it
	// patience is how long the walsender may be silent. It doubles when it runs
	// out, or a transaction that is slow to decode would be restarted for ever.
	patience time.Duration
}

func newSlotLoop(c *Config, s *status) *slotLoop {
	return &slotLoop{Config: c, status: s, planner: planner{epoch: time.Now()}, tokens: newTokenBox(), escape: newEscape(), patience: firstPatience}
}

func (h *slotLoop) run(ctx context.Context) {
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
		// A source that keeps changing gets no such favour.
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
		case spare && h.Bus.Err() != nil:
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
	switch {
	case err != nil:
		return err
	case state.Holder != 0:
		if state.Holder != h.walsender {
			h.stopSnapshotter()
		}
		return errSlotHeld
	case state.Lost:
		h.Log.Warn("Postgres has invalidated the slot, so it is being replaced")
		err, state.Exists = slot.Drop(ctx, h.DB), false
	case h.escape.due(state):
		err, state.Exists = h.giveUp(ctx), false
	}
	if err != nil {
		return err
	}
	if err := h.escape.resting(time.Now()); err != nil && !state.Exists {
		return err
	}
	// NATS first: a worker that cannot publish would keep the slot from one that
	// can, and Postgres from shutting down.
	if err := h.Bus.Prepare(ctx); err != nil {
		return err
	}
	s := newSession(h.Config, h.status, h.tokens, h.patience)
	if s.identity, err = catalog.Now(h.DB).Identify(ctx, &h.Watch.Deployment().Set); err != nil {
		return err
	}
	if state.Exists, err = h.dropBacklog(ctx, s, state); err != nil {
		return err
	}
	if err = s.open(ctx, state); err == nil {
		err = h.serve(ctx, s)
	}
	s.close()
	h.walsender, h.patience = s.pid, s.patience
	h.escape.sessionEnded(err, max(uint64(state.Confirmed), s.head.published()))
	if code := primary.Code(err); code == objectInUse || code == duplicateObject {
		return errSlotHeld
	}
	return err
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
		held := h.Bus.SlotHeld(asking)
		cancel()
		if !held {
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
	if err := h.Bus.OnRebuild(ctx, func(r wire.RebuildRequest) wire.RebuildTicket { return k.request(ctx, r) }); err != nil {
		return err
	}
	if err := h.Bus.HoldSlot(ctx); err != nil {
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
	// The slot goes even if NATS is down, since it is what keeps WAL.
	notCleared := h.Bus.Clear(ctx)
	if err := slot.Drop(ctx, h.DB); err != nil {
		return err
	}
	h.escape.taken(time.Now())
	h.status.update(func(r *wire.WorkerReport) { r.Restarts++ })
	return notCleared
}

// readSlot reads the slot's state, and reports on it.
func readSlot(ctx context.Context, db *primary.DB, s *status) (slot.State, error) {
	state, err := slot.Read(ctx, db)
	if err != nil {
		return state, err
	}
	s.update(func(r *wire.WorkerReport) {
		r.RetainedWALBytes, r.BehindBytes, r.Warning, r.Uncapped = state.Retained, &state.Behind, state.Warning, state.Uncapped
	})
	return state, state.Unsafe
}
