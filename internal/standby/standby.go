// Package standby sends look-ups to a replica or a pooler, and proves how old each
// answer is. It keeps no session state there, and any transaction may reach another
// server.
package standby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/internal/backoff"
	"github.com/vacancy/vacancy/internal/pgurl"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/source"
)

const (
	// Timeout bounds a transaction, and leaves time to ask the primary instead.
	Timeout       = 700 * time.Millisecond
	notesPerBound = 5
	slowestNotes  = time.Second
	// restAfterRefusal keeps a statement that the server refuses from being tried by every check.
	restAfterRefusal = 2 * time.Second
)

// identitySQL has the columns of a sighting, but for its position. Either control
// function can be the one to know of a new timeline.
const identitySQL = `SELECT (SELECT system_identifier FROM pg_catalog.pg_control_system()),
	(SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()),
	greatest((SELECT timeline_id FROM pg_catalog.pg_control_checkpoint()), (SELECT min_recovery_end_timeline FROM pg_catalog.pg_control_recovery())),
	(extract(epoch FROM pg_catalog.pg_postmaster_start_time()) * 1000000)::int8, pg_catalog.pg_is_in_recovery(), `

// noteSQL steps back over a page's header, which an idle standby would never reach.
const noteSQL = identitySQL + `position - CASE WHEN position % bytes_per_wal_segment = 40 THEN 40 WHEN position % wal_block_size = 24 THEN 24 ELSE 0 END,
	(SELECT coalesce(string_agg(quote_ident(name), ','), '') FROM unnest(current_schemas(false)) name), current_setting('TimeZone')
	FROM pg_catalog.pg_control_init(), LATERAL (SELECT (pg_catalog.pg_current_wal_insert_lsn() - '0/0')::int8) insertion(position)`

const sightSQL = identitySQL + `coalesce(pg_catalog.pg_last_wal_replay_lsn() - '0/0', 0)::int8`

const settingsSQL = `SELECT pg_catalog.set_config(name, value, true) FROM (VALUES ('row_security', 'off'), ('jit', 'off'), ('enable_seqscan', 'off'),
	('search_path', $1), ('TimeZone', $2), ('statement_timeout', $3)) settings(name, value)`

// Server is whatever a look-up URL leads to.
type Server struct {
	primary *source.DB
	pool    *pgxpool.Pool
	bound   time.Duration
	epoch   time.Time

	mu           sync.Mutex
	notes        notes
	path, zone   string // the primary's settings
	problem      error
	refusedUntil time.Time
}

// Open makes no connection yet: the server may be down.
func Open(ctx context.Context, primary *source.DB, url string, conns int32, bound time.Duration) (*Server, error) {
	target, err := pgurl.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("--lookup-url: %w", err)
	}
	config := target.Config
	config.MaxConns, config.MinConns = conns+1, 0 // one is for Compare
	conn := config.ConnConfig
	conn.ValidateConnect, conn.ConnectTimeout = nil, cmp.Or(conn.ConnectTimeout, 3*time.Second)
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // a prepared statement is session state
	conn.RuntimeParams["application_name"], conn.RuntimeParams["client_encoding"] = primary.Name(), "UTF8"
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("--lookup-url: %w", err)
	}
	return &Server{primary: primary, pool: pool, bound: bound, epoch: time.Now(), problem: Starting}, nil
}

// Close closes the connections.
func (s *Server) Close() { s.pool.Close() }

func (s *Server) now() proof.Instant { return proof.At(time.Now(), s.epoch) }

// Problem says why the server is not worth asking now, or returns nil.
func (s *Server) Problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problem
}

// ReasonFor returns the reason behind a Problem.
func ReasonFor(problem error) Reason {
	reason, _ := errors.AsType[Reason](problem)
	return cmp.Or(reason, Failing)
}

// Run compares the server with the primary until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	every := min(s.bound/notesPerBound, slowestNotes)
	retries := backoff.Backoff{First: every, Most: 2 * time.Second}
	for wait := time.Duration(0); pace.Sleep(ctx, wait); {
		_, err := s.Compare(ctx)
		if wait = every; err != nil && ReasonFor(err) == Failing {
			wait = retries.Next()
		} else {
			retries.Reset()
		}
		s.mu.Lock()
		if time.Now().After(s.refusedUntil) {
			s.problem = err
		}
		s.mu.Unlock()
	}
	return nil
}

// Compare notes the primary's position, and returns the server's age.
func (s *Server) Compare(ctx context.Context) (time.Duration, error) {
	note := sighting{at: s.now()}
	var path, zone string
	err := s.primary.ReadPrimary(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, noteSQL).Scan(append(note.columns(), &path, &zone)...)
	})
	if err != nil {
		return 0, fmt.Errorf("read the primary's position: %w", err)
	}
	s.mu.Lock()
	s.notes.note(note)
	s.path, s.zone = path, zone
	s.mu.Unlock()
	return s.send(ctx, nil)
}

func (s *sighting) columns() []any {
	return []any{&s.system, &s.database, &s.timeline, &s.started, &s.inRecovery, &s.position}
}

// Send runs statements in one transaction, and returns how old their knowledge may
// be, which is within the bound. After an error, what they read is void.
func (s *Server) Send(ctx context.Context, statements *pgx.Batch) (time.Duration, error) {
	age, err := s.send(ctx, statements.QueuedQueries)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.problem = err; source.Code(err) != "" {
			s.refusedUntil = time.Now().Add(restAfterRefusal)
		}
	}
	return age, err
}

func (s *Server) send(ctx context.Context, statements []*pgx.QueuedQuery) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Timeout)
	defer cancel()
	var seen sighting
	batch := &pgx.Batch{}
	// By name, so that the look-up's snapshot is later than the sighting.
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY")
	s.mu.Lock()
	batch.Queue(settingsSQL, s.path, s.zone, fmt.Sprint(Timeout.Milliseconds()))
	s.mu.Unlock()
	if len(statements) > 0 {
		s.primary.QueueTurn(batch)
	}
	batch.Queue(sightSQL).QueryRow(func(row pgx.Row) error { return row.Scan(seen.columns()...) })
	batch.QueuedQueries = append(batch.QueuedQueries, statements...)
	batch.Queue("COMMIT")
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return 0, hint.With(err, "check that server, and its role's grants; `vacancy doctor` tries it")
	}
	seen.at = s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	age, err := s.notes.age(seen)
	if age > s.bound {
		return 0, Lagging
	}
	return age, err
}
