package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/wire"
)

//go:embed id.sql
var idSQL string

// Identity says which source the stream is carrying. Probes keep flowing
// through a table re-created, rewritten or dropped from the publication; its ID
// does not survive them.
type Identity struct {
	ID wire.ID // zero exactly when Problem is set. With tagged keys, it digests the ids of the columns
	// Problem says why the source cannot be streamed whole, with a cure. With tagged keys, it is
	// set only if that is so of every column.
	Problem error
	// Relations holds the OID of each table, or 0 for one that is missing.
	Relations []uint32
	// Columns holds the identity of each table's keyed column, absent ones too.
	Columns []ColumnIdentity
	// Cache and Caches are what a probe says of the cache. Only Watch.Identify reads them.
	Cache  wire.ID
	Caches []wire.ID

	// untagged is the id of all the columns together, for a filter with untagged keys.
	untagged wire.ID
	state    wire.ID // untagged, without the server's run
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
	var exists bool
	for i, t := range tables {
		c := rows[i].identity(t)
		identity.Columns, identity.Problem = append(identity.Columns, c), cmp.Or(identity.Problem, c.Problem)
		if !t.absent {
			identity.Relations, exists = append(identity.Relations, c.Relation), exists || c.Problem == nil
		}
	}
	var parts, states []string
	for i, t := range s.eachColumn {
		parts, states = append(parts, t.String()+rows[i].id), append(states, t.String()+rows[i].state)
	}
	if identity.Problem == nil {
		identity.untagged, identity.state = digest(parts), digest(states)
	}
	identity.ID = identity.untagged
	if s.tagged && exists {
		parts = nil
		for _, c := range identity.Forwarded() {
			parts = append(parts, c.Source.String())
		}
		identity.ID, identity.Problem = digest(parts), nil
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
	id, state string
	problem   problem
	relation  uint32
	version   int    // of the server
	server    string // names its run
	scopeID   string
	scopeType wire.ScopeType
}

// readIDs reads a row for each table, in one round trip.
func readIDs(ctx context.Context, q querier, tables []Table, publication string) ([]idRow, error) {
	rows, batch := make([]idRow, len(tables)), &pgx.Batch{}
	for i, t := range tables {
		batch.Queue(idSQL, t.Schema, t.Name, t.Column.Name, publication, t.scopeName(), t.kind).QueryRow(func(found pgx.Row) error {
			row := &rows[i]
			err := found.Scan(&row.id, &row.relation, &row.problem, &row.version, &row.state, &row.server, &row.scopeID, &row.scopeType)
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

// Origin digests everything that decides which names a worker forwards: the
// server's run, the columns and the key. Two workers may share a chain only if
// they agree on it. With tagged keys it leaves the columns out, since each session lists its own.
func (s *Source) Origin(server string, relations []uint32) wire.ID {
	if s.tagged {
		return digest([]string{server, s.taggedSubject()})
	}
	parts := []string{server}
	for i, t := range s.eachColumn {
		parts = append(parts, fmt.Sprint(t, "@", relations[i]))
	}
	return digest(parts)
}

func digest(parts []string) wire.ID {
	slices.Sort(parts)
	sum := sha256.Sum256([]byte(namekey.Version + "\x00" + strings.Join(parts, "\x00")))
	return wire.ID(sum[:])
}
