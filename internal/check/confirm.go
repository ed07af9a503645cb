package check

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/verdict"
)

// confirm fills in the results that await Postgres.
func (q *Inquiry) confirm(ctx context.Context, left time.Duration, results []verdict.Result) error {
	var ask []string
	for i := range results {
		if results[i].Source == verdict.Postgres {
			ask = appendSpellings(ask, &results[i])
		}
	}
	taken, err := q.checker.Lookups.TakenWithin(ctx, left, ask, q.Scope)
	if err != nil {
		return err
	}
	for i := range results {
		r := &results[i]
		if r.Source != verdict.Postgres {
			continue
		}
		var room [3]string
		spellings := len(appendSpellings(room[:0], r))
		if r.Status = verdict.Taken; !slices.Contains(taken[:spellings], true) {
			r.Available, r.Status = true, verdict.Available
			if r.Reason == verdict.Maybe {
				q.checker.counts.falsePositives.Add(1)
			}
		}
		taken = taken[spellings:]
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
