package staleness

import (
	"context"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/wait"
)

// restBelow is far above the names a second of a lull, with a test's own polling, and far below the usual traffic's.
const restBelow = "200"

// restartWhileResting needs a stage that rests. The writers go on throughout.
func restartWhileResting() fault {
	return fault{name: "Postgres restarted while a node rests", tier: heavy, costs: noScan, inject: func(s *stage) func() {
		s.traffic.Lull.Store(true)
		s.rester.Await("never.stored", verdict.Available, verdict.Resting)
		s.awaitWrites()
		start := s.db().Halt(syscall.SIGINT)
		return func() {
			start()
			s.nodes[1].CatchUp()
			s.awaitWrites()
			s.rester.Await("never.stored", verdict.Available, verdict.Resting)
			s.traffic.Lull.Store(false)
			s.traffic.SweepLulled()
		}
	}}
}

// lullNowAndThen lets the third node fall asleep, and wakes it, whatever fault is under way.
func (s *stage) lullNowAndThen(random *rand.Rand) (stop func()) {
	between := func(least, most int) time.Duration { return time.Duration(least+random.IntN(most-least)) * time.Second }
	ctx, cancel := context.WithCancel(s.t.Context())
	var lulls sync.WaitGroup
	lulls.Go(func() {
		for wait.Sleep(ctx, between(5, 20)) {
			s.traffic.Lull.Store(true)
			wait.Sleep(ctx, between(12, 45))
			s.traffic.Lull.Store(false)
		}
	})
	return func() { cancel(); lulls.Wait() }
}
