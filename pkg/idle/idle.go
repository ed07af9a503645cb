// Package idle decides when a process rests. Proofs cost Postgres the same at any traffic, so
// below some rate it is cheaper to let Postgres answer, and to slow every periodic statement.
package idle

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/wait"
)

// Every is the time between a resting process's periodic statements.
const Every = 30 * time.Second

// Switch is one process's state. A nil Switch never rests.
type Switch struct {
	below int
	asked atomic.Uint64
	// resting stays set while the process wakes, until its filter may answer.
	resting atomic.Bool
	// woken is nil unless periodic work is slowed. It is closed when that ends.
	woken atomic.Pointer[chan struct{}]
}

// New returns a Switch that rests below so many names a second, or nil for 0.
func New(below int) *Switch {
	if below == 0 {
		return nil
	}
	return &Switch{below: below}
}

// Asked counts names that have been asked about.
func (s *Switch) Asked(names int) {
	if s != nil {
		s.asked.Add(uint64(names))
	}
}

// Resting reports whether checks must go to Postgres.
func (s *Switch) Resting() bool { return s != nil && s.resting.Load() }

// Slow reports whether periodic work is slowed. That ends a moment before Resting does.
func (s *Switch) Slow() bool { return s != nil && s.woken.Load() != nil }

// Period returns how often to do what is otherwise done every so often.
func (s *Switch) Period(awake time.Duration) time.Duration {
	if s.Slow() {
		return max(awake, Every)
	}
	return awake
}

// Wait is bell.Wait for the Period of awake, which waking cuts short. bell may be nil.
func (s *Switch) Wait(ctx context.Context, bell wait.Bell, awake time.Duration) bool {
	var woken *chan struct{}
	if s != nil {
		woken = s.woken.Load()
	}
	if woken == nil {
		return bell.Wait(ctx, awake)
	}
	select {
	case <-ctx.Done():
	case <-bell:
	case <-*woken:
	case <-time.After(max(awake, Every)):
	}
	return ctx.Err() == nil
}

// Run follows the traffic until ctx ends. On waking, it calls prepare until that succeeds, and only then ends Resting.
func (s *Switch) Run(ctx context.Context, prepare func(context.Context) error) error {
	traffic := meter{below: s.below}
	for wait.Sleep(ctx, tick) {
		quiet := traffic.quiet(s.asked.Swap(0))
		switch {
		case quiet && !s.Slow():
			s.resting.Store(true)
			s.woken.Store(new(make(chan struct{})))
		case !quiet && s.Resting():
			if woken := s.woken.Swap(nil); woken != nil {
				close(*woken)
			}
			s.resting.Store(prepare(ctx) != nil)
		}
	}
	return nil
}
