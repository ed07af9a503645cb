package check

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/standby"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Elsewhere is a standby or pooler that takes look-ups off the primary.
type Elsewhere struct {
	Server  *standby.Server
	Lookups *lookup.Standby

	byURL, byPrimary atomic.Uint64 // names
}

// ask has the server elsewhere answer if it can, and otherwise the primary.
func (q *Inquiry) ask(ctx context.Context, left time.Duration, question lookup.Question, primaryOnly bool) (lookup.Answer, error) {
	e := q.checker.Elsewhere
	if e == nil {
		return q.checker.Lookups.Ask(ctx, left, question)
	}
	if !primaryOnly && q.Bound > 0 && e.Server.Problem() == nil {
		began := time.Now()
		answer, err := e.Lookups.Ask(ctx, min(left/2, standby.Timeout), question)
		if err == nil && answer.Age <= q.Bound {
			e.byURL.Add(uint64(len(question.Names)))
			return answer, nil
		}
		left -= time.Since(began)
	}
	e.byPrimary.Add(uint64(len(question.Names)))
	return q.checker.Lookups.Ask(ctx, left, question)
}

// LookupReport says which server takes the look-ups, or returns nil if there is no choice.
func (c *Checker) LookupReport() *wire.LookupReport {
	e := c.Elsewhere
	if e == nil {
		return nil
	}
	report := &wire.LookupReport{ByURL: e.byURL.Load(), ByPrimary: e.byPrimary.Load()}
	if c.Rest.Resting() {
		report.Detail.Cause = "the node is resting, so the primary answers"
	} else if problem := e.Server.Problem(); problem != nil {
		report.Unused = string(standby.ReasonFor(problem))
		report.Detail = cure.FaultOf(problem)
	} else if e.Server.LeadsToPrimary() {
		report.Detail.Cause = "it leads to the primary"
	}
	return report
}
