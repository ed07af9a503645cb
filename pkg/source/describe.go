package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Vacancy's own table, which its migrations make and mark with a comment.
const (
	OwnTable   = "users"
	OwnColumn  = "username"
	ownComment = "Vacancy's own users table"
)

// Spec is one table as the operator described it. Table, Column, Scope and ID
// are written as in SQL. With no Table and Column, it is Vacancy's own.
type Spec struct {
	Table, Column string
	Match         Match
	Where, Scope  string

	Namespace string // "" in a deployment that has only one
	ID        string // a column by which a check may leave one row out
	Optional  bool   // it holds no names while its table or column does not exist
	Held      bool   // its names are reported held, and not taken
	Remember  bool   // its taken names are to be remembered, if they can be
	Email     bool   // its names are e-mail addresses, whose domains match in any case
	Key       bool   // its values are keys, which are compared whole, and not names
	MinLength int    // the fewest characters in a name, where the columns' width sets the most, or 0

	found string // the qualified name under which an optional table was last found
}

// Own reports whether s is Vacancy's own table.
func (s Spec) Own() bool { return s == Spec{ID: s.ID, Remember: s.Remember, MinLength: s.MinLength} }

// Validate finds what is wrong with s, short of asking the server.
func (s Spec) Validate() error {
	switch {
	case !s.Own() && (s.Table == "" || s.Column == ""):
		return errors.New("a table and its column must both be named")
	case !slices.Contains([]Match{"", Auto, Exact, Lower, Upper, LowerInput, UpperInput}, s.Match):
		return fmt.Errorf("match %q is not auto, exact, lower, upper, lower-input or upper-input", s.Match)
	}
	return nil
}

// Source is the columns that hold names, as the catalogs had them at one moment.
// A column has a Table for each use that is made of it.
type Source struct {
	Own    bool // it is Vacancy's own table
	Tables []Table

	absent []Table // optional, and not there

	// These are set in a whole source.
	systemID int64
	database string
	// mayDiffer says that other workers of the deployment may have other columns, so that a publication which lists others is no mistake.
	mayDiffer  bool
	namespaces map[string]*Source // the part of the source that each asks about
	order      []string           // of their names, as they were given

	// These are set in a namespace's part.
	specs      []Spec
	problem    error
	confirmSQL string
	keyPolicy  *policy.Policy // nil for names
	cacheID    wire.ID
	plan       *atomic.Pointer[keptPlan]
}

// all returns the tables, and then those that are absent.
func (s *Source) all() []Table { return slices.Concat(s.Tables, s.absent) }

func (t Table) sameColumn(other Table) bool {
	return t.Schema == other.Schema && t.Name == other.Name && t.Column.Name == other.Column.Name
}

// Table is one table of a Source.
type Table struct {
	Schema, Name string
	Column       Column
	Scope, ID    *Column
	Rule         Rule
	Indexed      bool // an index serves the confirming query

	spec     Spec
	kind     string // of key, as in wire.Column
	oid      uint32
	tiny     bool
	locks    lockUse
	warnings []Finding
	absent   bool
	needsUTC bool // its condition is right only in that zone
	claimed  bool // by an extension, which may plan its queries
	// plannedElsewhere is set if look-ups read it through an extension or a foreign server.
	plannedElsewhere bool
	// identity is SQL for a row's identity, if its name can be remembered. If it was
	// to be and cannot, forgets says why.
	identity string
	forgets  error
}

// SQL returns the table's quoted, qualified name.
func (t Table) SQL() string { return quote(t.Schema, t.Name) }

func (t Table) String() string { return t.Keyed().String() }

// columns lists the source's columns, absent ones too, in an order that flags do not affect.
func (s *Source) columns() string { return listColumns(s.all()) }

func listColumns(tables []Table) string {
	var names []string
	for _, t := range tables {
		names = append(names, t.String())
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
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

// Subject spells out what a filter must share with a node.
func (s *Source) Subject() string {
	return wire.Server{Cluster: s.systemID, Database: s.database, Key: namekey.Version}.Subject()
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

// errMissing marks a table, or a column of names, that does not exist.
var errMissing = errors.New("does not exist")

func explainTableError(spec Spec, err error) error {
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return hint.With(fmt.Errorf("table %s %w", spec.Table, errMissing), missingCure)
	case Code(err) == insufficientPrivilege:
		return hint.With(fmt.Errorf("find table %s: %w", spec.Table, err), "GRANT USAGE ON SCHEMA to this role")
	}
	return fmt.Errorf("find table %s: %w", spec.Table, err)
}

// claimedSQL selects the tables that an extension has claimed.
const claimedSQL = `SELECT objid FROM pg_catalog.pg_depend
	WHERE classid = 'pg_catalog.pg_class'::regclass AND refclassid = 'pg_catalog.pg_extension'::regclass`

// describeTable reads what the catalogs say of a table. tryTable completes the description.
func (in snapshot) describeTable(ctx context.Context, spec Spec) (Table, error) {
	spec.Match = cmp.Or(spec.Match, Auto)
	t := Table{spec: spec}
	if err := spec.Validate(); err != nil {
		return t, err
	}
	err := in.QueryRow(ctx, `SELECT c.oid, n.nspname, c.relname, c.relpages BETWEEN 0 AND 15,
		  EXISTS (`+claimedSQL+` AND objid = c.oid)
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.oid = coalesce(to_regclass($2), to_regclass($1))`, spec.Table, cmp.Or(spec.found, spec.Table)).
		Scan(&t.oid, &t.Schema, &t.Name, &t.tiny, &t.claimed)
	if err != nil {
		return t, explainTableError(spec, err)
	}
	if t.Column, err = in.describeColumn(ctx, t, spec.Column); err != nil {
		return t, err
	}
	if err := t.checkType(); err != nil {
		return t, err
	}
	if t.Scope, err = in.describeKey(ctx, t, "scope", spec.Scope); err != nil {
		return t, err
	}
	if t.ID, err = in.describeKey(ctx, t, "id", spec.ID); err != nil {
		return t, err
	}
	l, err := in.readLayout(ctx, t.oid)
	if err != nil {
		return t, err
	}
	chosen, err := t.chooseRule(l.keys)
	if err != nil {
		return t, err
	}
	if spec.Key && t.Rule.Match != Exact {
		return t, hint.With(fmt.Errorf("unique index %s ignores the case of %s, and keys are compared exactly", t.Rule.Index, t),
			"give --match exact if the application does so too, or else --kind username")
	}
	if t.warnings, err = in.advise(ctx, t, l, chosen); err != nil {
		return t, err
	}
	t.Indexed = l.leadsToName(t)
	if spec.Remember && !spec.Held && !t.claimed {
		err = in.describeIdentity(ctx, &t)
	}
	return t, err
}

// tryTable has Postgres parse and plan t's statements, which locks the table.
func (db *DB) tryTable(ctx context.Context, t *Table) error {
	if err := db.describePlan(ctx, t); err != nil {
		return err
	}
	if t.identity != "" && !t.Indexed {
		t.forget("no index serves the look-ups", "run "+t.indexSQL())
	}
	if err := db.checkWhere(ctx, *t); err != nil {
		return err
	}
	return db.checkZone(ctx, t)
}

// SQLSTATEs that change what Vacancy says.
const (
	insufficientPrivilege = "42501"
	invalidDatetime       = "22007"
	invalidParameter      = "22023"
	lockNotAvailable      = "55P03"
	protocolViolation     = "08P01"
	undefinedObject       = "42704"
)
