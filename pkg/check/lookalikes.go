package check

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

// No index finds a name that looks like this one. So a check lists the spellings that it could be imitating, and
// treats each like a name: the filter rules out most, and Postgres answers for the rest. The spellings are the
// same with no filter, so the answer is too.

// suspects are spellings that wait to go to Postgres together.
type suspects struct {
	spellings   []string
	of          []int // for each, the position of its name among the results
	unfiltered  bool  // some have passed no filter
	primaryOnly bool
}

// findLookalikes changes each result that is available to a look-alike, if its name imitates a stored one.
func (q *Inquiry) findLookalikes(ctx context.Context, s *scratch, results []verdict.Result) error {
	options := lookalike.Options{Rules: lookalike.Named(q.In.Lookalikes), TellsCase: q.tables.TellsCase()}
	var waiting suspects
	for i := range results {
		if r := &results[i]; r.Available || q.Stored && r.Status == verdict.Taken {
			q.screen(ctx, s, s.speller.Spell(shown(r), options), r, &waiting)
			waiting.of = append(waiting.of, slices.Repeat([]int{i}, len(waiting.spellings)-len(waiting.of))...)
		}
		if len(waiting.spellings) >= lookalike.MaxSpellings || len(waiting.spellings) > 0 && i == len(results)-1 {
			if err := q.judge(ctx, s.patience(), options.Rules, waiting, results); err != nil {
				return err
			}
			// Each statement has its own time, so that a large batch is slow and not impossible.
			waiting, s.began = suspects{}, time.Time{}
		}
	}
	return nil
}

// shown returns a name as people would see it. An application that lower-cases names often shows them as typed.
func shown(r *verdict.Result) string {
	if typed := strings.TrimSpace(r.Name); strings.EqualFold(typed, r.Normalized) {
		return typed
	}
	return r.Normalized
}

// screen adds to waiting those of one name's spellings that the filter does not rule out.
func (q *Inquiry) screen(ctx context.Context, s *scratch, spellings []string, r *verdict.Result, waiting *suspects) {
	reading, reason := q.checker.consult(ctx, q.tables, q.Bound, func(plan *columnkey.Plan) ([]bloom.Hash, []bool) {
		s.keyer.Reset(plan, q.Scope)
		s.hashes, s.names = s.hashes[:0], s.names[:0]
		for i := range spellings {
			s.addKeys(spellings[i:i+1], q.checker.signups)
		}
		return s.hashesToTest()
	})
	filtered, before := reason == verdict.Maybe, len(waiting.spellings)
	for i, keys := range s.names {
		if !filtered || s.mayHold(keys) {
			waiting.spellings = s.speller.AppendCasings(waiting.spellings, i)
			waiting.primaryOnly = waiting.primaryOnly || keys.doubt
		}
	}
	added := len(waiting.spellings) - before
	if q.Quick && added > 0 {
		*r, waiting.spellings = verdict.Result{}, nil
		return
	}
	if filtered {
		r.StalenessMS = max(r.StalenessMS, proof.Milliseconds(reading.Age))
	} else {
		q.Unfiltered, waiting.unfiltered = q.Unfiltered+added, true
		q.checker.Rest.Asked(added)
	}
	if added > 0 {
		r.Source, r.Reason = verdict.Postgres, reason
	}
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
	// The order of the spellings chooses among several names, and not that of the rows.
	slices.SortFunc(answer.Stored, func(a, b lookup.Stored) int { return cmp.Or(a.Index-b.Index, strings.Compare(a.Name, b.Name)) })
	for _, stored := range answer.Stored {
		r := &results[waiting.of[stored.Index]]
		itself := q.Stored && (stored.Name == r.Name || stored.Name == r.Normalized)
		if r.Resembles != "" || itself || !rules.Alike(shown(r), stored.Name) {
			continue
		}
		own, err := q.isOwn(ctx, left, r.Name)
		if err != nil {
			return err
		}
		if !own {
			r.Available, r.Status, r.Resembles = false, verdict.Lookalike, stored.Name
		}
	}
	return nil
}

// isOwn reports whether the row left out already has this very name. It may keep it, whatever it resembles.
func (q *Inquiry) isOwn(ctx context.Context, left time.Duration, name string) (bool, error) {
	if q.Exclude == "" || q.Stored {
		return false, nil
	}
	question := q.about(name)
	question.Own = true
	answer, err := q.ask(ctx, left, question, false)
	return err == nil && answer.Own[0], err
}
