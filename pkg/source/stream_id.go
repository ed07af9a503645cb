package source

import (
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
	ID wire.ID // zero exactly when Problem is set
	// Problem says why the source cannot be streamed whole, with a cure.
	Problem error
	// Relations holds the OID of each table, or 0 for one that is missing.
	Relations []uint32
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

func identify(ctx context.Context, q querier, s *Source, publication string) (Identity, error) {
	identity, version, err := identifyTables(ctx, q, s, publication)
	if unsafe := checkDecoding(version); unsafe != nil {
		identity.ID, identity.Problem = wire.ID{}, unsafe
	}
	return identity, err
}

// identifyTables is identify, for a server that decodes as it should.
func identifyTables(ctx context.Context, q querier, s *Source, publication string) (identity Identity, version int, err error) {
	rows, err := readIDs(ctx, q, s.Tables, publication)
	if err != nil {
		return Identity{}, 0, err
	}
	var parts []string
	for i, t := range s.eachColumn {
		parts = append(parts, t.String()+rows[i].id)
	}
	for i, t := range s.Tables {
		row := rows[i]
		identity.Relations, version = append(identity.Relations, row.relation), row.version
		if row.problem != "" && identity.Problem == nil {
			identity.Problem = t.explainProblem(row.problem)
		}
	}
	if identity.Problem == nil {
		identity.ID = digest(parts)
	}
	return identity, version, nil
}

type idRow struct {
	id       string
	problem  problem
	relation uint32
	version  int // of the server
}

// readIDs reads a row for each table, in one round trip.
func readIDs(ctx context.Context, q querier, tables []Table, publication string) ([]idRow, error) {
	rows, batch := make([]idRow, len(tables)), &pgx.Batch{}
	for i, t := range tables {
		batch.Queue(idSQL, t.Schema, t.Name, t.Column.Name, publication).QueryRow(func(found pgx.Row) error {
			row := &rows[i]
			err := found.Scan(&row.id, &row.relation, &row.problem, &row.version)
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
// they agree on it.
func (s *Source) Origin(server string, relations []uint32) wire.ID {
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
