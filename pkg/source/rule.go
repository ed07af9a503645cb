package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
)

// Match says when two names are the same.
type Match string

// The rules. Auto is only ever asked for, and casefold only ever found.
const (
	Auto       Match = "auto"
	Exact      Match = "exact"
	Lower      Match = "lower"
	Upper      Match = "upper"
	LowerInput Match = "lower-input"
	casefold   Match = "casefold"
)

// Rule is a Match with the collations that make it the table's own.
type Rule struct {
	Match Match
	Index string // the index that it was read from, if any

	folding       string // collation under which case is changed
	comparing     string // collation of the index, which a query must repeat to use it
	deterministic bool
	explicit      bool // the index expression names folding itself
}

// indexKey is one key column of an index.
type indexKey struct {
	Index         string
	Unique        bool
	Expression    string
	Columns       int
	Predicate     string
	Collation     string
	Deterministic bool
}

func (db *DB) indexKeys(ctx context.Context, table uint32) ([]indexKey, error) {
	rows, _ := db.control.Query(ctx, `
		SELECT i.indexrelid::regclass::text, i.indisunique, pg_get_indexdef(i.indexrelid, k, false), i.indnkeyatts,
		       coalesce(pg_get_expr(i.indpred, i.indrelid, true), ''),
		       coalesce(co.collnamespace::regnamespace || '.' || quote_ident(co.collname), ''),
		       coalesce(co.collisdeterministic, true)
		FROM pg_catalog.pg_index i CROSS JOIN generate_series(1, i.indnkeyatts) k
		LEFT JOIN pg_catalog.pg_collation co ON co.oid = i.indcollation[k - 1]
		WHERE i.indrelid = $1 AND i.indisvalid
		ORDER BY NOT i.indisunique, i.indpred IS NOT NULL, i.indnkeyatts, i.indexrelid`, table)
	keys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[indexKey])
	if err != nil {
		return nil, fmt.Errorf("read indexes: %w", err)
	}
	return keys, nil
}

// rule reads k as a rule for c. involved says whether k depends on c at all.
func (k indexKey) rule(c Column) (r Rule, known, involved bool) {
	column := regexp.QuoteMeta(c.quoted)
	form := regexp.MustCompile(`^\(*(?:(lower|upper|casefold)\()?\(*` + column + `\)*(::text)?\)*(?: COLLATE (.+?))?\)*$`)
	parts := form.FindStringSubmatch(k.Expression)
	if parts == nil || (parts[1] == "" && parts[2] != "") {
		return r, false, regexp.MustCompile(`(^|[^\w"$])` + column + `($|[^\w"$(])`).MatchString(k.Expression)
	}
	r = Rule{Match: Exact, Index: k.Index, folding: c.collation, comparing: k.Collation, deterministic: k.Deterministic}
	if parts[1] != "" {
		r.Match = Match(parts[1])
	}
	if parts[3] != "" {
		r.folding, r.explicit = parts[3], true
	}
	return r, true, true
}

func (db *DB) chooseRule(ctx context.Context, t *Table) error {
	keys, err := db.indexKeys(ctx, t.oid)
	if err != nil {
		return err
	}
	asked := t.spec.Match
	var chosen *indexKey
	t.Rule = Rule{Match: Exact, folding: t.Column.collation, comparing: t.Column.collation, deterministic: true}
	for _, k := range keys {
		r, known, involved := k.rule(t.Column)
		var better bool
		switch {
		case asked == Auto && k.Unique && involved && !known:
			return hint.With(fmt.Errorf("unique index %s compares %s, a rule that Vacancy does not know", k.Index, k.Expression),
				"if exact, lower, upper or lower-input finds every clash that this index would, choose it with --match")
		case !known:
		case asked == Auto:
			// Of two unique indexes, the one that ignores case refuses more names.
			better = k.Unique && (chosen == nil || !r.deterministic || (t.Rule.deterministic && t.Rule.Match == Exact && r.Match != Exact))
		default:
			better = chosen == nil && (r.Match == asked || (asked == LowerInput && r.Match == Exact))
		}
		if better {
			t.Rule, chosen = r, &k
		}
	}
	if asked != Auto {
		t.Rule.Match = asked
	}
	t.warnings = t.ruleWarnings(chosen)
	return nil
}

func (t Table) ruleWarnings(index *indexKey) []Finding {
	var found []Finding
	warn := func(detail, cure string) { found = append(found, Finding{"match rule", Warning, detail, cure}) }
	if t.spec.Match == Auto {
		switch {
		case index == nil:
			warn(fmt.Sprintf("%s has no unique index, so names are compared exactly", t), "say how the application compares names with --match")
		case t.Rule.Match == Exact && t.Column.Type != "citext":
			warn(fmt.Sprintf("index %s tells ADMIN from admin, but applications are often stricter than their index", index.Index),
				"if yours ignores case, pass --match lower, upper or lower-input")
		}
	}
	if index == nil || !index.Unique || t.spec.Where != "" {
		return found
	}
	if index.Predicate != "" {
		warn(fmt.Sprintf("index %s is partial, but every row will count as holding its name", index.Index),
			fmt.Sprintf("pass --where %q", index.Predicate))
	}
	if index.Columns > 1 && t.Scope == nil {
		warn(fmt.Sprintf("index %s has further columns, but a name in any row will count as taken", index.Index),
			"narrow it with --scope-column or --where")
	}
	return found
}

// folded applies the rule's change of case to an SQL expression of type text.
func (t Table) folded(text string) string {
	switch {
	case t.Rule.Match == Exact && t.Column.Type == "citext":
		return fmt.Sprintf(`pg_catalog.lower(%s COLLATE pg_catalog."default")`, text)
	case t.Rule.Match == Exact:
		return text
	}
	function := strings.TrimSuffix(string(t.Rule.Match), "-input")
	// Without the collation, the parameter would be folded by the database's.
	return fmt.Sprintf("pg_catalog.%s(%s COLLATE %s)", function, text, t.Rule.folding)
}

// equals compares c with an SQL expression of type text by the column type's own
// operator. For citext, anything less falls back silently to text's.
func (c Column) equals(text string) string {
	typeName := quote(c.typeSchema, c.Type)
	if slices.Contains([]string{"text", "varchar"}, c.Type) {
		return fmt.Sprintf("%s = %s", c.quoted, text)
	}
	return fmt.Sprintf("%s OPERATOR(%s.=) (%s)::%s", c.quoted, quote(c.typeSchema), text, typeName)
}
