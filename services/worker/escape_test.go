package worker

import (
	"errors"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

func TestOnlyASlotThatStaysStuckIsGivenUp(t *testing.T) {
	e, stuck, state := newEscape(), stuckError{errors.New("too large")}, slot.State{Exists: true, Confirmed: 90}
	for i, step := range []struct {
		err error
		due bool
	}{{stuck, false}, {errors.New("link lost"), false}, {stuck, false}, {stuck, true}} {
		if e.sessionEnded(step.err, 100, false); e.due(state) != step.due {
			t.Fatalf("after session %d, due is %t", i, !step.due)
		}
	}
	if state.Confirmed = 101; e.due(state) {
		t.Error("gives up a slot that another worker has moved on")
	}
	if e.sessionEnded(stuck, 200, false); e.due(state) {
		t.Error("gives up at the first failure in a new place")
	}
}

func TestGivingUpAgainAndAgainBacksOff(t *testing.T) {
	e, now := newEscape(), time.Now()
	e.cause = errors.New("full")
	var rests []time.Duration
	for range 12 {
		e.taken(now)
		if rests = append(rests, e.restUntil.Sub(now)); (e.resting(now) == nil) != (len(rests) == 1) {
			t.Fatalf("rests are %v", rests)
		}
		now = e.restUntil
	}
	if last := rests[len(rests)-1]; last < 2*time.Minute || last > 5*time.Minute {
		t.Errorf("rests are %v", rests)
	}
	now = now.Add(2 * curedAfter)
	if e.taken(now); e.resting(now) != nil {
		t.Error("rests although the last slot had lasted")
	}
}
