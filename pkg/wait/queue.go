package wait

import (
	"context"
	"runtime"
	"sync"
)

// Queue lets concurrent callers share one round trip, with no timer.
type Queue[T interface{ Size() int }] struct {
	items     chan T
	gathering sync.Mutex
}

// NewQueue returns a queue with room for so many items.
func NewQueue[T interface{ Size() int }](room int) *Queue[T] {
	return &Queue[T]{items: make(chan T, room)}
}

// Offer adds an item, unless there is no room.
func (q *Queue[T]) Offer(item T) bool {
	select {
	case q.items <- item:
		return true
	default:
		return false
	}
}

// Gather waits for an item, then takes those that are waiting until their sizes
// reach enough. It returns none once ctx has ended.
func (q *Queue[T]) Gather(ctx context.Context, enough int) (batch []T) {
	// One at a time, or idle workers would each take a single item.
	q.gathering.Lock()
	defer q.gathering.Unlock()
	select {
	case <-ctx.Done():
		return nil
	case first := <-q.items:
		batch = append(batch, first)
	}
	// Goroutines that are ready to run get to join. When there are none, this
	// costs nothing.
	runtime.Gosched()
	for size := batch[0].Size(); size < enough && len(q.items) > 0; {
		item := <-q.items
		batch, size = append(batch, item), size+item.Size()
	}
	return batch
}
