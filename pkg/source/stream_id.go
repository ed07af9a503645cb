package source

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/wire"
)

//go:embed id.sql
var idSQL string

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
	return i.Server == other.Server && slices.Equal(i.Coverage().Sources(), other.Coverage().Sources())
}

// Identify reads s's identity from the catalogs, taking no lock on its tables.
func (db *DB) Identify(ctx context.Context, s *Source) (identity Identity, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = db.onPrimary(ctx, db.control, func(conn *pgx.Conn) (err error) {
		identity, err = identify(ctx, conn, s, db.name)
		return err
	})
	return identity, err
}

func identify(ctx context.Context, q querier, s *Source, publication string) (identity Identity, _ error) {
	tables := s.all()
	rows, err := readIDs(ctx, q, tables, publication)
	if err != nil {
		return Identity{}, err
	}
	var anyStreams bool
	for i, t := range tables {
		c := rows[i].identity(t)
		identity.Server, identity.Run = rows[i].server, fmt.Sprint(rows[i].server.Cluster, "/", rows[i].server.Started)
		identity.Columns, identity.Problem = append(identity.Columns, c), cmp.Or(identity.Problem, c.Problem)
		anyStreams = anyStreams || !t.absent && c.Problem == nil
	}
	if anyStreams {
		identity.Problem = nil
	}
	return identity, nil
}

// unstreamed says why one of s's tables is not streamed whole, whichever server decodes it.
func unstreamed(ctx context.Context, q querier, s *Source, publication string) (problem, err error) {
	rows, err := readIDs(ctx, q, s.Tables, publication)
	for i, row := range rows {
		if row.problem != "" {
			return s.Tables[i].explainProblem(row.problem), nil
		}
	}
	return nil, err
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
func readIDs(ctx context.Context, q querier, tables []Table, publication string) ([]idRow, error) {
	rows, batch := make([]idRow, len(tables)), &pgx.Batch{}
	for i, t := range tables {
		batch.Queue(idSQL, t.Schema, t.Name, t.Column.Name, publication, t.scopeName(), t.kind).QueryRow(func(found pgx.Row) error {
			row := &rows[i]
			row.server.Key = namekey.Version
			err := found.Scan(&row.state, &row.relation, &row.problem, &row.scopeID, &row.scopeType,
				&row.version, &row.server.Cluster, &row.server.Database, &row.server.Started)
			if !t.Rule.deterministic { // id.sql knows the column's collation, but not the index's
				row.problem = nondeterministic
			}
			return err
		})
	}
	if err := q.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("read the source id: %w", err)
	}
	return rows, nil
}
