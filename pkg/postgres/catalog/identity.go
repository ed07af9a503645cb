package catalog

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

//go:embed state.sql
var stateSQL string

// Identity says which columns the stream is carrying. Probes would keep flowing through a table
// that is re-created, rewritten or dropped from the publication, but its source id does not survive that.
type Identity struct {
	Server wire.Server
	Run    string // the server's run, as Backend names it
	// Columns holds the identity of each table's keyed column, absent ones too.
	Columns []ColumnIdentity
	// Problem says why no column can be streamed whole, with a cure. It is nil if any can.
	Problem error
	// Caches has the cache id of each namespace. Only Watch.Identify reads them.
	Caches []wire.ID
}

// Same reports whether a session that began under i may go on under other.
func (i Identity) Same(other Identity) bool {
	return i.Server == other.Server && slices.Equal(i.Coverage().Columns, other.Coverage().Columns)
}

// Identify reads the identity of some tables, taking no lock on them.
func (in Reader) Identify(ctx context.Context, s *table.Set) (identity Identity, _ error) {
	tables := s.All()
	rows, err := in.readIDs(ctx, tables)
	if err != nil {
		return Identity{}, err
	}
	var anyStreams bool
	for i, t := range tables {
		c := rows[i].identity(t)
		identity.Server, identity.Run = rows[i].server, fmt.Sprint(rows[i].server.Cluster, "/", rows[i].server.Started)
		identity.Columns, identity.Problem = append(identity.Columns, c), cmp.Or(identity.Problem, c.Problem)
		anyStreams = anyStreams || !t.Absent && c.Problem == nil
	}
	if anyStreams {
		identity.Problem = nil
	}
	return identity, nil
}

// Unstreamed says why one of s's tables is not streamed whole, whichever server decodes it.
// That is ErrUpdatesOff only if nothing else is wrong.
func (in Reader) Unstreamed(ctx context.Context, s *table.Set) (problem, err error) {
	rows, err := in.readIDs(ctx, s.Tables)
	for i, row := range rows {
		if row.problem != "" && (problem == nil || errors.Is(problem, ErrUpdatesOff)) {
			problem = explainProblem(s.Tables[i], row.problem)
		}
	}
	return problem, err
}

type idRow struct {
	state     string
	problem   problem
	relation  uint32
	version   int // of the server
	server    wire.Server
	scopeID   string
	scopeType wire.ScopeType
}

// readIDs reads a row for each table, in one round trip.
func (in Reader) readIDs(ctx context.Context, tables []table.Table) ([]idRow, error) {
	rows, batch := make([]idRow, len(tables)), &pgx.Batch{}
	for i, t := range tables {
		batch.Queue(stateSQL, t.Schema, t.Name, t.Column.Name, in.DB.Name(), t.ScopeName(), t.Kind).QueryRow(func(found pgx.Row) error {
			row := &rows[i]
			row.server.Key = namekey.Version
			err := found.Scan(&row.state, &row.relation, &row.problem, &row.scopeID, &row.scopeType,
				&row.version, &row.server.Cluster, &row.server.Database, &row.server.Started)
			if !t.Rule.Deterministic { // state.sql knows the column's collation, but not the index's
				row.problem = nondeterministic
			}
			return err
		})
	}
	if err := in.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("read the source id: %w", err)
	}
	return rows, nil
}

// Unstreamable says why t could not be streamed whole even if it were published, or returns nil. It needs no grant on the table.
func (in Reader) Unstreamable(ctx context.Context, t table.Table) (problem, err error) {
	rows, err := in.readIDs(ctx, []table.Table{t})
	switch {
	case err != nil:
		return nil, err
	case rows[0].problem != "" && ofPublication[rows[0].problem] == "":
		return explainProblem(t, rows[0].problem), nil
	case t.PlannedElsewhere:
		return explainProblem(t, plannedElsewhere), nil
	}
	return nil, nil
}
