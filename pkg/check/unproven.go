package check

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// MostStale is the greatest StaleIfError.
const MostStale = 24 * time.Hour

// answerUnproven answers from a filter whose proof is too old, if the caller has asked for that, and Postgres has failed by not
// answering. Every other rule stands. Unless that answers for all of the names, it returns the failure.
func (q *Inquiry) answerUnproven(ctx context.Context, s *scratch, names []string, results []verdict.Result, failure error) error {
	if q.StaleIfError == 0 || q.Bound == 0 || refused(failure) || ctx.Err() != nil {
		return failure
	}
	lenient := *q
	lenient.Bound, lenient.Quick, lenient.unproven = q.StaleIfError, true, true
	if err := lenient.answer(ctx, s, names, results); err != nil || !q.checker.signups.knownSince(s.reading.Age) {
		return failure
	}
	for i, r := range results {
		if r.Status == "" {
			return failure
		}
		if r.Source == verdict.Filter {
			results[i].Reason = verdict.Unproven
		}
	}
	return nil
}
