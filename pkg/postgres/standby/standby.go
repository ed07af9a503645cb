// Package standby sends look-ups to a standby or a pooler, and proves how old each answer is.
//
// Several times a bound, it notes the time and then the primary's WAL position. A standby on the primary's timeline that has
// replayed as far as a note knows every commit from before that note's time. Any transaction may reach another server, as
// behind a pooler, so each one makes its own settings and reads for itself which server it is on.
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

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// Timeout bounds a look-up at the URL, and leaves time to ask the primary instead.
	Timeout        = 700 * time.Millisecond
	connectTimeout = 3 * time.Second // unless the URL has its own
	notesPerBound  = 5
	slowestNotes   = time.Second
	slowestRetries = 2 * time.Second
	// restAfterRefusal keeps a statement that the server refuses from being tried by every check.
	restAfterRefusal = 2 * time.Second
)

// Server is whatever a look-up URL leads to.
type Server struct {
	// Rest, if it is set before Run, stops the notes while the process rests. They cost the primary more than a few look-ups do.
	Rest *idle.Switch

	db     *primary.DB
	pool   *pgxpool.Pool
	demand pgurl.Demand
	bound  time.Duration
	epoch  time.Time

	mu           sync.Mutex
	notes        notes
	settings     settings // as of the latest note
	latest       reading
	problem      error
	refusedUntil time.Time // until then, problem stands even if the server compares well
}

// Open makes no connection yet: the server may be down.
func Open(ctx context.Context, db *primary.DB, url string, conns int32, bound time.Duration) (*Server, error) {
	target, err := pgurl.ParseAny(url)
	if err != nil {
		return nil, fmt.Errorf("--lookup-url: %w", err)
	}
	config := target.Config
	config.MaxConns, config.MinConns = conns+1, 0 // one is for Compare
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler would not keep a prepared statement
	conn.RuntimeParams["application_name"] = db.Name()
	conn.RuntimeParams["client_encoding"] = "UTF8"
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("--lookup-url: %w", err)
	}
	return &Server{
		db: db, pool: pool, demand: target.Demand, bound: bound, epoch: time.Now(), problem: Starting,
	}, nil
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

// LeadsToPrimary reports whether the latest transaction reached the primary itself. It means nothing while there is a Problem.
func (s *Server) LeadsToPrimary() bool { return !s.latestReading().inRecovery }

func (s *Server) latestReading() reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// Run compares the server with the primary until ctx ends, and keeps Problem up to date.
func (s *Server) Run(ctx context.Context) error {
	every := min(s.bound/notesPerBound, slowestNotes)
	retries := wait.Backoff{First: every, Most: slowestRetries}
	for ctx.Err() == nil {
		var err error = Starting
		if !s.Rest.Slow() {
			_, err = s.Compare(ctx)
		}
		s.mu.Lock()
		if time.Now().After(s.refusedUntil) {
			s.problem = err
		}
		s.mu.Unlock()

		pause := every
		if needsNewConnection(err) {
			pause = retries.Next()
		} else {
			retries.Reset()
		}
		wait.Sleep(ctx, pause)
	}
	return nil
}

// needsNewConnection reports whether the next try after err is likely to cost a server a log-in.
func needsNewConnection(err error) bool {
	return err != nil && (ReasonFor(err) == Failing || ReasonFor(err) == Unwanted)
}

// Compare notes the primary's position, and returns the server's age.
func (s *Server) Compare(ctx context.Context) (time.Duration, error) {
	latest, found, err := s.readPrimary(ctx)
	if err != nil {
		return 0, err
	}
	s.mu.Lock()
	s.notes.add(latest)
	s.settings = found
	s.mu.Unlock()
	s.db.Sent().Add(1) // the transaction that follows
	return s.ask(ctx, nil)
}

// Send runs statements in one transaction, and returns how old their knowledge may be, which is within the bound.
// After an error, what they read is void.
func (s *Server) Send(ctx context.Context, statements *pgx.Batch) (time.Duration, error) {
	age, err := s.ask(ctx, statements.QueuedQueries)
	if err == nil {
		return age, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problem = err
	if primary.Code(err) != "" {
		s.refusedUntil = time.Now().Add(restAfterRefusal)
	}
	return 0, err
}

// ask runs look-ups, or none, and judges the server that ran them.
func (s *Server) ask(ctx context.Context, lookups []*pgx.QueuedQuery) (time.Duration, error) {
	// The server's own statement_timeout should strike first, since giving up here costs the connection.
	ctx, cancel := context.WithTimeout(ctx, 2*Timeout)
	defer cancel()
	s.mu.Lock()
	with := s.settings
	s.mu.Unlock()
	seen, err := s.transact(ctx, with, lookups)
	if err != nil {
		return 0, err
	}
	age, err := s.judge(seen)
	if errors.Is(err, Unwanted) {
		s.pool.Reset() // new connections try the URL's other hosts
	}
	return age, err
}

// judge records a reading, and returns its age if that is within the bound.
func (s *Server) judge(seen reading) (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = seen
	if !s.demand.Accepts(seen.inRecovery, seen.readOnlyByDefault) {
		return 0, Unwanted
	}
	s.notes.awaitVetting(seen.sighting)
	age, err := s.notes.age(seen.sighting)
	switch {
	case errors.Is(err, NotStreaming) && seen.timelines.hidden():
		return 0, cure.With(NeedsGrant, "on the primary, run GRANT pg_read_all_stats TO %s", pgx.Identifier{seen.role}.Sanitize())
	case age > s.bound:
		return 0, Lagging
	}
	return age, err
}
