package source

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/hint"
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
func (db *DB) Identify(ctx context.Context, s *Source) (Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return identify(ctx, db.control, s, db.name)
}

func identify(ctx context.Context, q querier, s *Source, publication string) (Identity, error) {
	var identity Identity
	var parts []string
	for _, t := range s.Tables {
		row, err := readID(ctx, q, t, publication)
		if err != nil {
			return Identity{}, err
		}
		identity.Relations = append(identity.Relations, row.relation)
		parts = append(parts, t.String()+row.id)
		if row.problem != "" && identity.Problem == nil {
			identity.Problem = t.explainProblem(row.problem)
		}
	}
	if identity.Problem == nil {
		identity.ID = digest(parts)
	}
	return identity, nil
}

type idRow struct {
	id, problem string
	relation    uint32
}

func readID(ctx context.Context, q querier, t Table, publication string) (idRow, error) {
	var row idRow
	if err := q.QueryRow(ctx, idSQL, t.Schema, t.Name, t.Column.Name, publication).Scan(&row.id, &row.relation, &row.problem); err != nil {
		return row, fmt.Errorf("read the source id of %s: %w", t, err)
	}
	if !t.Rule.deterministic { // id.sql knows the column's collation, but not the index's
		row.problem = "the collation is nondeterministic"
	}
	return row, nil
}

// Origin digests everything that decides which names a worker forwards: the
// server's run, the columns and the key. Two workers may share a chain only if
// they agree on it.
func (s *Source) Origin(server string, relations []uint32) wire.ID {
	parts := []string{server}
	for i, t := range s.Tables {
		parts = append(parts, fmt.Sprint(t, "@", relations[i]))
	}
	return digest(parts)
}

func digest(parts []string) wire.ID {
	slices.Sort(parts)
	sum := sha256.Sum256([]byte(namekey.Version + "\x00" + strings.Join(parts, "\x00")))
	return wire.ID(sum[:])
}

// explainProblem adds the way out to one of id.sql's problems.
func (t Table) explainProblem(problem string) error {
	const orNoFilter = ", or run with --checker postgres"
	var cure string
	switch {
	case ofPublication(problem):
		cure = "run `vacancy attach` as the table's owner"
	case strings.Contains(problem, "view"):
		cure = "name the underlying table, with --where if need be" + orNoFilter
	case strings.Contains(problem, "unlogged"):
		cure = "run ALTER TABLE " + t.SQL() + " SET LOGGED, on each partition if it has any" + orNoFilter
	case strings.Contains(problem, "inheritance"):
		cure = "use declarative partitions" + orNoFilter
	case strings.Contains(problem, "generated"):
		cure = "name its base column, with a --match that does what " + t.Column.generatedFrom + " does"
	case strings.Contains(problem, "nondeterministic"):
		cure = "use a deterministic collation with a unique index on lower()" + orNoFilter
	case strings.Contains(problem, "partition"):
		cure = "pass the partitioned table as --table"
	default:
		cure = "restore it, or restart Vacancy with the right --table and --column"
	}
	return hint.With(fmt.Errorf("%s: %s", t, problem), "%s", cure)
}

// ofPublication reports whether attaching would cure one of id.sql's problems.
func ofPublication(problem string) bool { return strings.Contains(problem, "publi") }
