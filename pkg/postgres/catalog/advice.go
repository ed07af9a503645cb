package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// advise returns warnings of the ways in which t's rule may differ from what an
// insert would meet. chosen is the key that the rule was read from, if any.
func (in Reader) advise(ctx context.Context, t table.Table, l table.Layout, chosen *table.IndexKey) (found []error, err error) {
	if t.Spec.Key {
		return nil, nil // no one asks about a key in order to insert it
	}
	warn := func(detail, remedy string) { found = append(found, cure.With(errors.New(detail), "%s", remedy)) }
	if t.Spec.Match == table.Auto && t.Rule.Match == table.Exact {
		caseless := t.Column.Type == "citext"
		if !caseless && t.Rule.Comparing != "" {
			if err := in.QueryRow(ctx, "SELECT 'ADMIN' = 'admin' COLLATE "+t.Rule.Comparing).Scan(&caseless); err != nil {
				return nil, fmt.Errorf("try the collation of %s: %w", t, err)
			}
		}
		switch {
		case chosen == nil && caseless:
			warn(fmt.Sprintf("%s has no unique index, so names are compared as the column does, ignoring case", t), "add one: the insert decides a race")
		case chosen == nil:
			warn(fmt.Sprintf("%s has no unique index, so names are compared exactly", t), "say how the application compares names with --match")
		case !caseless:
			warn(fmt.Sprintf("index %s tells ADMIN from admin, but applications are often stricter than their index", chosen.Index),
				"if yours ignores case, pass --match lower, upper, lower-input or upper-input")
		}
	}
	if t.Spec.Where != "" {
		if index := l.CoversFreedRows(t); index != "" && !t.Spec.Held {
			warn(fmt.Sprintf("unique index %s covers the rows that --where leaves out, so their names are reported available but cannot be inserted", index),
				"leave out --where, or make the index partial with the same condition")
		}
		return found, nil
	}
	if chosen == nil || !chosen.Unique {
		return found, nil
	}
	if chosen.Predicate != "" {
		warn(fmt.Sprintf("index %s is partial, but every row will count as holding its name", chosen.Index),
			fmt.Sprintf("pass --where %q", chosen.Predicate))
	}
	if len(chosen.Keys) > 1 && t.Scope == nil {
		warn(fmt.Sprintf("index %s has further columns, but a name in any row will count as taken", chosen.Index),
			"narrow it with --scope-column or --where")
	}
	return found, nil
}

// Checks returns the CHECK constraints that a name must also pass: the column's, on any partition, and those of its domains.
func (in Reader) Checks(ctx context.Context, t table.Table) ([]string, error) {
	if t.Spec.Key {
		return nil, nil
	}
	rows, _ := in.Query(ctx, treeSQL+`, domains(oid) AS (
		  SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attname = $2
		  UNION SELECT typbasetype FROM domains JOIN pg_catalog.pg_type USING (oid) WHERE typbasetype <> 0)
		SELECT pg_get_constraintdef(c.oid, true) FROM tree
		JOIN pg_catalog.pg_attribute a ON a.attrelid = tree.oid AND a.attname = $2
		JOIN pg_catalog.pg_constraint c ON c.conrelid = tree.oid AND c.contype = 'c' AND c.coninhcount = 0 AND a.attnum = ANY (c.conkey)
		UNION
		SELECT pg_get_constraintdef(c.oid, true) FROM domains JOIN pg_catalog.pg_constraint c ON c.contypid = domains.oid AND c.contype = 'c'
		ORDER BY 1`, t.OID, t.Column.Name)
	checks, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("read the constraints on %s: %w", t, err)
	}
	return checks, nil
}
