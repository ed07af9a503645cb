package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// freshPatience is how long a node with a fresh filter waits for its trial
// look-up. Load balancers commonly give up after a second.
const freshPatience = 500 * time.Millisecond

// trials runs the look-ups that readiness rests on, and keeps their latest outcome by namespace.
type trials struct {
	shared singleflight.Group
	latest atomic.Pointer[map[string]error]
}

// run returns the outcome of a trial, for any namespace. If that takes longer than patience and
// the last trial was refused, it returns that refusal, so that a slow server cannot hide one.
func (t *trials) run(lookups *lookup.Primary, patience time.Duration) func(namespace string) error {
	outcome := t.shared.DoChan("", func() (any, error) {
		t.latest.Store(new(lookups.Ping(0)))
		return nil, nil
	})
	var late bool
	select {
	case <-outcome:
	case <-time.After(patience):
		late = true
	}
	latest := *cmp.Or(t.latest.Load(), new(map[string]error))
	return func(namespace string) error {
		if late && !refused(latest[namespace]) {
			return context.DeadlineExceeded
		}
		return latest[namespace]
	}
}

// The reasons for not being ready.
var (
	ErrRefused    = errors.New("the look-up of names is refused by Postgres")
	ErrNoAnswerer = errors.New("neither the filter nor Postgres can answer")
)

// Fresh reports whether the filter may answer now for every namespace, or need not because the node is resting.
func (c *Checker) Fresh(ctx context.Context) bool {
	return c.Rest.Resting() || !slices.ContainsFunc(c.Namespaces.All, func(n *namespace.Namespace) bool { return !c.fresh(ctx, n.Name) })
}

func (c *Checker) fresh(ctx context.Context, namespace string) bool {
	tables := c.Watch.Deployment().Namespace(namespace)
	_, reason := c.consult(ctx, tables, c.Bound, noHashes)
	return reason == verdict.Maybe && tables.Unusable() == nil
}

// Ready says whether checks can be answered in any of some namespaces or, given none, in any at all.
// A stale filter does not make a node unready: Postgres answers for it, and all nodes go stale
// together, so none would be left.
func (c *Checker) Ready(ctx context.Context, namespaces ...string) error {
	if len(namespaces) == 0 {
		namespaces = c.Watch.Deployment().Names()
	}
	deadline, fresh := time.Now().Add(lookup.Patience), map[string]bool{}
	for _, name := range namespaces {
		if c.fresh(ctx, name) {
			fresh[name] = true
		}
	}
	patience := time.Until(deadline)
	if len(fresh) > 0 {
		patience = freshPatience
	}
	var first error
	outcome := c.trials.run(c.Lookups, patience)
	for _, name := range namespaces {
		switch err := outcome(name); {
		case refused(err):
			first = cmp.Or(first, fmt.Errorf("%w: %w", ErrRefused, err))
		case err != nil && !fresh[name]:
			first = cmp.Or(first, fmt.Errorf("%w: %w", ErrNoAnswerer, err))
		default:
			return nil
		}
	}
	return first
}

// refused reports whether the look-up will go on failing until an operator acts.
func refused(err error) bool { return pgsession.Refused(err) || errors.Is(err, primary.ErrReadOnly) }
