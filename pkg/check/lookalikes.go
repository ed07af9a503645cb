package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

// findLookalikes changes each result that is available to a look-alike, if its name imitates a stored one.
func (q *Inquiry) findLookalikes(ctx context.Context, s *scratch, results []verdict.Result) error {
	q.beginSearch(ctx, s)
	var waiting suspects
	for i := range results {
		if r := &results[i]; r.Available || q.Stored && r.Status == verdict.Taken {
			q.suspect(ctx, s, r, &waiting)
			waiting.of = append(waiting.of, slices.Repeat([]int{i}, len(waiting.spellings)-len(waiting.of))...)
		}
		if len(waiting.spellings) >= lookalike.MaxSpellings || len(waiting.spellings) > 0 && i == len(results)-1 {
			if err := q.judge(ctx, s.patience(), s.rules, waiting, results); err != nil {
				return err
			}
			// Each statement has its own time, so that a large batch is slow and not impossible.
			waiting, s.began = suspects{}, time.Time{}
		}
		if err := ctx.Err(); err != nil && i < len(results)-1 {
			return err
		}
	}
	return nil
}

// suspect adds to waiting the spellings that Postgres must be asked about for one name.
func (q *Inquiry) suspect(ctx context.Context, s *scratch, r *verdict.Result, waiting *suspects) {
	before, reason := len(waiting.spellings), verdict.Maybe
	whole := s.addListed(shown(r), q.checker.signups, waiting)
	if !whole {
		r.Available, r.Status = false, verdict.Lookalike
	}
	if s.proven {
		r.StalenessMS = max(r.StalenessMS, proof.Milliseconds(s.reading.Age))
	} else {
		reason = q.addGuessed(ctx, s, r, waiting)
	}
	switch {
	case q.Quick && (len(waiting.spellings) > before || !s.proven && s.directories == [2]*directory.Directory{}):
		*r, *waiting = verdict.Result{}, suspects{}
	// The reason changes only if the check began under a proof. A proof that has arrived since then does not
	// cover the directory that was searched, so the answer must not claim it.
	case len(waiting.spellings) > before && q.Filtered:
		r.Source, r.Reason = verdict.Postgres, reason
	}
}

// shown returns a name as people would see it. An application that lower-cases names often shows them as typed.
func shown(r *verdict.Result) string {
	if typed := strings.TrimSpace(r.Name); strings.EqualFold(typed, r.Normalized) {
		return typed
	}
	return r.Normalized
}

// judge asks Postgres for the stored names that some suspects find, and lets the rules decide on each.
func (q *Inquiry) judge(ctx context.Context, left time.Duration, rules lookalike.Rules, waiting suspects, results []verdict.Result) error {
	question := q.about(waiting.spellings...)
	question.Spelled, question.Bulk = true, waiting.unfiltered
	answer, err := q.ask(ctx, left, question, waiting.primaryOnly)
	if err != nil {
		return err
	}
	for _, i := range waiting.of {
		results[i].StalenessMS = max(results[i].StalenessMS, proof.Milliseconds(answer.Age))
	}
	if len(answer.Stored) == 0 {
		return nil
	}
	own, err := q.findOwn(ctx, left)
	if err != nil {
		return err
	}
	// The order of the spellings chooses among several names, and not that of the rows.
	rows := slices.DeleteFunc(answer.Stored, own.is)
	slices.SortFunc(rows, func(a, b lookup.Stored) int { return cmp.Or(a.Index-b.Index, strings.Compare(a.Name, b.Name)) })
	crowded, excluded := crowdedOut(waiting.crowds, rows), map[int]bool{} // the second is by result
	for _, imitates := range []func(name string, row lookup.Stored) bool{
		func(name string, row lookup.Stored) bool { return rules.Alike(name, row.Name) },
		func(name string, row lookup.Stored) bool {
			return row.Protected && lookalike.Near(name, row.Name) || crowded[row.Index]
		},
	} {
		for _, row := range rows {
			i := waiting.of[row.Index]
			r := &results[i]
			itself := q.Stored && (row.Name == r.Name || row.Name == r.Normalized)
			if r.Resembles != "" || excluded[i] || itself || !imitates(shown(r), row) {
				continue
			}
			// A user who has been let keep a name may change its case, but not so that it imitates someone new.
			kept := own.exists && (r.Name == q.Own || strings.EqualFold(shown(r), own.spelling) && imitates(own.spelling, row))
			if excluded[i], err = q.isExcluded(ctx, left, r.Name); err != nil {
				return err
			}
			if !kept && !excluded[i] {
				r.Available, r.Status, r.Resembles = false, verdict.Lookalike, row.Name
			}
		}
	}
	return nil
}

// crowdedOut returns the positions of the suspects in each crowd that has too many live spellings.
func crowdedOut(crowds []crowd, rows []lookup.Stored) map[int]bool {
	positions := map[int]bool{}
	for _, c := range crowds {
		live := map[string]bool{}
		for _, row := range rows {
			if c.from <= row.Index && row.Index < c.to {
				live[row.Name] = true
			}
		}
		for i := c.from; i < c.to; i++ {
			positions[i] = len(live) > maxOthers
		}
	}
	return positions
}

// isExcluded reports whether the row left out already has this very name. It may keep it, whatever it resembles.
func (q *Inquiry) isExcluded(ctx context.Context, left time.Duration, name string) (bool, error) {
	if q.Exclude == "" || q.Stored {
		return false, nil
	}
	question := q.about(name)
	question.Own = true
	answer, err := q.ask(ctx, left, question, false)
	return err == nil && answer.Own[0], err
}
