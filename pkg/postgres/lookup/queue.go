package lookup

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// singleNames is the most spellings that a check of one name asks about.
	singleNames = policy.MaxSpellings
	// batchNames is where a statement stops taking in further look-ups.
	batchNames = 1000
	// maxQueued is how many names may wait in each lane.
	maxQueued = 20_000
	// Once a look-up has waited for backlogAfter, its lane serves the newest first.
	// In order of arrival, each would start just too late to be of use.
	backlogAfter = 500 * time.Millisecond
	// quick is how fast batches must be running to be given the last free connection.
	quick = 100 * time.Millisecond
)

// lane holds waiting look-ups of one kind, oldest first.
type lane struct {
	requests []*request
	names    int
}

// take removes one statement's worth of look-ups.
func (l *lane) take() (batch []*request) {
	newestFirst := time.Since(l.requests[0].arrived) > backlogAfter
	for before := l.names; len(l.requests) > len(batch) && before-l.names < batchNames; {
		i := len(batch)
		if newestFirst {
			i = len(l.requests) - 1 - i
		}
		batch, l.names = append(batch, l.requests[i]), l.names-len(l.requests[i].Names)
	}
	from := 0
	if newestFirst {
		from = len(l.requests) - len(batch)
	}
	l.requests = slices.Delete(l.requests, from, from+len(batch))
	return batch
}

// queue keeps single checks apart from batches. Each kind has its own room and
// its own statements, and they take turns at the connections.
type queue struct {
	conns     int
	changed   wait.Bell
	gathering sync.Mutex

	mu               sync.Mutex
	singles, batches lane
	batchesTurn      bool
	batchesRunning   int
	batchesQuick     bool // the latest one was
}

func newQueue(conns int) *queue { return &queue{conns: conns, changed: wait.NewBell()} }

func (q *queue) laneOf(r *request) *lane {
	if r.single() {
		return &q.singles
	}
	return &q.batches
}

// offer adds r, or answers it with ErrBusy if its lane is full.
func (q *queue) offer(r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.laneOf(r)
	if l.names+len(r.Names) > maxQueued {
		r.done <- ErrBusy
		return
	}
	l.requests, l.names = append(l.requests, r), l.names+len(r.Names)
	q.changed.Ring()
}

// withdraw removes r, and reports whether it was still waiting.
func (q *queue) withdraw(r *request) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.laneOf(r)
	i := slices.Index(l.requests, r)
	if i >= 0 {
		l.requests, l.names = slices.Delete(l.requests, i, i+1), l.names-len(r.Names)
	}
	return i >= 0
}

// gather waits for look-ups that may start, and returns none once ctx has ended.
// Batches must be followed by finishBatches.
func (q *queue) gather(ctx context.Context) []*request {
	// One at a time, or idle workers would each take a single look-up.
	q.gathering.Lock()
	defer q.gathering.Unlock()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-q.changed:
		}
		// Goroutines that are ready to run get to join. When there are none, this
		// costs nothing.
		runtime.Gosched()
		if batch := q.next(); len(batch) > 0 {
			return batch
		}
	}
}

func (q *queue) next() (batch []*request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Slow batches leave a connection to single checks, if there is more than one.
	batchesMay := q.batches.names > 0 && (q.batchesQuick || q.batchesRunning < max(1, q.conns-1))
	switch {
	case batchesMay && (q.batchesTurn || q.singles.names == 0):
		batch, q.batchesTurn = q.batches.take(), false
		q.batchesRunning++
	case q.singles.names > 0:
		batch, q.batchesTurn = q.singles.take(), true
	default:
		return nil
	}
	if q.singles.names+q.batches.names > 0 {
		q.changed.Ring()
	}
	return batch
}

// finishBatches notes the end of a statement of batches.
func (q *queue) finishBatches(took time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.batchesRunning--
	q.batchesQuick = took < quick
	if q.batches.names > 0 {
		q.changed.Ring()
	}
}
