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

	"github.com/vacancy/vacancy/pkg/source"
)

// Patience is how long a look-up may take in all, queue included. It leaves time
// to deliver a refusal within 2 s.
const Patience = 1900 * time.Millisecond

// timeout is the server's own limit on a statement.
const timeout = 2 * time.Second

// ErrBusy means that more names are waiting than Postgres is getting through.
var ErrBusy = errors.New("too many look-ups are waiting for Postgres")

var errLate = fmt.Errorf("ask Postgres: %w", context.DeadlineExceeded)

type request struct {
	names     []string
	scope     string
	taken     []bool // set before done
	arrived   time.Time
	done      chan error
	abandoned atomic.Bool
}

func (r *request) single() bool { return len(r.names) <= singleNames }

func (r *request) wanted() bool { return !r.abandoned.Load() }

// Coalescer answers look-ups over a fixed number of connections.
type Coalescer struct {
	db    *source.DB
	pool  *pgxpool.Pool
	watch *source.Watch

	queue      *queue
	timers     sync.Pool // of *time.Timer
	statements atomic.Uint64

	pingPool *pgxpool.Pool
	pings    singleflight.Group
	pinged   time.Time // when the latest began
}

// New returns a Coalescer that uses at most conns connections, and one for Ping.
func New(ctx context.Context, db *source.DB, watch *source.Watch, conns int32) (*Coalescer, error) {
	pool, err := db.Pool(ctx, conns, timeout, source.ConfirmSettings())
	if err != nil {
		return nil, err
	}
	pingPool, err := db.Pool(ctx, 1, pingTimeout, source.ConfirmSettings())
	if err != nil {
		pool.Close()
		return nil, err
	}
	c := &Coalescer{db: db, pool: pool, pingPool: pingPool, watch: watch, queue: newQueue(int(conns))}
	c.timers.New = func() any { return time.NewTimer(Patience) }
	return c, nil
}

// Close closes the connections.
func (c *Coalescer) Close() {
	c.pool.Close()
	c.pingPool.Close()
}

// Statements returns how many statements have been sent.
func (c *Coalescer) Statements() uint64 { return c.statements.Load() }

// Taken reports which names a row holds, or fails within Patience. There must be
// at least one; they and scope must be text that Postgres accepts.
func (c *Coalescer) Taken(ctx context.Context, names []string, scope string) ([]bool, error) {
	return c.TakenWithin(ctx, Patience, names, scope)
}

// TakenWithin is Taken, for a caller that has only so much time left.
func (c *Coalescer) TakenWithin(ctx context.Context, left time.Duration, names []string, scope string) ([]bool, error) {
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case left <= 0:
		return nil, errLate
	}
	r := &request{names: names, scope: scope, arrived: time.Now(), done: make(chan error, 1)}
	if !c.queue.offer(r) {
		return nil, ErrBusy
	}
	timer := c.timers.Get().(*time.Timer)
	defer c.timers.Put(timer)
	defer timer.Stop()
	timer.Reset(left)
	select {
	case err := <-r.done:
		return r.taken, err
	case <-ctx.Done():
	case <-timer.C:
	}
	r.abandoned.Store(true)
	switch queued := c.queue.withdraw(r); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case queued:
		return nil, ErrBusy
	}
	return nil, errLate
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
	reviewer := new(reviewer)
	for batch := c.queue.gather(ctx); len(batch) > 0; batch = c.queue.gather(ctx) {
		if s := c.watch.Source(); s != described {
			described, sql = s, s.ConfirmSQL()
		}
		began := time.Now()
		err := c.ask(ctx, described, sql, batch, reviewer)
		if !batch[0].single() {
			c.queue.finishBatches(time.Since(began))
		}
		for _, r := range batch {
			r.done <- err
		}
	}
}

func (c *Coalescer) ask(ctx context.Context, s *source.Source, sql string, batch []*request, reviewer *reviewer) error {
	// A little longer than the server's own limit, which spares the connection.
	ctx, cancel := context.WithTimeout(ctx, timeout+timeout/4)
	defer cancel()
	err := c.db.OnPrimary(ctx, c.pool, func(conn *pgx.Conn) error {
		// Only now, since callers may have left while we were connecting.
		var names, scopes []string
		size := 0
		for _, r := range batch {
			size += len(r.names)
		}
		taken := make([]bool, size)
		for _, r := range batch {
			if r.wanted() {
				from := len(names)
				names = append(names, r.names...)
				r.taken = taken[from:len(names):len(names)]
				if s.Scoped() {
					scopes = append(scopes, slices.Repeat([]string{r.scope}, len(r.names))...)
				}
			}
		}
		if len(names) == 0 {
			return nil
		}
		c.statements.Add(1)
		reviewer.begin(conn.PgConn(), batch)
		defer reviewer.end(ctx)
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
	return nil
}
