package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// advise returns warnings of the ways in which t's rule may differ from what an
// insert would meet. chosen is the key that the rule was read from, if any.
func (in snapshot) advise(ctx context.Context, t Table, l layout, chosen *indexKey) (found []Finding, err error) {
	if t.spec.Key {
		return nil, nil // no one asks about a key in order to insert it
	}
	warn := func(detail, cure string) { found = append(found, Finding{"match rule", Warning, detail, cure}) }
	if t.spec.Match == Auto && t.Rule.Match == Exact {
		caseless := t.Column.Type == "citext"
		if !caseless && t.Rule.comparing != "" {
			if err := in.QueryRow(ctx, "SELECT 'ADMIN' = 'admin' COLLATE "+t.Rule.comparing).Scan(&caseless); err != nil {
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
	if t.spec.Where != "" {
		if index := l.coversFreedRows(t); index != "" && !t.spec.Held {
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

// coversFreedRows returns a unique index on the name that neither a condition nor
// a further key keeps to the rows that --where keeps, or "".
func (l layout) coversFreedRows(t Table) string {
	rules := newRuleReader(t.Column)
	for _, k := range l.keys {
		_, _, involved := rules.read(k)
		narrowed := func(sql string) bool { return l.narrowedByWhere(t, sql) }
		if involved && k.Unique && !narrowed(k.Predicate) && !slices.ContainsFunc(k.Keys, narrowed) {
			return k.Index
		}
	}
	return ""
}

// diagnoseChecks shows the CHECK constraints that a name must also pass: the
// column's, on any partition, and those of its domains.
func (db *DB) diagnoseChecks(ctx context.Context, t Table) (Findings, error) {
	if t.spec.Key {
		return nil, nil
	}
	rows, _ := db.control.Query(ctx, treeSQL+`, domains(oid) AS (
		  SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attname = $2
		  UNION SELECT typbasetype FROM domains JOIN pg_catalog.pg_type USING (oid) WHERE typbasetype <> 0)
		SELECT pg_get_constraintdef(c.oid, true) FROM tree
		JOIN pg_catalog.pg_attribute a ON a.attrelid = tree.oid AND a.attname = $2
		JOIN pg_catalog.pg_constraint c ON c.conrelid = tree.oid AND c.contype = 'c' AND c.coninhcount = 0 AND a.attnum = ANY (c.conkey)
		UNION
		SELECT pg_get_constraintdef(c.oid, true) FROM domains JOIN pg_catalog.pg_constraint c ON c.contypid = domains.oid AND c.contype = 'c'
		ORDER BY 1`, t.oid, t.Column.Name)
	checks, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("read the constraints on %s: %w", t, err)
	}
	var fs Findings
	for _, check := range checks {
		fs = append(fs, Finding{"constraint", Warning, fmt.Sprintf("%s has %s, so a name reported available may still be refused", t, check),
			"only --name-pattern applies such a rule: give `vacancy serve` one that says the same"})
	}
	return fs, nil
}
