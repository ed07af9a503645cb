package worker

import (
	"testing"

	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

func TestAPositionWaitsForTheTransactionsThatWereOpenAtIt(t *testing.T) {
	var g gate
	for i, step := range []struct {
		position     uint64
		synchronous  bool
		oldest, next uint64
		want         uint64
	}{
		{100, true, 5, 7, 0}, // even the slot's own position waits
		{200, true, 6, 9, 0},
		{300, true, 7, 9, 100},
		{400, true, 8, 12, 100},
		{500, true, 9, 12, 300},
		{600, false, 9, 12, 600}, // with no standby, no commit waits
		{700, true, 9, 13, 600},
		{700, true, 13, 13, 700},
		{800, true, 14, 14, 800},
	} {
		g.observe(step.position, slot.State{Synchronous: step.synchronous, OldestXID: step.oldest, NextXID: step.next})
		if g.passed != step.want {
			t.Fatalf("step %d passes %d, want %d", i, g.passed, step.want)
		}
	}
}
