package discover

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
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

// survey lists the tables that are not partitions, and belong neither to Postgres nor to an extension.
func survey(ctx context.Context, db *primary.DB) ([]SurveyedTable, error) {
	rows, _ := db.Control().Query(ctx, `
		SELECT c.oid, c.oid::regclass::text, c.relnamespace::regnamespace::text, n.nspname::text, c.relname::text,
		  (SELECT json_agg(json_build_object('name', attname, 'sql', quote_ident(attname), 'nullable', NOT attnotnull, 'textual', typcategory = 'S',
		     'simple', typcategory = 'S' OR typoutput = ANY ('{int2out,int4out,int8out,uuid_out}'::regproc[])) ORDER BY attnum)
		   FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type y ON y.oid = atttypid WHERE attrelid = c.oid AND attnum > 0),
		  ARRAY(SELECT quote_ident(attname) FROM pg_catalog.pg_constraint
		        JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) WHERE conrelid = c.oid AND contype = 'p' ORDER BY attnum)
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)'
		  AND c.oid NOT IN (`+catalog.ClaimedSQL+`)
		ORDER BY n.nspname <> 'public', n.nspname, c.relname`)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[SurveyedTable])
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return tables, nil
}

// Mentioned returns those of t's columns that some SQL reads.
func (t SurveyedTable) Mentioned(sql string) []SurveyedColumn {
	sql = regexp.MustCompile(`'[^']*'|::\w+`).ReplaceAllString(sql, "")
	return slices.DeleteFunc(slices.Clone(t.Columns), func(c SurveyedColumn) bool { return !table.Mentions(sql, c.SQL) })
}

// unstreamable returns why a column could not be published and streamed, or nil. It needs no grant on the table.
func unstreamable(ctx context.Context, db *primary.DB, surveyed SurveyedTable, c SurveyedColumn) (problem, err error) {
	t := table.Table{
		Schema: surveyed.SchemaName, Name: surveyed.Name, OID: surveyed.OID, Column: table.Column{Name: c.Name}, Rule: table.Rule{Deterministic: true},
	}
	if problem, err = catalog.Now(db).Unstreamable(ctx, t); problem != nil || err != nil {
		return problem, err
	}
	return slot.WouldHarm(ctx, catalog.Now(db), []table.Table{t})
}
