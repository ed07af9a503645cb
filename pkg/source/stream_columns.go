package source

import (
	"errors"
	"slices"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

// ColumnIdentity is the identity of one keyed column.
type ColumnIdentity struct {
	wire.Column // its Source is zero exactly when Problem is set
	// Problem says why the column cannot be streamed whole, with a cure.
	Problem  error
	Relation uint32

	// unscoped is the id that the column has for a worker that knows of no scope.
	unscoped wire.ID
}

// Keyed returns t's column as a filter names it, before anything is known of its keys.
func (t Table) Keyed() wire.Column {
	return wire.Column{Schema: t.Schema, Table: t.Name, Name: t.Column.Name, Kind: t.kind, Absent: t.absent}
}

func (t Table) scopeName() string {
	if t.Scope == nil {
		return ""
	}
	return t.Scope.Name
}

// identity returns the identity of t's keyed column, given its row from id.sql.
func (row idRow) identity(t Table) ColumnIdentity {
	c := ColumnIdentity{Column: t.Keyed(), Relation: row.relation, Problem: checkDecoding(row.version)}
	missing := row.problem == noTable || row.problem == noColumn
	state := func(parts ...string) wire.ID { return wire.Digest(append(parts, c.String(), c.Kind)...) }
	switch {
	case c.Problem != nil:
	case t.absent && missing:
		c.State = state("does not exist")
	case t.absent:
		c.Problem = hint.With(errors.New(c.String()+" has come to exist"), "it is taken up within seconds")
	case row.problem != "":
		c.Problem = t.explainProblem(row.problem)
	case row.scopeType == "":
		c.State = state(row.state)
	default:
		c.Scope, c.ScopeType = t.Scope.Name, row.scopeType
		c.State, c.unscoped = state(row.state, c.Scope, string(c.ScopeType), row.scopeID), row.server.Source(state(row.state))
	}
	if c.Problem == nil {
		c.Source = row.server.Source(c.State)
	}
	return c
}

// Forwarded returns each keyed column that has an id, once.
func (i Identity) Forwarded() (columns []ColumnIdentity) {
	for _, c := range i.Columns {
		if c.Problem == nil && !slices.ContainsFunc(columns, func(other ColumnIdentity) bool { return other.Source == c.Source }) {
			columns = append(columns, c)
		}
	}
	return columns
}

// Coverage returns the Forwarded columns as a header lists them.
func (i Identity) Coverage() *wire.Coverage {
	coverage := &wire.Coverage{}
	for _, c := range i.Forwarded() {
		coverage.Columns = append(coverage.Columns, c.Column)
	}
	return coverage
}

// columnIDs returns every id under which a filter may have one of the columns.
func (i Identity) columnIDs() (ids []wire.ID) {
	for _, c := range i.Columns {
		ids = append(ids, c.Source, c.unscoped)
	}
	return slices.DeleteFunc(ids, func(id wire.ID) bool { return id == wire.ID{} })
}

// HeaderFor returns the subject and ids that a scan of s would have, in a session with this identity.
// It leaves out the columns of a namespace with a Problem, which might fail the scan of all.
func (s *Source) HeaderFor(identity Identity) wire.Header {
	coverage := identity.Coverage()
	coverage.Columns = slices.DeleteFunc(coverage.Columns, func(c wire.Column) bool { return identity.Problem != nil || !s.canScan(c) })
	return wire.Header{Server: identity.Server.ID(), Subject: identity.Server.Subject(), Coverage: coverage}
}

func (s *Source) canScan(c wire.Column) bool {
	for _, part := range s.namespaces {
		if part.problem == nil && slices.ContainsFunc(part.all(), func(t Table) bool { return t.is(c) && !t.plannedElsewhere }) {
			return true
		}
	}
	return false
}

// is reports whether c's keys can answer for t.
func (t Table) is(c wire.Column) bool {
	return t.Schema == c.Schema && t.Name == c.Table && t.Column.Name == c.Name && t.kind == c.Kind &&
		(c.Scope == "" || c.Scope == t.scopeName())
}
