package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Table is one column of a namespace, as the catalogs describe it.
type Table struct {
	Schema, Name string
	Column       Column
	Scope, ID    *Column
	Rule         Rule
	Indexed      bool // an index serves the confirming query

	Spec     Spec
	Kind     string // of key, as in wire.Column
	OID      uint32
	Tiny     bool
	Locks    LockUse
	Warnings []error // each with a cure
	Absent   bool
	NeedsUTC bool // its condition is right only in that zone
	Claimed  bool // by an extension, which may plan its queries
	// PlannedElsewhere is set if look-ups read it through an extension or a foreign server.
	PlannedElsewhere bool
	// Identity is SQL for a row's identity, if its name can be remembered. If it was
	// to be and cannot, Forgets says why.
	Identity string
	Forgets  error
}

// SQL returns the table's quoted, qualified name.
func (t Table) SQL() string { return Quote(t.Schema, t.Name) }

func (t Table) String() string { return t.Keyed().String() }

// SameColumn reports whether two uses are of one column.
func (t Table) SameColumn(other Table) bool {
	return t.Schema == other.Schema && t.Name == other.Name && t.Column.Name == other.Column.Name
}

// Keyed returns t's column as a filter names it, before anything is known of its keys.
func (t Table) Keyed() wire.Column {
	return wire.Column{Schema: t.Schema, Table: t.Name, Name: t.Column.Name, Kind: t.Kind, Absent: t.Absent}
}

// ScopeName returns the name of the scope column, or "".
func (t Table) ScopeName() string {
	if t.Scope == nil {
		return ""
	}
	return t.Scope.Name
}

// Is reports whether c's keys can answer for t.
func (t Table) Is(c wire.Column) bool {
	return t.Schema == c.Schema && t.Name == c.Table && t.Column.Name == c.Name && t.Kind == c.Kind &&
		(c.Scope == "" || c.Scope == t.ScopeName())
}

// Forget records why t's taken names are not remembered.
func (t *Table) Forget(cause, remedy string) {
	t.Identity = ""
	t.Forgets = cure.With(errors.New("the taken names of "+t.SQL()+" are not remembered, since "+cause), "%s", remedy)
}

// IndexSQL returns the statement that makes an index for the look-ups.
func (t Table) IndexSQL() string {
	key := t.Column.Quoted
	if t.Rule.Match.stored() != Exact {
		key = fmt.Sprintf("%s(%s)", t.Rule.Match, key)
	}
	if t.Scope != nil {
		key += ", " + t.Scope.Quoted
	}
	return fmt.Sprintf("CREATE INDEX CONCURRENTLY ON %s (%s)", t.SQL(), key)
}

// Quote returns a name, or a qualified one, for SQL.
func Quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

var escaper = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// Literal quotes text for SQL, whatever standard_conforming_strings is.
func Literal(text string) string {
	return "E'" + escaper.Replace(text) + "'"
}
