package worker

import (
	"errors"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// stuckSessions is how many in a row must be stuck before the slot is given up.
	stuckSessions = 2
	// curedAfter is how long a new slot must last, for the next to need no rest.
	curedAfter = time.Minute
)

// stuckError is a failure that lies in what the slot holds, and not in a link or a
// server. The next session would replay the same WAL, and meet it again.
type stuckError struct{ error }

func (e stuckError) Unwrap() error { return e.error }

// escape decides when to give up the slot's position. Each time costs a scan, so
// a run of them backs off. The rest is spent with no slot, which keeps no WAL.
type escape struct {
	stuck    int
	position uint64 // that no session has got past
	cause    error
	gone     bool // the slot was temporary, and went with the session

	rests     wait.Backoff
	restUntil time.Time
}

func newEscape() escape {
	return escape{rests: wait.Backoff{First: 2 * time.Second, Most: 5 * time.Minute}}
}

// sessionEnded counts this worker's own sessions, whatever a spare has tried in between. Two that take turns at one stuck slot must still give it up.
func (e *escape) sessionEnded(err error, position uint64, temporary bool) (stuck bool) {
	_, stuck = errors.AsType[stuckError](err)
	if !stuck || position > e.position {
		e.stuck = 0
	}
	if stuck {
		e.stuck, e.position, e.cause, e.gone = e.stuck+1, position, err, temporary
	}
	return stuck
}

// due reports whether to give up. Another worker may have got further meanwhile.
func (e *escape) due(state slot.State) bool {
	if e.gone {
		return e.stuck > 0 && !state.Exists && !state.Parked
	}
	return e.stuck >= stuckSessions && state.Exists && uint64(state.Confirmed) <= e.position
}

// taken records that the slot has been given up.
func (e *escape) taken(now time.Time) {
	rest := e.rests.Next()
	if now.Sub(e.restUntil) > curedAfter {
		e.rests.Reset()
		rest = 0
	}
	e.stuck, e.restUntil = 0, now.Add(rest)
}

// resting returns why there must be no new slot yet, or nil.
func (e *escape) resting(now time.Time) error {
	if !now.Before(e.restUntil) {
		return nil
	}
	return cure.Because(errors.New(cure.Line(e.cause)), "the slot keeps getting stuck",
		"mend that; a new slot is made in %s", e.restUntil.Sub(now).Round(time.Second))
}
