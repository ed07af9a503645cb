package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
)

// SurveyedTable is a table of the application's, as `vacancy init` sees it.
type SurveyedTable struct {
	OID              uint32
	SQL              string // its name, with its schema unless search_path finds it
	Schema           string // quoted
	SchemaName, Name string
	Columns          []SurveyedColumn
	Key              []string // the columns of its primary key, as SQL names them
}

// SurveyedColumn is one of its columns.
type SurveyedColumn struct {
	Name, SQL string
	Textual   bool
	// Simple is set for the types that a scope or an id may have.
	Simple, Nullable bool
}

// Survey lists the tables that are not partitions, and belong neither to Postgres nor to an extension.
func (db *DB) Survey(ctx context.Context) ([]SurveyedTable, error) {
	rows, _ := db.control.Query(ctx, `
		SELECT c.oid, c.oid::regclass::text, c.relnamespace::regnamespace::text, n.nspname::text, c.relname::text,
		  (SELECT json_agg(json_build_object('name', attname, 'sql', quote_ident(attname), 'nullable', NOT attnotnull, 'textual', typcategory = 'S',
		     'simple', typcategory = 'S' OR typoutput = ANY ('{int2out,int4out,int8out,uuid_out}'::regproc[])) ORDER BY attnum)
		   FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type y ON y.oid = atttypid WHERE attrelid = c.oid AND attnum > 0),
		  ARRAY(SELECT quote_ident(attname) FROM pg_catalog.pg_constraint
		        JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) WHERE conrelid = c.oid AND contype = 'p' ORDER BY attnum)
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
		  AND c.oid NOT IN (`+claimedSQL+`)
		ORDER BY n.nspname <> 'public', n.nspname, c.relname`)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[SurveyedTable])
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return tables, nil
}

// UniqueIndex is one that keeps a column's values apart, by a rule that Vacancy knows.
type UniqueIndex struct {
	Name  string
	Match Match // Auto for one that cannot be asked for
	// Others holds its further keys, and Predicate its condition, if it has those.
	Others    []string
	Predicate string
}

// UniqueIndexes returns those of one of t's columns. unknown is the expression of one with another rule, if there is any.
func (db *DB) UniqueIndexes(ctx context.Context, t SurveyedTable, c SurveyedColumn) (found []UniqueIndex, unknown string, _ error) {
	l, err := snapshot{db.control, db}.readLayout(ctx, t.OID)
	rules := newRuleReader(Column{Name: c.Name, quoted: c.SQL})
	for _, k := range l.keys {
		switch r, known, involved := rules.read(k); {
		case !k.Unique || !k.Valid || !involved:
		case !known:
			unknown = k.Expression
		default:
			if r.Match == casefold {
				r.Match = Auto
			}
			found = append(found, UniqueIndex{k.Index, r.Match, slices.Delete(slices.Clone(k.Keys), k.Position, k.Position+1), k.Predicate})
		}
	}
	return found, unknown, err
}

// Mentioned returns those of t's columns that some SQL reads.
func (t SurveyedTable) Mentioned(sql string) []SurveyedColumn {
	sql = regexp.MustCompile(`'[^']*'|::\w+`).ReplaceAllString(sql, "")
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c SurveyedColumn) bool { return !mentions(sql, c.SQL) })
}

// Unstreamable returns why a column could not be published and streamed, or nil. It needs no grant on the table.
func (db *DB) Unstreamable(ctx context.Context, surveyed SurveyedTable, c SurveyedColumn) (problem, err error) {
	t := Table{Name: surveyed.Name, Column: Column{Name: c.Name}, Rule: Rule{deterministic: true}, oid: surveyed.OID, Schema: surveyed.SchemaName}
	rows, err := readIDs(ctx, db.control, []Table{t}, db.name)
	if err != nil {
		return nil, err
	}
	if p := rows[0].problem; p != "" && ofPublication[p] == "" {
		return t.explainProblem(p), nil
	}
	identity, err := db.diagnoseIdentity(ctx, t)
	if identity.Level == Failure {
		return hint.With(errors.New(identity.Detail), "%s", identity.Cure), err
	}
	return nil, err
}
