package check

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vacancy/vacancy/internal/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/verdict"
)

// freshPatience is how long a node with a fresh filter waits for its trial
// look-up. Load balancers commonly give up after a second.
const freshPatience = 500 * time.Millisecond

// trials runs the look-up that readiness rests on, and keeps its latest outcome.
type trials struct {
	shared singleflight.Group
	latest atomic.Pointer[error]
}

// run returns the outcome of a trial. If that takes longer than patience and the last
// trial was refused, it returns that refusal, so that a slow server cannot hide one.
func (t *trials) run(lookups *lookup.Coalescer, patience time.Duration) error {
	outcome := t.shared.DoChan("", func() (any, error) {
		err := lookups.Ping()
		if errors.Is(err, lookup.ErrPartly) {
			err = nil // status tells of it, and the other namespaces keep their traffic
		}
		t.latest.Store(&err)
		return nil, err
	})
	select {
	case result := <-outcome:
		return result.Err
	case <-time.After(patience):
	}
	if latest := t.latest.Load(); latest != nil && refused(*latest) {
		return *latest
	}
	return context.DeadlineExceeded
}

// The reasons for not being ready.
var (
	ErrRefused    = errors.New("the look-up of names is refused by Postgres")
	ErrNoAnswerer = errors.New("neither the filter nor Postgres can answer")
)

// Fresh reports whether the filter may answer now.
func (c *Checker) Fresh(ctx context.Context) bool {
	_, reason := c.consult(ctx, nil, nil, c.Bound)
	return reason == verdict.Maybe
}

// Ready says whether checks can be answered. A stale filter does not make a node unready:
// Postgres answers for it, and all nodes go stale together, so none would be left.
func (c *Checker) Ready(ctx context.Context) error {
	deadline := time.Now().Add(lookup.Patience)
	fresh, patience := c.Fresh(ctx), time.Until(deadline)
	if fresh {
		patience = freshPatience
	}
	switch err := c.trials.run(c.Lookups, patience); {
	case refused(err):
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case err != nil && !fresh:
		return fmt.Errorf("%w: %w", ErrNoAnswerer, err)
	}
	return nil
}

// refused reports whether the look-up will go on failing until an operator acts.
func refused(err error) bool { return pgsession.Refused(err) || errors.Is(err, source.ErrReadOnly) }
