package discover

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// surveyed is a table of the application's.
type surveyed struct {
	OID          uint32
	Schema, Name string
	SQL          string  // with its schema, so that any role finds it
	Owner        string  // quoted
	Rows         float64 // by the planner's estimate
	RowSecurity  bool
	Refers       []string // the names of the other tables that its foreign keys lead to
	Columns      []column

	named *column // the one that --column names, if it has that
}

// column is one of its columns.
type column struct {
	Name, SQL string
	// Simple is set for the types that a scope may have, and Binary for bytea.
	Textual, Simple, Binary, Nullable bool
	// Unique is set if some unique index reads it, and Alone if that has no other key.
	Indexed, Unique, Alone bool
	// Refers is set if it is a part of a foreign key.
	Refers    bool
	Generated bool
}

// surveySQL reads each catalog once, so that it takes seconds for tens of thousands of tables.
const surveySQL = `
	WITH indexed AS MATERIALIZED (
	  SELECT indrelid, attnum, bool_or(indisunique OR indisexclusion) AS is_unique, bool_or(indisunique AND indnkeyatts = 1) AS alone
	  FROM (SELECT i.*, k AS attnum FROM pg_catalog.pg_index i, unnest(indkey[0:indnkeyatts - 1]) k
	        UNION ALL -- an index depends on the columns that its expressions read
	        SELECT i.*, refobjsubid FROM pg_catalog.pg_index i JOIN pg_catalog.pg_depend ON objid = indexrelid AND refobjid = indrelid
	        WHERE classid = 'pg_catalog.pg_class'::regclass AND indexprs IS NOT NULL) keys
	  WHERE indisready GROUP BY 1, 2
	), refers AS MATERIALIZED (
	  SELECT conrelid, array_agg(DISTINCT relname::text) FILTER (WHERE conrelid <> confrelid) AS tables, array_agg(attnum) AS attnums
	  FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_class c ON c.oid = confrelid, unnest(conkey) attnum WHERE contype = 'f' GROUP BY 1)
	SELECT c.oid, nspname::text, relname::text, format('%I.%I', nspname, relname), relowner::regrole::text, reltuples::float8, relrowsecurity, tables,
	  json_agg(json_build_object('name', attname, 'sql', quote_ident(attname), 'nullable', NOT attnotnull, 'generated', attgenerated <> '',
	    'textual', typcategory = 'S', 'binary', typoutput = 'byteaout'::regproc,
	    'simple', typcategory = 'S' OR typoutput = ANY ('{int2out,int4out,int8out,uuid_out}'::regproc[]),
	    'indexed', is_unique IS NOT NULL, 'unique', is_unique, 'alone', alone, 'refers', a.attnum = ANY (attnums)) ORDER BY a.attnum)
	FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	JOIN pg_catalog.pg_attribute a ON attrelid = c.oid AND a.attnum > 0 JOIN pg_catalog.pg_type y ON y.oid = atttypid
	LEFT JOIN indexed ON indrelid = c.oid AND indexed.attnum = a.attnum LEFT JOIN refers ON conrelid = c.oid
	WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)' AND c.oid NOT IN (` + catalog.ClaimedSQL + `)
	GROUP BY 1, 2, 3, 4, 5, 6, 7, 8 ORDER BY nspname::text <> 'public', 2, 3`

// survey lists the tables that are not partitions, and belong neither to Postgres nor to an extension.
func survey(ctx context.Context, db *primary.DB) (tables []*surveyed, _ error) {
	err := pgx.BeginFunc(ctx, db.Control(), func(tx pgx.Tx) error {
		// Just after a migration, the catalogs' statistics would have Postgres choose loops.
		_, err := tx.Exec(ctx, "SET LOCAL enable_nestloop = off; SET LOCAL jit = off; SET LOCAL statement_timeout = '2min'")
		if err == nil {
			rows, _ := tx.Query(ctx, surveySQL)
			tables, err = pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[surveyed])
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return tables, nil
}

var notAColumn = regexp.MustCompile(`'[^']*'|::\w+`)

// mentioned returns those of t's columns that some SQL reads, as SQL names them.
func (t *surveyed) mentioned(sql string) (names []string) {
	sql = notAColumn.ReplaceAllString(sql, "")
	for _, c := range t.Columns {
		if table.Mentions(sql, c.SQL) {
			names = append(names, c.SQL)
		}
	}
	return names
}

// has reports whether the words of some column's name match.
func (t *surveyed) has(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(t.Columns, func(c column) bool { return pattern.MatchString(words(c.Name)) })
}
