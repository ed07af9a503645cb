// Package lookup asks Postgres whether names are taken, without flooding it
// when every node falls back at once. Concurrent look-ups share one statement,
// which starts after they arrived and waits for no timer.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"

	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/source"
)

const (
	// timeout bounds a statement, and separately the wait for one.
	timeout = 2 * time.Second
	// batchNames is where a statement stops taking in further look-ups.
	batchNames = 1000
	maxQueued  = 20_000
)

// ErrBusy means that more names are waiting than Postgres is getting through.
var ErrBusy = errors.New("too many look-ups are waiting for Postgres")

type request struct {
	names   []string
	scope   string
	taken   []bool
	arrived time.Time
	done    chan error
}

func (r *request) Size() int { return len(r.names) }

// Coalescer answers look-ups over a fixed number of connections.
type Coalescer struct {
	db    *source.DB
	pool  *pgxpool.Pool
	watch *source.Watch

	queue      *pace.Queue[*request]
	queued     atomic.Int64 // names
	statements atomic.Uint64
	pings      singleflight.Group
}

// New returns a Coalescer that uses at most conns connections.
func New(ctx context.Context, db *source.DB, watch *source.Watch, conns int32) (*Coalescer, error) {
	pool, err := db.Pool(ctx, conns, timeout, source.ConfirmSettings())
	if err != nil {
		return nil, err
	}
	return &Coalescer{db: db, pool: pool, watch: watch, queue: pace.NewQueue[*request](maxQueued)}, nil
}

// Close closes the connections.
func (c *Coalescer) Close() { c.pool.Close() }

// Ping reports whether Postgres answers. Concurrent calls share one attempt.
func (c *Coalescer) Ping() error {
	_, err, _ := c.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return nil, c.pool.Ping(ctx)
	})
	return err
}

// Statements returns how many statements have been sent.
func (c *Coalescer) Statements() uint64 { return c.statements.Load() }

// Taken reports which names a row holds. There must be at least one; they and
// scope must be text that Postgres accepts.
func (c *Coalescer) Taken(ctx context.Context, names []string, scope string) ([]bool, error) {
	if c.queued.Add(int64(len(names))) > maxQueued {
		c.queued.Add(-int64(len(names)))
		return nil, ErrBusy
	}
	r := &request{names: names, scope: scope, taken: make([]bool, len(names)), arrived: time.Now(), done: make(chan error, 1)}
	c.queue.Offer(r) // it has room for as many requests as there can be names
	select {
	case err := <-r.done:
		return r.taken, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Run serves look-ups until ctx ends.
func (c *Coalescer) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	for range c.pool.Config().MaxConns {
		workers.Go(func() { c.work(ctx) })
	}
	workers.Wait()
	return nil
}

func (c *Coalescer) work(ctx context.Context) {
	var described *source.Source
	var sql string
	for ctx.Err() == nil {
		batch := c.gather(ctx)
		if len(batch) == 0 {
			continue
		}
		if s := c.watch.Source(); s != described {
			described, sql = s, s.ConfirmSQL()
		}
		err := c.ask(ctx, described, sql, batch)
		for _, r := range batch {
			r.done <- err
		}
	}
}

// gather takes the next look-ups, and turns away those that have waited too long.
func (c *Coalescer) gather(ctx context.Context) []*request {
	batch := c.queue.Gather(ctx, batchNames)
	now := time.Now()
	return slices.DeleteFunc(batch, func(r *request) bool {
		c.queued.Add(-int64(len(r.names)))
		late := now.Sub(r.arrived) > timeout
		if late {
			r.done <- ErrBusy
		}
		return late
	})
}

func (c *Coalescer) ask(ctx context.Context, s *source.Source, sql string, batch []*request) error {
	var names, scopes []string
	for _, r := range batch {
		names = append(names, r.names...)
		if s.Scoped() {
			scopes = append(scopes, slices.Repeat([]string{r.scope}, len(r.names))...)
		}
	}
	// A little longer than the server's own limit, which spares the connection.
	ctx, cancel := context.WithTimeout(ctx, timeout+timeout/4)
	defer cancel()
	c.statements.Add(1)
	taken := make([]bool, len(names))
	err := c.db.OnPrimary(ctx, c.pool, func(conn *pgx.Conn) error {
		clear(taken)
		var position int64
		rows, _ := conn.Query(ctx, sql, s.ConfirmArgs(names, scopes)...)
		_, err := pgx.ForEachRow(rows, []any{&position}, func() error {
			taken[position-1] = true
			return nil
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("ask Postgres: %w", err)
	}
	for _, r := range batch {
		taken = taken[copy(r.taken, taken):]
	}
	return nil
}
