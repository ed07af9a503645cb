package check

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
)

// checkOwn refuses an Own that cannot be used.
func (q Question) checkOwn(in *namespace.Namespace) error {
	switch {
	case q.Own == "":
	case q.Exclude != "":
		return errors.New("own and exclude each leave a row out: give only one")
	case in.Kind == config.Key:
		return errors.New("own was given, but these are keys, and not names")
	case !policy.Storable(q.Own):
		return errors.New("own must be UTF-8 text of at most 1,020 bytes, with no NUL")
	}
	return nil
}

// ownRow is the row that Own leaves out. No other row that is not held has its spelling.
type ownRow struct {
	exists   bool
	spelling string
}

func (o *ownRow) is(row lookup.Stored) bool { return o.exists && !row.Held && row.Name == o.spelling }

// findOwn asks Postgres, once, for the row that has the name Own byte for byte, or else for its only holder.
func (q *Inquiry) findOwn(ctx context.Context, left time.Duration) (*ownRow, error) {
	if q.own != nil {
		return q.own, nil
	}
	if q.Own == "" {
		return &ownRow{}, nil
	}
	normalized, _ := q.Policy.Apply(q.Own)
	question := q.about(q.Policy.AppendSpellings(nil, q.Own, normalized)...)
	question.Spelled = true
	answer, err := q.ask(ctx, left, question, true) // a standby may not have the caller's last rename
	if err != nil {
		return nil, err
	}
	holders := slices.DeleteFunc(answer.Stored, func(row lookup.Stored) bool { return row.Held })
	spelling := q.Own
	if len(holders) > 0 && !slices.ContainsFunc(holders, func(row lookup.Stored) bool { return row.Name != holders[0].Name }) {
		spelling = holders[0].Name
	}
	// Leaving out one of two rows with the same spelling frees nothing.
	q.own = &ownRow{spelling: spelling}
	listings := make([]int, len(question.Names))
	for _, row := range holders {
		q.own.exists = q.own.exists || row.Name == spelling
		if row.Name == spelling && !row.Repeat {
			listings[row.Index]++
		}
	}
	q.own.exists = q.own.exists && slices.Max(listings) < 2
	return q.own, nil
}

// askWithoutOwn is ask, for the holders of names other than the caller's own row.
func (q *Inquiry) askWithoutOwn(ctx context.Context, left time.Duration, question lookup.Question, primaryOnly bool) (lookup.Answer, error) {
	if q.Own == "" {
		return q.ask(ctx, left, question, primaryOnly)
	}
	began := time.Now()
	own, err := q.findOwn(ctx, left)
	if err != nil {
		return lookup.Answer{}, err
	}
	question.Spelled = true
	answer, err := q.ask(ctx, left-time.Since(began), question, primaryOnly)
	answer.Holders, answer.Own = make([]lookup.Holder, len(question.Names)), make([]bool, len(question.Names))
	for _, row := range answer.Stored {
		switch h := &answer.Holders[row.Index]; {
		case own.is(row):
			answer.Own[row.Index] = question.Names[row.Index] == q.Own
		case row.Held:
			h.Held = true
		default:
			h.Taken = true
		}
	}
	return answer, err
}
