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

	"github.com/vacancy/vacancy/internal/postgres/standby"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Patience is how long a look-up may take in all, queue included. It leaves time
// to deliver a refusal within 2 s.
const Patience = 1900 * time.Millisecond

// timeout is the server's own limit on a statement.
const timeout = 2 * time.Second

// ErrBusy means that more names are waiting than Postgres is getting through.
var ErrBusy = errors.New("too many look-ups are waiting for Postgres")

var errLate = fmt.Errorf("ask Postgres: %w", context.DeadlineExceeded)

// Question asks about some names of one namespace. There must be at least one; they,
// Scope and Exclude must be values that Postgres accepts.
type Question struct {
	Names                     []string
	Namespace, Scope, Exclude string
	// Own also asks which of the names the row left out holds.
	Own bool
	// KeyKind is the kind of key that the names were found to be, or "".
	KeyKind string
	// Spelled asks for the names as they are stored, in place of their holders.
	Spelled bool
	// Bulk has it wait among the batches, however few its names.
	Bulk bool
}

// Stored is a row's own spelling of one of the names of a Question.
type Stored struct {
	Index int // in Names
	Name  string
}

// Holder is what holds a name. The zero Holder is nothing.
type Holder struct {
	Taken, Held bool
	// If the name can be remembered, these are its row's bucket and the statement's xmin.
	Bucket uint32
	Xmin   uint64
}

// Answer has a Holder for each name of a Question.
type Answer struct {
	Holders []Holder
	// Own says of each name whether the row left out holds it, byte for byte. It is nil unless that was asked.
	Own     []bool
	Stored  []Stored      // if the Question was Spelled
	CacheID wire.ID       // that the statement was built under
	Age     time.Duration // of its knowledge; 0 from the primary
}

type request struct {
	Question
	answer    Answer // set before done
	arrived   time.Time
	done      chan error
	abandoned atomic.Bool
}

func (r *request) single() bool { return len(r.Names) <= singleNames && !r.Bulk }

func (r *request) wanted() bool { return !r.abandoned.Load() }

// Coalescer answers look-ups over a fixed number of connections.
type Coalescer struct {
	db    *source.DB
	pool  *pgxpool.Pool
	watch *source.Watch
	// standby, if set, is asked in place of the primary.
	standby *standby.Server

	// trouble is nil with only one namespace.
	trouble *trouble

	queue      *queue
	timers     sync.Pool // of *time.Timer
	statements atomic.Uint64

	pingPool *pgxpool.Pool
	pings    singleflight.Group
	lastPing atomic.Pointer[ping]
}

