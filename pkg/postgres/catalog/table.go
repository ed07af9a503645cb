package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

func explainTableError(spec table.Spec, err error) error {
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return cure.With(fmt.Errorf("table %s %w", spec.Table, errMissing), MissingCure)
	case primary.Code(err) == primary.InsufficientPrivilege:
		return cure.With(fmt.Errorf("find table %s: %w", spec.Table, err), "GRANT USAGE ON SCHEMA to this role")
	}
	return fmt.Errorf("find table %s: %w", spec.Table, err)
}

// ClaimedSQL selects the tables that an extension has claimed.
const ClaimedSQL = `SELECT objid FROM pg_catalog.pg_depend
	WHERE classid = 'pg_catalog.pg_class'::regclass AND refclassid = 'pg_catalog.pg_extension'::regclass`

// describeTable reads what the catalogs say of a table. tryTable completes the description.
func (in Reader) describeTable(ctx context.Context, spec table.Spec) (table.Table, error) {
	spec.Match = cmp.Or(spec.Match, table.Auto)
	t := table.Table{Spec: spec}
	if err := spec.Validate(); err != nil {
		return t, err
	}
	err := in.QueryRow(ctx, `SELECT c.oid, n.nspname, c.relname, c.relpages BETWEEN 0 AND 15,
		  EXISTS (`+ClaimedSQL+` AND objid = c.oid)
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid = coalesce(to_regclass($2), to_regclass($1))`, spec.Table, cmp.Or(spec.Found, spec.Table)).
		Scan(&t.OID, &t.Schema, &t.Name, &t.Tiny, &t.Claimed)
	if err != nil {
		return t, explainTableError(spec, err)
	}
	if t.Column, err = in.describeColumn(ctx, t, spec.Column); err != nil {
		return t, err
	}
	if err := t.CheckType(); err != nil {
		return t, err
	}
	if t.Scope, err = in.describeKey(ctx, t, "scope", spec.Scope); err != nil {
		return t, err
	}
	if t.ID, err = in.describeKey(ctx, t, "id", spec.ID); err != nil {
		return t, err
	}
	l, err := in.ReadLayout(ctx, t.OID)
	if err != nil {
		return t, err
	}
	chosen, err := t.ChooseRule(l.Keys)
	if err != nil {
		return t, err
	}
	if err := t.FoldKeys(); err != nil {
		return t, err
	}
	if t.Warnings, err = in.advise(ctx, t, l, chosen); err != nil {
		return t, err
	}
	t.Indexed = l.LeadsToName(t)
	if spec.Remember && !spec.Held && !t.Claimed {
		err = in.describeIdentity(ctx, &t)
	}
	return t, err
}

// tryTable has Postgres parse and plan t's statements, which locks the table.
func tryTable(ctx context.Context, db *primary.DB, t *table.Table) error {
	if err := describePlan(ctx, db, t); err != nil {
		return err
	}
	if t.Identity != "" && !t.Indexed {
		t.Forget("no index serves the look-ups", "run "+t.IndexSQL())
	}
	for _, c := range []condition{{"--where", t.Spec.Where}, {"--protect", t.Spec.Protect}} {
		if err := checkLiterals(ctx, db, *t, c); err != nil {
			return err
		}
		if err := checkZone(ctx, db, t, c); err != nil {
			return err
		}
	}
	return nil
}

// condition is SQL that the operator has given in a setting.
type condition struct{ flag, sql string }

// errMissing marks a table, or a column of names, that does not exist.
var errMissing = errors.New("does not exist")

func (in Reader) describeColumn(ctx context.Context, t table.Table, name string) (table.Column, error) {
	var c table.Column
	err := in.QueryRow(ctx, `
		SELECT a.attname, quote_ident(a.attname), base.typname, base.nspname,
		       coalesce(co.collnamespace::regnamespace || '.' || quote_ident(co.collname), ''),
		       coalesce(co.collisdeterministic, true),
		       coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef
		                 WHERE adrelid = a.attrelid AND adnum = a.attnum AND a.attgenerated <> ''), ''),
		       greatest(base.typmod - 4, 0) -- the length of varchar(n) and char(n) includes a header
		FROM pg_catalog.pg_attribute a
		LEFT JOIN pg_catalog.pg_collation co ON co.oid = a.attcollation
		CROSS JOIN LATERAL (
		  WITH RECURSIVE chain AS (
		    SELECT typname, typnamespace, typbasetype, greatest(typtypmod, a.atttypmod) AS typmod FROM pg_catalog.pg_type WHERE oid = a.atttypid
		    UNION ALL
		    SELECT t.typname, t.typnamespace, t.typbasetype, greatest(t.typtypmod, chain.typmod)
		    FROM chain JOIN pg_catalog.pg_type t ON t.oid = chain.typbasetype)
		  SELECT typname, nspname, typmod FROM chain JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace WHERE typbasetype = 0) base
		WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped AND ARRAY[a.attname] = parse_ident($2)::name[]`,
		t.OID, name).Scan(&c.Name, &c.Quoted, &c.Type, &c.TypeSchema, &c.Collation, &c.Deterministic, &c.GeneratedFrom, &c.Width)
	if errors.Is(err, pgx.ErrNoRows) || primary.Code(err) == primary.InvalidParameter {
		return c, cure.With(noSuchColumn{t.SQL(), name}, MissingCure)
	}
	if err != nil {
		return c, fmt.Errorf("find column %s of %s: %w", name, t.SQL(), err)
	}
	return c, nil
}

type noSuchColumn struct{ table, column string }

func (e noSuchColumn) Error() string {
	return fmt.Sprintf("table %s has no column %s", e.table, e.column)
}

func (e noSuchColumn) Unwrap() error { return errMissing }

// describeKey describes a column whose value comes with a check. It returns nil for no name.
func (in Reader) describeKey(ctx context.Context, t table.Table, use, name string) (*table.Column, error) {
	if name == "" {
		return nil, nil
	}
	c, err := in.describeColumn(ctx, t, name)
	if err == nil && !c.Textual() && !slices.Contains([]string{"int2", "int4", "int8", "uuid"}, c.Type) {
		err = cure.With(fmt.Errorf("%s column %s has type %s", use, c.Quoted, c.Type), "name a text, integer or uuid column")
	}
	return &c, err
}
