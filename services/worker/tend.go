package worker

import (
	"context"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// tendEvery is how often the last reading of the publication is looked at, which costs no statement.
	tendEvery = 100 * time.Millisecond
	// handOverFor is how long a worker that is stopping waits for a spare to take the slot, and leaveFor bounds all that it does.
	handOverFor, leaveFor = 2 * time.Second, 5 * time.Second
)

// tend stops publishing updates while they would fail the application's, and publishes them again afterwards.
// Either gives every column another source id, or none, which ends the session.
func (s *session) tend(ctx context.Context) error {
	retry := wait.Backoff{First: time.Second, Most: slowestRetry}
	for pause := time.Duration(0); wait.Sleep(ctx, pause); {
		pause = tendEvery
		if !s.Watch.Publication().NeedsTending() {
			continue
		}
		pause = retry.Next()
		p, err := slot.Tend(ctx, s.DB, s.Watch.Deployment().Tables, s.pid, true)
		if err != nil {
			s.Log.Warn("could not alter the publication", "error", cure.Line(err))
			continue
		}
		if paused := p.Paused(); paused != nil && p.Owned {
			s.Log.Warn(paused.Error(), "cure", cure.Of(paused))
		}
		if _, err := s.identify(ctx, 0); err != nil {
			return err
		}
	}
	return nil
}

// leave is a worker's last act. It leaves a temporary slot's position to a spare. If there is none, the next start must scan anyway,
// so it stops publishing updates: then a key that is dropped meanwhile does no harm.
func (h *slotLoop) leave(ctx context.Context) {
	defer h.parking.release()
	ctx, cancel := context.WithTimeout(ctx, leaveFor)
	defer cancel()
	state, err := h.awaitSuccessor(ctx)
	switch {
	case err != nil:
		h.Log.Debug("could not see what is left in Postgres", "error", err)
	case state.Holder != 0, state.Parked && h.parking.hold == nil: // another worker goes on
	case state.Exists:
		h.Log.Warn("the slot stays, and keeps WAL until a worker is back", "slot", h.DB.Name(), "limited", state.Capped,
			"cure", "if you are done with Vacancy, run `vacancy detach`")
	case state.Published && state.WantTemporary:
		p, err := h.stopUpdates(ctx)
		if nameTaken(err) {
			return
		}
		if err != nil || p.Updates {
			h.Log.Warn("the publication stays, and still publishes updates, so keep its tables' primary keys", "publication", h.DB.Name(),
				"cure", "if you are done with Vacancy, run `vacancy detach`")
			return
		}
		h.Log.Info("no slot is left, and the publication is harmless until a worker is back; `vacancy detach` removes it", "publication", p.Name)
	}
}

// awaitSuccessor reads the slot once this worker's walsender has let go of it, and a spare has had time to take it.
func (h *slotLoop) awaitSuccessor(ctx context.Context) (slot.State, error) {
	spare := slices.ContainsFunc(h.Roster.Workers(), func(w wire.WorkerReport) bool { return w.ID != h.ID })
	for began := time.Now(); ; wait.Sleep(ctx, 2*hurryEvery) {
		state, err := slot.Read(ctx, h.DB)
		lingers := state.Holder != 0 && state.Holder == h.walsender
		awaited := spare && h.parking.hold != nil && state.Confirmed == 0
		if err != nil || !lingers && !awaited || time.Since(began) > handOverFor {
			return state, err
		}
	}
}

func (h *slotLoop) stopUpdates(ctx context.Context) (slot.Publication, error) {
	h.parking.release()
	name, err := slot.Claim(ctx, h.DB)
	if err != nil {
		return slot.Publication{}, err
	}
	defer name.Release()
	return slot.Tend(ctx, h.DB, nil, name.Holder, false)
}
