package lookup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
)

// coalescer merges the look-ups that are waiting, and has so many workers answer them.
type coalescer struct {
	watch *watch.Watch
	// serve must finish or requeue each look-up. Those of one part can share a statement.
	serve func(ctx context.Context, parts [][]*request, reviewer *reviewer)

	queue      *queue
	timers     sync.Pool // of *time.Timer
	statements atomic.Uint64
}

func newCoalescer(w *watch.Watch, workers int) *coalescer {
	c := &coalescer{watch: w, queue: newQueue(workers)}
	c.timers.New = func() any { return time.NewTimer(Patience) }
	return c
}

// ask answers q, or fails within the time that the caller has left.
func (c *coalescer) ask(ctx context.Context, left time.Duration, q Question) (Answer, error) {
	switch {
	case ctx.Err() != nil:
		return Answer{}, ctx.Err()
	case left <= 0:
		return Answer{}, errLate
	}
	if n := c.watch.Deployment().Namespace(q.Namespace); n != nil && n.Unusable() != nil {
		return Answer{}, n.Unusable()
	}
	r := &request{Question: q, arrived: time.Now(), done: make(chan error, 1)}
	c.queue.offer(r)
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
	queued := c.queue.withdraw(r)
	switch {
	case ctx.Err() != nil:
		return Answer{}, ctx.Err()
	case queued:
		return Answer{}, ErrBusy
	}
	return Answer{}, errLate
}

// start adds the workers to a group. They run until ctx ends.
func (c *coalescer) start(ctx context.Context, workers *sync.WaitGroup) {
	for range c.queue.conns {
		workers.Go(func() { c.work(ctx) })
	}
}

func (c *coalescer) work(ctx context.Context) {
	reviewer := new(reviewer)
	for batch := c.queue.gather(ctx); len(batch) > 0; batch = c.queue.gather(ctx) {
		began := time.Now()
		c.serve(ctx, byStatement(batch), reviewer)
		if !batch[0].single() {
			c.queue.finishBatches(time.Since(began))
		}
	}
}

// requeue has those of some look-ups that are still wanted tried again.
func (c *coalescer) requeue(part []*request) {
	for _, r := range part {
		if r.wanted() {
			c.queue.offer(r)
		}
	}
}

func finish(part []*request, err error) {
	for _, r := range part {
		r.done <- err
	}
}

func (c *coalescer) compose(parts [][]*request) (*pgx.Batch, error) {
	statements := &pgx.Batch{}
	for _, part := range parts {
		if err := queueStatement(statements, c.watch.Deployment(), part); err != nil {
			return nil, err
		}
	}
	c.statements.Add(uint64(statements.Len()))
	return statements, nil
}

// finishUnlessSuperseded gives some look-ups their answers, or asks again if the catalogs have changed since used was described.
func (c *coalescer) finishUnlessSuperseded(ctx context.Context, part []*request, used *table.Namespace) {
	superseded := c.watch.Superseded(ctx, used.Name, used)
	if superseded {
		c.requeue(part)
	} else {
		finish(part, nil)
	}
}
