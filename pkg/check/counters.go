package check

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// counters are one namespace's answers since the checker started.
type counters struct {
	reasons                              []verdict.Reason
	byReason                             []atomic.Uint64
	falsePositives, unanswered, timedOut atomic.Uint64
}

func newCounters(namespaces int) []counters {
	all := make([]counters, namespaces)
	for i := range all {
		all[i].reasons, all[i].byReason = verdict.Reasons(), make([]atomic.Uint64, len(verdict.Reasons()))
	}
	return all
}

// count adds each run of results that share a reason at once, since most of a batch do. It returns how many had a verdict.
func (c *counters) count(results []verdict.Result) (answered int) {
	for from, to := 0, 1; from < len(results); to++ {
		reason := results[from].Reason
		if to < len(results) && results[to].Reason == reason {
			continue
		}
		if results[from].Source == verdict.Policy {
			reason = verdict.Refused
		}
		if reason != "" {
			c.byReason[slices.Index(c.reasons, reason)].Add(uint64(to - from))
			answered += to - from
		}
		from = to
	}
	return answered
}

// fail counts names that got no answer, unless their caller had left, as a form does at each key.
func (c *counters) fail(names int, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	if errors.Is(err, lookup.ErrBusy) || errors.Is(err, context.DeadlineExceeded) {
		c.timedOut.Add(uint64(names))
	}
	c.unanswered.Add(uint64(names))
}

// Counts returns the checker's answers since it started.
func (c *Checker) Counts() wire.Checks {
	total := wire.Checks{
		ByReason: map[string]uint64{}, Namespaces: map[string]wire.Checks{},
		Audited: c.audited.Load(), AuditMisses: c.auditMisses.Load(), Statements: c.Lookups.Statements(),
	}
	if c.Elsewhere != nil {
		total.Statements += c.Elsewhere.Lookups.Statements()
	}
	for _, n := range c.Namespaces.All {
		counts := &c.counts[n.Index]
		part := wire.Checks{ByReason: map[string]uint64{}}
		part.FalsePositives, part.Unanswered = counts.falsePositives.Load(), counts.unanswered.Load()
		part.TimedOut = counts.timedOut.Load()
		for i, reason := range counts.reasons {
			count := counts.byReason[i].Load()
			total.ByReason[string(reason)] += count
			if count > 0 {
				part.ByReason[string(reason)] = count
			}
		}
		total.FalsePositives += part.FalsePositives
		total.TimedOut += part.TimedOut
		total.Unanswered += part.Unanswered
		if n.Name != "" {
			total.Namespaces[n.Name] = part
		}
	}
	return total
}

// Overloaded reports whether a check failed for want of time or room, and not because Postgres is away or refuses it.
func Overloaded(err error) bool {
	const queryCanceled = "57014"
	return errors.Is(err, lookup.ErrBusy) || errors.Is(err, context.DeadlineExceeded) || primary.Locked(err) || primary.Code(err) == queryCanceled
}
