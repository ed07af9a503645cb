package check

import (
	"cmp"
	"context"
	"slices"

	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Some refusals rest on the type of a column: its width, or the form of its keys, scopes or ids. A resting
// process seldom reads the catalogs, so before such a refusal it reads them as a look-up would have.

// follow has the inquiry go by a description of its namespace.
func (q *Inquiry) follow(tables *table.Namespace) {
	q.tables, q.Policy = tables, q.In.Policy().Fit(tables.Width())
	if keys := tables.KeyPolicy; keys != nil {
		q.Policy = *keys
	}
}

// checkArguments refuses a scope or an id to leave out that the columns cannot hold.
func (q *Inquiry) checkArguments() error {
	if len(q.tables.Tables) == 0 {
		return nil // the namespace is broken, which is not the caller's mistake: Check will say why
	}
	return cmp.Or(q.tables.CheckScope(q.Scope), q.tables.CheckExclude(q.Exclude))
}

// reviewArguments is checkArguments under a fresh description. If there is none to be had, the refusal stands.
func (q *Inquiry) reviewArguments(ctx context.Context) error {
	if tables, err := q.checker.Watch.Freshen(ctx, q.Namespace); err == nil {
		q.follow(tables)
	}
	return q.checkArguments()
}

// reviewRefusals checks the names again if any was refused under a description that is out of date.
func (q *Inquiry) reviewRefusals(ctx context.Context, s *scratch, names []string, results []verdict.Result) error {
	byColumn := func(r verdict.Result) bool {
		return r.Status == verdict.Invalid && q.Policy.FromColumn(policy.Rule(r.Reason))
	}
	if q.unproven || !slices.ContainsFunc(results, byColumn) || q.checker.Watch.Fresh(q.Namespace, q.tables) {
		return nil
	}
	if q.Quick {
		for i, r := range results {
			if byColumn(r) {
				results[i] = verdict.Result{}
			}
		}
		return nil
	}
	reading, cancel := context.WithTimeout(ctx, s.patience())
	defer cancel()
	tables, err := q.checker.Watch.Freshen(reading, q.Namespace)
	if err != nil || tables == q.tables {
		return err
	}
	q.follow(tables)
	if err := tables.Unusable(); err != nil {
		return err
	}
	return q.findHolders(ctx, s, names, results)
}