// New returns a Coalescer that uses at most conns connections, and one for Ping.
// With several namespaces, it has one more for those in trouble.
func New(ctx context.Context, db *source.DB, watch *source.Watch, conns int32) (*Coalescer, error) {
	names, settings := watch.Source().Namespaces(), source.ConfirmSettings()
	if len(names) > 1 {
		settings["lock_timeout"] = sharedLockPatience.String()
	}
	c, err := open(ctx, db, watch, conns, settings)
	if err != nil {
		return nil, err
	}
	c.pingPool, err = db.Pool(ctx, 1, pingTimeout, settings)
	if err == nil && len(names) > 1 {
		err = c.prepareForTrouble(ctx, names)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func open(ctx context.Context, db *source.DB, watch *source.Watch, conns int32, settings map[string]string) (*Coalescer, error) {
	pool, err := db.Pool(ctx, conns, timeout, settings)
	c := &Coalescer{db: db, pool: pool, watch: watch, queue: newQueue(int(conns))}
	c.timers.New = func() any { return time.NewTimer(Patience) }
	return c, err
}

// Via returns a Coalescer that asks server instead, over as many connections. It
// needs its own Run, and no Close.
func (c *Coalescer) Via(server *standby.Server) *Coalescer {
	via := &Coalescer{db: c.db, pool: c.pool, watch: c.watch, standby: server, trouble: c.trouble, queue: newQueue(c.queue.conns)}
	via.timers.New = c.timers.New
	return via
}

// Close closes the connections.
func (c *Coalescer) Close() {
	c.pool.Close()
	if c.pingPool != nil {
		c.pingPool.Close()
	}
	if c.trouble != nil {
		c.trouble.aside.pool.Close()
	}
}

// Statements returns how many statements have been sent.
func (c *Coalescer) Statements() uint64 {
	if c.trouble != nil && c.standby == nil && !c.isAside() {
		return c.statements.Load() + c.trouble.aside.statements.Load()
	}
	return c.statements.Load()
}

// Ask answers q, or fails within the time that the caller has left.
func (c *Coalescer) Ask(ctx context.Context, left time.Duration, q Question) (Answer, error) {
	answer, err := c.enqueue(ctx, left, q)
	if last := c.lastPing.Load(); err != nil && ctx.Err() == nil && last != nil {
		last.sound.Store(false)
	}
	return answer, err
}

func (c *Coalescer) enqueue(ctx context.Context, left time.Duration, q Question) (Answer, error) {
	switch {
	case ctx.Err() != nil:
		return Answer{}, ctx.Err()
	case left <= 0:
		return Answer{}, errLate
	}
	if s := c.watch.Source().Namespace(q.Namespace); s != nil && s.Unusable() != nil {
		return Answer{}, s.Unusable()
	}
	if c.trouble.has(q.Namespace) && !c.isAside() {
		if c.standby != nil {
			return Answer{}, errTroubled
		}
		return c.trouble.aside.Ask(ctx, left, q)
	}
	r := &request{Question: q, arrived: time.Now(), done: make(chan error, 1)}
	if !c.queue.offer(r) {
		return Answer{}, ErrBusy
	}
	timer := c.timers.Get().(*time.Timer)
	defer c.timers.Put(timer)
	defer timer.Stop()
	timer.Reset(left)
	select {
	case err := <-r.done:
		if err != nil {
			return Answer{}, err
		}
		return r.answer, nil
	case <-ctx.Done():
	case <-timer.C:
	}
	r.abandoned.Store(true)
	switch queued := c.queue.withdraw(r); {
	case ctx.Err() != nil:
		return Answer{}, ctx.Err()
	case queued:
		return Answer{}, ErrBusy
	}
	return Answer{}, errLate
}

// Run serves look-ups until ctx ends.
func (c *Coalescer) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	for range c.queue.conns {
		workers.Go(func() { c.work(ctx) })
	}
	if c.trouble != nil && c.standby == nil {
		workers.Go(func() { c.trouble.aside.work(ctx) })
	}
	workers.Wait()
	return nil
}

func (c *Coalescer) work(ctx context.Context) {
	reviewer := new(reviewer)
	for batch := c.queue.gather(ctx); len(batch) > 0; batch = c.queue.gather(ctx) {
		began := time.Now()
		c.serve(ctx, byStatement(batch), reviewer)
		if !batch[0].single() {
			c.queue.finishBatches(time.Since(began))
		}
	}
}

// serve answers some look-ups, or passes them on.
func (c *Coalescer) serve(ctx context.Context, parts [][]*request, reviewer *reviewer) {
	described := c.watch.Source()
	err := c.ask(ctx, parts, reviewer)
	// One namespace's fault, such as a renamed column, must not fail the others.
	ofNamespace := c.standby == nil && mayBeOfNamespace(err)
	for _, part := range parts {
		name := part[0].Namespace
		switch {
		case err == nil && c.watch.Superseded(ctx, name, described.Namespace(name)):
			c.requeue(part)
		case !ofNamespace:
			if err == nil && c.isAside() {
				c.trouble.mark(name, false)
			}
			finish(part, err)
		case len(parts) > 1:
			c.serve(ctx, [][]*request{part}, reviewer)
		case c.trouble != nil && !c.isAside():
			c.trouble.mark(name, true)
			c.trouble.aside.requeue(part)
		default:
			c.retry(ctx, part, described.Namespace(name), err)
		}
	}
}

// retry queues one namespace's look-ups again if they may fare better, and otherwise fails them.
func (c *Coalescer) retry(ctx context.Context, part []*request, described *source.Source, err error) {
	again := source.Locked(err) && c.isAside()
	if source.Outdated(err) {
		again = c.watch.Redescribe(ctx, part[0].Namespace, described)
	}
	if again {
		c.requeue(part)
	} else {
		finish(part, err)
	}
}

// requeue has those of some look-ups that are still wanted tried again.
func (c *Coalescer) requeue(part []*request) {
	for _, r := range part {
		if r.wanted() && !c.queue.offer(r) {
			r.done <- ErrBusy
		}
	}
}

func finish(part []*request, err error) {
	for _, r := range part {
		r.done <- err
	}
}

// ask sends a statement for each namespace's part, all in one round trip.
func (c *Coalescer) ask(ctx context.Context, parts [][]*request, reviewer *reviewer) error {
	if c.standby != nil {
		return c.askStandby(ctx, parts)
	}
	// A little longer than the server's own limit, which spares the connection.
	ctx, cancel := context.WithTimeout(ctx, timeout+timeout/4)
	defer cancel()
	err := c.db.OnPrimary(ctx, c.pool, func(conn *pgx.Conn) error {
		// Only now, since callers may have left while we were connecting.
		statements, err := c.compose(parts)
		if err != nil || statements.Len() == 0 {
			return err
		}
		c.watch.QueueReading(statements)
		reviewer.begin(conn.PgConn(), slices.Concat(parts...))
		defer reviewer.end(ctx)
		return c.watch.Send(ctx, conn, statements)
	})
	if err != nil {
		return fmt.Errorf("ask Postgres: %w", err)
	}
	return nil
}

func (c *Coalescer) askStandby(ctx context.Context, parts [][]*request) error {
	statements, err := c.compose(parts)
	if err != nil || statements.Len() == 0 {
		return err
	}
	if err := c.watch.ReadCatalogs(ctx); err != nil {
		return err
	}
	age, err := c.standby.Send(ctx, statements)
	for _, r := range slices.Concat(parts...) {
		r.answer.Age = age
	}
	return err
}

func (c *Coalescer) compose(parts [][]*request) (*pgx.Batch, error) {
	statements := &pgx.Batch{}
	for _, part := range parts {
		if err := queueStatement(statements, c.watch.Source(), part); err != nil {
			return nil, err
		}
	}
	c.statements.Add(uint64(statements.Len()))
	return statements, nil
}
