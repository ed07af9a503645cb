package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/namekey"
)

// Vacancy's own table, which its migrations make and mark with a comment.
const (
	OwnTable   = "users"
	OwnColumn  = "username"
	ownComment = "Vacancy's own users table"
)

// Spec is one table as the operator described it. Table, Column and Scope are
// written as in SQL.
type Spec struct {
	Table, Column string
	Match         Match
	Where, Scope  string
}

// Validate finds what is wrong with s, short of asking the server.
func (s Spec) Validate() error {
	switch {
	case s.Table == "" || s.Column == "":
		return errors.New("a table and its column must both be named")
	case !slices.Contains([]Match{"", Auto, Exact, Lower, Upper, LowerInput}, s.Match):
		return fmt.Errorf("match %q is not auto, exact, lower, upper or lower-input", s.Match)
	}
	return nil
}

// Source is the set of columns that share one namespace, as the catalogs had
// them at one moment.
type Source struct {
	Own    bool // it is Vacancy's own table
	Tables []Table

	systemID int64
	database string
}

// Table is one table of a Source.
type Table struct {
	Schema, Name string
	Column       Column
	Scope        *Column
	Rule         Rule
	Indexed      bool // an index serves the confirming query

	spec     Spec
	oid      uint32
	tiny     bool
	locks    lockUse
	warnings []Finding
}

// Column is a column, with domains resolved to their base type.
type Column struct {
	Name, Type    string
	quoted        string // as the server deparses it
	typeSchema    string
	collation     string // ready for SQL; "" if the type has none
	deterministic bool
	generatedFrom string
	width         int // the most characters that it holds; 0 if there is no limit
}

// SQL returns the table's quoted, qualified name.
func (t Table) SQL() string { return quote(t.Schema, t.Name) }

func (t Table) String() string { return t.SQL() + "." + quote(t.Column.Name) }

