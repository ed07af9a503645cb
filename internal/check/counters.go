package check

import (
	"slices"
	"sync/atomic"

	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/wire"
)

// counters are a checker's answers since it started.
type counters struct {
	reasons                    []verdict.Reason
	byReason                   []atomic.Uint64
	falsePositives, unanswered atomic.Uint64
	audited, auditMisses       atomic.Uint64
}

func newCounters() counters {
	return counters{reasons: verdict.Reasons(), byReason: make([]atomic.Uint64, len(verdict.Reasons()))}
}

func (c *counters) add(reason verdict.Reason, n uint64) {
	if n > 0 {
		c.byReason[slices.Index(c.reasons, reason)].Add(n)
	}
}

// Counts returns the checker's answers since it started.
func (c *Checker) Counts() wire.Checks {
	checks := wire.Checks{
		ByReason:       map[string]uint64{},
		FalsePositives: c.counts.falsePositives.Load(), Unanswered: c.counts.unanswered.Load(),
		Audited: c.counts.audited.Load(), AuditMisses: c.counts.auditMisses.Load(),
		Statements: c.Lookups.Statements(),
	}
	for i, reason := range c.counts.reasons {
		checks.ByReason[string(reason)] = c.counts.byReason[i].Load()
	}
	return checks
}
