package check

import (
	"context"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
)

// confirm fills in the results at the positions asked, from Postgres, giving reason as theirs. Those that
// the policy has refused stay so, unless the row left out, and nothing else, holds that very name.
func (q *Inquiry) confirm(ctx context.Context, left time.Duration, results []verdict.Result, asked []int,
	reason verdict.Reason, primaryOnly bool,
) error {
	question, counts := q.about(make([]string, 0, len(asked))...), make([]int, len(asked))
	for n, i := range asked {
		before := len(question.Names)
		question.Names = q.Policy.AppendSpellings(question.Names, results[i].Name, results[i].Normalized)
		counts[n] = len(question.Names) - before
		question.Own = question.Own || results[i].Source == verdict.Policy
	}
	var era remember.Era
	if q.remembers() {
		era = q.checker.Cache.guard.Era()
	}
	answer, err := q.askWithoutOwn(ctx, left, question, primaryOnly)
	if err != nil {
		return err
	}
	next := 0
	for n, i := range asked {
		r, typed := &results[i], next
		next += counts[n]
		holders := answer.Holders[typed:next]
		if r.Source == verdict.Policy {
			if !answer.Own[typed] || slices.ContainsFunc(holders, holds) {
				continue
			}
			r.Normalized, r.Detail = r.Name, ""
		}
		r.Source, r.Reason, r.StalenessMS = verdict.Postgres, reason, proof.Milliseconds(answer.Age)
		switch {
		case slices.ContainsFunc(holders, func(h lookup.Holder) bool { return h.Taken }):
			r.Status = verdict.Taken
			if at := slices.IndexFunc(holders, func(h lookup.Holder) bool { return h.Xmin != 0 }); at >= 0 && era.Number != 0 {
				q.checker.Cache.put(q.key(r.Name), era.Entry(answer.CacheID, holders[at].Xmin, holders[at].Bucket))
			}
		case slices.ContainsFunc(holders, func(h lookup.Holder) bool { return h.Held }):
			r.Status = verdict.Held
		default:
			r.Available, r.Status = true, verdict.Available
			if r.Reason == verdict.Maybe && q.Exclude == "" && q.Own == "" {
				q.checker.counts[q.In.Index].falsePositives.Add(1)
			}
		}
	}
	return nil
}

func holds(h lookup.Holder) bool { return h != lookup.Holder{} }
