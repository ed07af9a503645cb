package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/wire"
)

const reviewEvery = time.Second

// keeper keeps a usable snapshot announced, for one chain and one source id. It
// acts on the state that it finds, never on events, so there is nothing for it to
// miss. Between sessions it only waits, and a scan under way goes on.
type keeper struct {
	*Config
	status   *status
	demand   *demand
	identity source.Identity

	head   atomic.Pointer[head] // nil between sessions
	review pace.Bell
	cancel context.CancelFunc
	parts  sync.WaitGroup

	// The rest belongs to the goroutine that reviews.
	shelf           shelf
	build           *build    // nil unless a rebuild is under way
	carryUntil      time.Time // after which a restart costs a scan
	checkpointRests pace.Backoff
	checkpointAt    time.Time // the next try, after a failure
	checkpointError error
}

func startKeeper(ctx context.Context, c *Config, s *status, d *demand, identity source.Identity) *keeper {
	k := &keeper{
		Config: c, status: s, demand: d, identity: identity, review: pace.NewBell(), shelf: shelf{bus: c.Bus},
		carryUntil:      time.Now().Add(witnessPatience),
		checkpointRests: pace.Backoff{First: 2 * reviewEvery, Most: 5 * time.Minute},
	}
	ctx, k.cancel = context.WithCancel(ctx)
	k.parts.Go(func() { k.run(ctx) })
	k.parts.Go(func() { k.watchSwaps(ctx) })
	return k
}

// follow gives the keeper a session's end of the chain, or nil when that ends.
func (k *keeper) follow(h *head) {
	k.head.Store(h)
	k.review.Ring()
}

func (k *keeper) stop() {
	k.cancel()
	k.parts.Wait()
	if k.build != nil {
		k.endRebuild(context.Canceled)
	}
	k.status.setProblem(upkeep, nil)
	k.status.publish(func(r *wire.WorkerReport) { r.Snapshot, r.BackoffMS = nil, 0 })
}

func (k *keeper) run(ctx context.Context) {
	for k.review.Wait(ctx, reviewEvery) {
		if b := k.build; b != nil && b.scanned.Load() && b.err != nil {
			k.endRebuild(b.err)
		}
		h := k.head.Load()
		if h == nil {
			continue
		}
		err := k.step(ctx, h)
		if ctx.Err() != nil {
			return
		}
		if k.status.setProblem(upkeep, err); err != nil {
			_ = k.Bus.Prepare(ctx) // a bucket may have been deleted; the next review tells
		}
	}
}

// watchSwaps calls for a review as soon as the last node has swapped. If the next
// fault came first, the rebuild would seem to have settled nothing, and a run of
// unrelated faults would earn a long backoff.
func (k *keeper) watchSwaps(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.Roster.Swapped():
		}
		if (chain.Facts{Announced: k.status.report().Snapshot, Nodes: k.Roster.Nodes()}).Swapped() {
			k.review.Ring()
		}
	}
}

// step is one review. It alone writes to the shelf, so no purge meets an upload.
func (k *keeper) step(ctx context.Context, h *head) error {
	k.demand.gather(ctx)
	facts, stream, err := k.survey(ctx, h)
	if err != nil {
		return err
	}
	k.status.update(func(r *wire.WorkerReport) { r.Snapshot = facts.Announced })
	if b := k.build; b != nil && b.scanned.Load() {
		k.finishRebuild(ctx, facts.Announced)
		return nil
	}
	if busy, err := k.carry(ctx, h, facts.Announced); busy || err != nil {
		return err
	}
	if err := k.shelf.tidy(ctx, facts, stream, k.build); err != nil {
		return err
	}
	if k.build == nil {
		order, wait := k.demand.next(facts)
		k.status.update(func(r *wire.WorkerReport) { r.BackoffMS = wait.Milliseconds() })
		if order.cause != "" {
			k.startRebuild(ctx, h, order, facts)
			return nil
		}
	}
	if !facts.CheckpointDue() {
		return nil
	}
	return k.checkpoint(ctx, *facts.Announced)
}

func (k *keeper) survey(ctx context.Context, h *head) (facts chain.Facts, stream bus.Stream, err error) {
	wanted := k.Watch.Source().HeaderFor(k.identity)
	facts = chain.Facts{
		Source: k.identity.ID, Subject: wanted.Subject, Wanted: wanted.Coverage, ConfiguredRate: k.Rate, Nodes: k.Roster.Nodes(),
	}
	if stream, err = k.Bus.Stream(ctx); err != nil {
		return facts, stream, err
	}
	if facts.Announced, err = k.Bus.Announced(ctx); err != nil || facts.Announced == nil {
		return facts, stream, err
	}
	if facts.Stored, err = k.Bus.Stored(ctx, facts.Announced.Object); err != nil {
		return facts, stream, err
	}
	after := facts.Announced.Header.After
	m, err := stream.Message(ctx, after.Seq)
	if err != nil {
		return facts, stream, err
	}
	if h.joins(after, m) {
		facts.ReplayBytes = stream.Bytes / stream.Msgs * (stream.LastSeq - after.Seq)
		facts.Joins, err = stream.WholeAfter(ctx, after.Seq)
	}
	if header, filter, ok := k.Own(); ok {
		facts.Own, facts.OwnRate = &header, filter.Measure().FalsePositiveRate
	}
	return facts, stream, err
}

// checkpoint stores the worker's own filter, so that a new node need not replay
// far and the stream can be cut.
func (k *keeper) checkpoint(ctx context.Context, current wire.Announcement) error {
	if time.Now().Before(k.checkpointAt) {
		return k.checkpointError
	}
	header, filter, ok := k.Own()
	if !ok || header.Scan != current.Header.Scan {
		return nil
	}
	next := current
	next.Header = header
	if k.checkpointError = k.shelf.announce(ctx, &current, &next, filter); k.checkpointError != nil {
		k.checkpointAt = time.Now().Add(k.checkpointRests.Next())
		return k.checkpointError
	}
	k.checkpointRests.Reset()
	k.status.publish(func(r *wire.WorkerReport) { r.Snapshot, r.Checkpoints = &next, r.Checkpoints+1 })
	return nil
}
