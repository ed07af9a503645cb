package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// Reviews are frequent only while a witness is awaited.
const reviewEvery, witnessEvery = time.Second, 20 * time.Millisecond

// snapshotter does what the planner says, to keep a usable snapshot announced for one chain and
// one set of columns. Between sessions it only waits, and a scan under way goes on.
type snapshotter struct {
	*Config
	status   *status
	planner  *planner
	identity catalog.Identity

	head   atomic.Pointer[head] // nil between sessions
	review wait.Bell
	cancel context.CancelFunc
	parts  sync.WaitGroup

	// The rest belongs to the goroutine that reviews.
	store           snapshotStore
	build           *build // nil unless a rebuild is under way
	checkpointRests wait.Backoff
	checkpointAt    time.Time // the next try, after a failure
	checkpointError error
}

func startSnapshotter(ctx context.Context, c *Config, s *status, d *planner, identity catalog.Identity) *snapshotter {
	k := &snapshotter{
		Config: c, status: s, planner: d, identity: identity, review: wait.NewBell(), store: snapshotStore{bus: c.Bus},
		checkpointRests: wait.Backoff{First: 2 * reviewEvery, Most: 5 * time.Minute},
	}
	d.newChain()
	ctx, k.cancel = context.WithCancel(ctx)
	k.parts.Go(func() { k.run(ctx) })
	k.parts.Go(func() { k.watchSwaps(ctx) })
	return k
}

// follow gives the snapshotter a session's end of the chain, or nil when that ends.
func (k *snapshotter) follow(h *head) {
	k.head.Store(h)
	k.review.Ring()
}

func (k *snapshotter) stop() {
	k.cancel()
	k.parts.Wait()
	if k.build != nil {
		k.endRebuild(context.Canceled)
	}
	k.status.setProblem(upkeep, nil)
	k.status.publish(func(r *wire.WorkerReport) { r.Snapshot, r.BackoffMS = nil, 0 })
}

func (k *snapshotter) run(ctx context.Context) {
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
		k.status.setProblem(upkeep, err)
		if err != nil {
			_ = k.Bus.Prepare(ctx) // a bucket may have been deleted; the next review tells
		}
	}
}

// watchSwaps calls for a review as soon as the last node has swapped. If the next
// fault came first, the rebuild would seem to have settled nothing, and a run of
// unrelated faults would earn a long backoff.
func (k *snapshotter) watchSwaps(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.Roster.Swapped():
		}
		if (publish.Facts{Announced: k.status.report().Snapshot, Nodes: k.Roster.Nodes()}).Swapped() {
			k.review.Ring()
		}
	}
}

// step is one review. It alone writes to the store, so no purge meets an upload.
func (k *snapshotter) step(ctx context.Context, h *head) error {
	k.planner.gather(ctx)
	facts, stream, err := k.survey(ctx, h)
	if err != nil {
		return err
	}
	step := k.planner.next(facts)
	k.status.update(func(r *wire.WorkerReport) { r.Snapshot, r.BackoffMS = facts.Announced, step.Backoff.Milliseconds() })
	switch step.Action {
	case publish.AnnounceScan:
		k.finishRebuild(ctx, facts.Announced)
		return nil
	case publish.AwaitWitness:
		// A node loads only what the active worker announces, and this process's may have just started.
		k.status.changed.Ring()
		time.AfterFunc(witnessEvery, k.review.Ring)
		return nil
	case publish.CarryOver:
		return k.carry(ctx, *facts.Announced, step.Carried, facts.Stranded.Contents)
	case publish.Idle, publish.StartScan, publish.Checkpoint:
	}
	err = k.store.tidy(ctx, facts, stream, k.build)
	if step.Action == publish.StartScan {
		k.startRebuild(ctx, h, step.Order, facts)
	}
	if step.Action == publish.Checkpoint && err == nil {
		err = k.checkpoint(ctx, *facts.Announced)
	}
	return err
}

// announcedFacts returns the facts that say what is announced, and to whom.
func (k *snapshotter) announcedFacts(ctx context.Context) (facts publish.Facts, err error) {
	facts = publish.Facts{ConfiguredRate: k.Rate, Nodes: k.Roster.Nodes()}
	facts.Announced, err = k.Bus.Announced(ctx)
	if facts.Announced == nil && err == nil {
		facts.Inherited, err = k.Bus.Inherited(ctx)
	}
	return facts, err
}

func (k *snapshotter) survey(ctx context.Context, h *head) (facts publish.Facts, stream bus.Stream, err error) {
	if stream, err = k.Bus.Stream(ctx); err != nil {
		return facts, stream, err
	}
	facts, err = k.announcedFacts(ctx)
	facts.Wanted, facts.Scan, facts.Opening = k.identity.HeaderFor(k.Watch.Deployment()), k.build.state(), h.opening()
	if err != nil || facts.Announced == nil {
		return facts, stream, err
	}
	if stranded, ok := k.Stranded(); ok {
		facts.Stranded = &stranded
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
	if header, own, ok := k.Own(); ok {
		facts.Own, facts.OwnRate, facts.OwnSpelledBytes = &header, own.Filter.Measure().FalsePositiveRate, own.Directory.Bytes()
	}
	return facts, stream, err
}

// checkpoint stores the worker's own filter, so that a new node need not replay
// far and the stream can be cut.
func (k *snapshotter) checkpoint(ctx context.Context, current wire.Announcement) error {
	if time.Now().Before(k.checkpointAt) {
		return k.checkpointError
	}
	header, contents, ok := k.Own()
	if !ok || header.Scan != current.Header.Scan {
		return nil
	}
	next := current
	next.Header = header
	k.checkpointError = k.store.announce(ctx, &current, &next, contents)
	if k.checkpointError != nil {
		k.checkpointAt = time.Now().Add(k.checkpointRests.Next())
		return k.checkpointError
	}
	k.checkpointRests.Reset()
	k.status.publish(func(r *wire.WorkerReport) { r.Snapshot, r.Checkpoints = &next, r.Checkpoints+1 })
	return nil
}

// carry announces the filter from before a restart, under the ids that it has now.
func (k *snapshotter) carry(ctx context.Context, current wire.Announcement, header wire.Header, contents follow.Contents) error {
	next := current
	next.Header = header
	if err := k.store.announce(ctx, &current, &next, contents); err != nil {
		return err
	}
	k.Log.Info("carried the filter over a restart", "generation", header.Generation, "names", header.Names)
	k.status.publish(func(r *wire.WorkerReport) { r.Snapshot, r.Carries = &next, r.Carries+1 })
	return nil
}
