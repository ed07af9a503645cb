package check

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vacancy/vacancy/internal/remember"
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/verdict"
)

// confirm fills in the results at the positions asked, from Postgres.
func (q *Inquiry) confirm(ctx context.Context, left time.Duration, results []verdict.Result, asked []int, primaryOnly bool) error {
	ask := make([]string, 0, len(asked))
	for _, i := range asked {
		ask = appendSpellings(ask, &results[i])
	}
	var era remember.Era
	if q.remembers() {
		era = q.checker.Cache.guard.Era()
	}
	answer, err := q.ask(ctx, left, q.about(ask...), primaryOnly)
	if err != nil {
		return err
	}
	for _, i := range asked {
		r := &results[i]
		r.StalenessMS = proof.Reading{Age: answer.Age}.Milliseconds()
		var room [3]string
		holders := answer.Holders[:len(appendSpellings(room[:0], r))]
		answer.Holders = answer.Holders[len(holders):]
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
			if r.Reason == verdict.Maybe && q.Exclude == "" {
				q.checker.counts[q.In.Index].falsePositives.Add(1)
			}
		}
	}
	return nil
}

// appendSpellings appends the spellings under which a row may hold r's name.
// Trimming and normalising add to the one typed, and never replace it: the column
// holds whatever the application put there.
func appendSpellings(spellings []string, r *verdict.Result) []string {
	spellings = append(spellings, r.Normalized)
	trimmed := strings.TrimSpace(r.Name)
	if trimmed != r.Normalized {
		spellings = append(spellings, trimmed)
	}
	if r.Name != trimmed && r.Name != r.Normalized {
		spellings = append(spellings, r.Name)
	}
	return spellings
}