// columns lists the source's columns in an order that flags do not affect.
func (s *Source) columns() string {
	names := make([]string, len(s.Tables))
	for i, t := range s.Tables {
		names[i] = t.String()
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// Width returns the most characters that any of the columns holds, or 0 if one
// has no limit.
func (s *Source) Width() (widest int) {
	for i := range s.Tables {
		if s.Tables[i].Column.width == 0 {
			return 0
		}
		widest = max(widest, s.Tables[i].Column.width)
	}
	return widest
}

// Subject spells out everything that a filter must share with a node.
func (s *Source) Subject() string {
	return fmt.Sprintf("%s in database %s of cluster %d, key %s", s.columns(), quote(s.database), s.systemID, namekey.Version)
}

// Describe resolves specs against the catalogs. With none, it describes
// Vacancy's own table.
func (db *DB) Describe(ctx context.Context, specs []Spec) (*Source, error) {
	s := &Source{Own: len(specs) == 0}
	var encoding string
	err := db.control.QueryRow(ctx, `SELECT system_identifier, current_database(), current_setting('server_encoding')
		FROM pg_catalog.pg_control_system()`).Scan(&s.systemID, &s.database, &encoding)
	if err != nil {
		return nil, fmt.Errorf("identify the database: %w", err)
	}
	if encoding != "UTF8" {
		return nil, hint.With(fmt.Errorf("database %s is encoded in %s, not UTF8", quote(s.database), encoding),
			"dump it and restore it into a database created with ENCODING 'UTF8'")
	}
	if s.Own {
		if err := db.CheckOwn(ctx); err != nil {
			return nil, err
		}
		specs = []Spec{{Table: OwnTable, Column: OwnColumn, Match: Auto}}
	}
	for _, spec := range specs {
		t, err := db.describeTable(ctx, spec)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.Tables, func(other Table) bool { return other.String() == t.String() }) {
			return nil, hint.With(fmt.Errorf("%s is named twice", t), "give each column once, joining its conditions with OR in --where")
		}
		s.Tables = append(s.Tables, t)
	}
	db.turns.Store(int64(s.locks().turns()))
	return s, nil
}

// ErrNotMigrated means that Vacancy's own table does not exist yet.
var ErrNotMigrated = errors.New("table users does not exist")

// CheckOwn makes sure that the table called users is Vacancy's. An
// application's table of that name must never be written to.
func (db *DB) CheckOwn(ctx context.Context) error {
	var exists bool
	var comment string
	err := db.control.QueryRow(ctx, `SELECT t IS NOT NULL, coalesce(obj_description(t, 'pg_class'), '')
		FROM to_regclass($1) t`, OwnTable).Scan(&exists, &comment)
	switch {
	case err != nil:
		return fmt.Errorf("look for table users: %w", err)
	case !exists:
		return hint.With(ErrNotMigrated, "run `vacancy migrate` to create it, or name your own table with --table and --column")
	case comment != ownComment:
		return hint.With(errors.New("table users was not made by Vacancy"), "to watch it, run `vacancy serve --table users --column NAME`")
	}
	return nil
}

func (db *DB) describeTable(ctx context.Context, spec Spec) (Table, error) {
	spec.Match = cmp.Or(spec.Match, Auto)
	t := Table{spec: spec}
	if err := spec.Validate(); err != nil {
		return t, err
	}
	err := db.control.QueryRow(ctx, `SELECT c.oid, n.nspname, c.relname, c.relpages BETWEEN 0 AND 15
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid = to_regclass($1)`, spec.Table).Scan(&t.oid, &t.Schema, &t.Name, &t.tiny)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return t, hint.With(fmt.Errorf("table %s does not exist", spec.Table),
			`write --table as SQL does, such as auth.users or '"User"', and check that the role has USAGE on its schema`)
	case Code(err) == insufficientPrivilege:
		return t, hint.With(fmt.Errorf("find table %s: %w", spec.Table, err), "GRANT USAGE ON SCHEMA to this role")
	case err != nil:
		return t, fmt.Errorf("find table %s: %w", spec.Table, err)
	}
	if t.Column, err = db.describeColumn(ctx, t, spec.Column); err != nil {
		return t, err
	}
	if !t.Column.textual() {
		return t, hint.With(fmt.Errorf("%s has type %s", t, t.Column.Type), "name a text, varchar, char or citext column")
	}
	if spec.Scope != "" {
		scope, err := db.describeColumn(ctx, t, spec.Scope)
		if err != nil {
			return t, err
		}
		if !scope.textual() && !slices.Contains([]string{"int2", "int4", "int8", "uuid"}, scope.Type) {
			return t, hint.With(fmt.Errorf("scope column %s has type %s", scope.quoted, scope.Type), "name a text, integer or uuid column")
		}
		t.Scope = &scope
	}
	l, err := db.readLayout(ctx, t.oid)
	if err != nil {
		return t, err
	}
	chosen, err := t.chooseRule(l.keys)
	if err != nil {
		return t, err
	}
	if t.warnings, err = db.advise(ctx, t, l, chosen); err != nil {
		return t, err
	}
	planned, locks, err := db.explain(ctx, t)
	t.Indexed, t.locks = planned && l.leadsToName(t), locks
	return t, err
}

func (c Column) textual() bool {
	return slices.Contains([]string{"text", "varchar", "bpchar", "citext"}, c.Type)
}

func (db *DB) describeColumn(ctx context.Context, t Table, name string) (Column, error) {
	var c Column
	err := db.control.QueryRow(ctx, `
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
		WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped AND ARRAY[a.attname::text] = parse_ident($2)`,
		t.oid, name).Scan(&c.Name, &c.quoted, &c.Type, &c.typeSchema, &c.collation, &c.deterministic, &c.generatedFrom, &c.width)
	if errors.Is(err, pgx.ErrNoRows) || Code(err) == invalidParameter {
		return c, hint.With(fmt.Errorf("table %s has no column %s", t.SQL(), name),
			`write the column as SQL does, such as username or '"userName"'`)
	}
	if err != nil {
		return c, fmt.Errorf("find column %s of %s: %w", name, t.SQL(), err)
	}
	return c, nil
}

// SQLSTATEs that change what Vacancy says.
const (
	insufficientPrivilege = "42501"
	invalidParameter      = "22023"
	lockNotAvailable      = "55P03"
	protocolViolation     = "08P01"
	undefinedObject       = "42704"
)
