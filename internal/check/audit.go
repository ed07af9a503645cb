package check

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// The audit asks about one name at a time, so at most 100 a second.
	auditGap   = 10 * time.Millisecond
	auditQueue = 64
	// auditPatience is how many bounds a suspect may wait for a later proof.
	auditPatience = 5
)

// answered is an answer that the audit will check again.
type answered struct {
	question lookup.Question // of one name
	scan     wire.ID
}

// sample may hand r to the audit, and never waits for it.
func (q *Inquiry) sample(r *verdict.Result, scan wire.ID) {
	if rand.Float64() >= q.checker.AuditRate {
		return
	}
	select {
	case q.checker.audits <- answered{q.about(r.Normalized), scan}:
	default:
	}
}

// Run is the audit, until ctx ends. It asks Postgres about a sample of the names
// that the filter called free. Nothing in the protocol should ever let it find one;
// it is there for what the protocol does not foresee, such as bad memory.
func (c *Checker) Run(ctx context.Context) error {
	for pace.Sleep(ctx, auditGap) {
		select {
		case <-ctx.Done():
		case answer := <-c.audits:
			c.audit(ctx, answer)
		}
	}
	return nil
}

func (c *Checker) audit(ctx context.Context, answer answered) {
	found, err := c.Lookups.Ask(ctx, lookup.Patience, answer.question)
	if err != nil {
		return
	}
	c.audited.Add(1)
	if found.Holders[0] != (lookup.Holder{}) && c.lacks(ctx, answer) {
		c.auditMisses.Add(1)
		c.Log.Error("the filter lacks a stored name, and is out of service until a rebuild", "scan", answer.scan)
		c.Filter.Condemn(answer.scan)
	}
}

// lacks tells a true miss from a name taken since. The row has been seen, so the
// same filter must hold it by the time that it has a later proof.
func (c *Checker) lacks(ctx context.Context, answer answered) bool {
	seen := time.Now()
	h, _ := namekey.Hash(answer.question.Names[0])
	maybe := make([]bool, 1)
	for waited := time.Duration(0); waited < auditPatience*c.Bound; waited = time.Since(seen) {
		reading := c.Filter.Lookup(ctx, []bloom.Hash{h}, maybe)
		if reading.Scan != answer.scan || maybe[0] {
			return false
		}
		if reading.Within(waited) {
			return true
		}
		if !pace.Sleep(ctx, c.Bound/10) {
			break
		}
	}
	return false
}
