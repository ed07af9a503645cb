package wait

import (
	"math/rand/v2"
	"time"
)

// Backoff gives waits that double from First to Most. It is for one goroutine.
type Backoff struct {
	First, Most time.Duration

	limit time.Duration
}

// Next returns how long to wait after a failure: between half and all of the
// present limit, so that a fleet does not try in step.
func (b *Backoff) Next() time.Duration {
	b.limit = min(max(b.First, 2*b.limit), b.Most)
	return b.limit - rand.N(b.limit/2+1)
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.limit = 0 }
