package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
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

// identity returns the identity of t's keyed column, given its row from state.sql.
func (row idRow) identity(t table.Table) ColumnIdentity {
	c := ColumnIdentity{Column: t.Keyed(), Relation: row.relation, Problem: CheckDecoding(row.version)}
	c.Spelled = t.Spec.Spelled
	missing := row.problem == noTable || row.problem == noColumn
	state := func(parts ...string) wire.ID { return wire.Digest(append(parts, c.String(), c.Kind)...) }
	switch {
	case c.Problem != nil:
	case t.Absent && missing:
		c.State = state("does not exist")
	case t.Absent:
		c.Problem = cure.With(errors.New(c.String()+" has come to exist"), "it is taken up within seconds")
	case row.problem != "":
		c.Problem = explainProblem(t, row.problem)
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
		if at := slices.IndexFunc(columns, func(other ColumnIdentity) bool { return other.Source == c.Source }); at >= 0 {
			columns[at].Spelled = columns[at].Spelled || c.Spelled
		} else if c.Problem == nil {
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

// ColumnIDs returns every id under which a filter may have one of the columns.
func (i Identity) ColumnIDs() (ids []wire.ID) {
	for _, c := range i.Columns {
		ids = append(ids, c.Source, c.unscoped)
	}
	return slices.DeleteFunc(ids, func(id wire.ID) bool { return id == wire.ID{} })
}

// HeaderFor returns the subject and ids that a scan of s would have, in a session with this identity.
// It leaves out the columns of a namespace with a Problem, which might fail the scan of all.
func (i Identity) HeaderFor(s *table.Deployment) wire.Header {
	coverage := i.Coverage()
	coverage.Columns = slices.DeleteFunc(coverage.Columns, func(c wire.Column) bool { return i.Problem != nil || !canScan(s, c) })
	return wire.Header{Server: i.Server.ID(), Subject: i.Server.Subject(), Coverage: coverage}
}

func canScan(d *table.Deployment, c wire.Column) bool {
	return slices.ContainsFunc(d.Namespaces, func(n *table.Namespace) bool {
		return n.Problem == nil && slices.ContainsFunc(n.All(), func(t table.Table) bool { return t.Is(c) && !t.PlannedElsewhere })
	})
}

var errScanChanged = errors.New("the source changed as the scan began")

// CheckIDs fails unless in sees h's source ids, and returns the OIDs of its tables.
func (in Reader) CheckIDs(ctx context.Context, h wire.Header) (relations []uint32, _ error) {
	// By the header, and not by this process's tables: a writer of RedisBloom may have fewer namespaces than the worker.
	var tables []table.Table
	for _, c := range h.Coverage.Columns {
		tables = append(tables, table.Table{
			Schema: c.Schema, Name: c.Table, Column: table.Column{Name: c.Name}, Scope: &table.Column{Name: c.Scope},
			Rule: table.Rule{Deterministic: true}, Absent: c.Absent, Kind: c.Kind, Spec: table.Spec{Spelled: c.Spelled},
		})
	}
	rows, err := in.readIDs(ctx, tables)
	for i, row := range rows {
		if row.identity(tables[i]).Column != h.Coverage.Columns[i] {
			return nil, errScanChanged
		}
		if !tables[i].Absent {
			relations = append(relations, row.relation)
		}
	}
	return relations, err
}
