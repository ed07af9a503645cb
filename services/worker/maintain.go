package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	reviewEvery = time.Second
	// handover is how long it can take to hear that a node is loading a snapshot.
	handover = 2 * bus.ReportEvery
)

// keeper keeps a usable snapshot announced. It acts on the state that it finds,
// never on events, so there is nothing for it to miss.
type keeper struct {
	*session
	previous    wire.Announcement // the one before the current
	announcedAt time.Time
	tidied      bool
}

func (s *session) maintain(ctx context.Context) error {
	err := s.Bus.OnRebuild(ctx, func(r wire.RebuildRequest) wire.RebuildTicket { return s.request(ctx, r) })
	if err != nil {
		return err
	}
	k := &keeper{session: s}
	for ok := true; ok; ok = s.review.Wait(ctx, reviewEvery) {
		if err := k.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// watchSwaps calls for a review as soon as the last node has swapped. If the next
// fault came first, the rebuild would seem to have settled nothing, and a run of
// unrelated faults would earn a long backoff.
func (s *session) watchSwaps(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.Roster.Swapped():
		}
		if (chain.Facts{Announced: s.Report().Snapshot, Nodes: s.Roster.Nodes()}).Swapped() {
			s.review.Ring()
		}
	}
}

func (k *keeper) step(ctx context.Context) error {
	k.demand.gather(ctx)
	facts, stream, err := k.survey(ctx)
	if err != nil {
		return err
	}
	k.update(func(r *wire.WorkerReport) { r.Snapshot = facts.Announced })
	if err := k.tidy(ctx, facts, stream); err != nil {
		return err
	}
	order, backoff := k.demand.next(facts)
	k.update(func(r *wire.WorkerReport) { r.BackoffMS = backoff.Milliseconds() })
	if order.cause != "" {
		k.rebuild(ctx, facts, order)
		return nil
	}
	if facts.CheckpointDue() {
		return k.checkpoint(ctx, *facts.Announced)
	}
	return nil
}

func (k *keeper) survey(ctx context.Context) (facts chain.Facts, stream bus.Stream, err error) {
	facts = chain.Facts{ConfiguredRate: k.Rate, Nodes: k.Roster.Nodes()}
	if facts.Source, err = k.identify(ctx); err != nil {
		return facts, stream, err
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
	k.batchMu.Lock()
	joins := k.batch.Joins(after, m)
	k.batchMu.Unlock()
	if joins {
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
	header, filter, ok := k.Own()
	if !ok || header.Scan != current.Header.Scan {
		return nil
	}
	next := current
	next.Header = header
	if err := k.announce(ctx, &current, next, filter); err != nil {
		return err
	}
	k.update(func(r *wire.WorkerReport) { r.Checkpoints++ })
	return nil
}

// announce stores a filter under a new name, and only then points nodes to it.
func (k *keeper) announce(ctx context.Context, current *wire.Announcement, next wire.Announcement, filter *bloom.Filter) error {
	next.Object = fmt.Sprintf("%d-%s", next.Header.Generation, newID())
	k.tidied = false
	if err := k.Bus.Store(ctx, next.Object, next.Header, filter); err != nil {
		return err
	}
	if err := k.Bus.Announce(ctx, next); err != nil {
		return err
	}
	if current != nil {
		k.previous, k.announcedAt = *current, time.Now()
	}
	k.publish(func(r *wire.WorkerReport) { r.Snapshot = &next })
	return nil
}

// tidy removes the snapshots and messages that no one needs. At most the
// previous snapshot outlives its successor, while a node may be reading it.
func (k *keeper) tidy(ctx context.Context, facts chain.Facts, stream bus.Stream) error {
	if !facts.Joins {
		return stream.Purge(ctx, chain.KeepUnjoined(stream.FirstSeq, stream.LastSeq, stream.Bytes))
	}
	if k.tidied {
		return nil
	}
	needed := facts.Announced.Header.After.Seq
	objects, seq := []string{facts.Announced.Object}, facts.Keep(k.previous.Header.After.Seq)
	reading := slices.ContainsFunc(facts.Nodes, func(n wire.NodeReport) bool { return n.Reading != "" && n.Reading == k.previous.Object })
	if reading || time.Since(k.announcedAt) < handover {
		objects, seq = append(objects, k.previous.Object), min(seq, k.previous.Header.After.Seq)
	}
	if err := k.Bus.Sweep(ctx, objects); err != nil {
		return err
	}
	if err := stream.Purge(ctx, seq); err != nil {
		return err
	}
	k.tidied = len(objects) == 1 && seq == needed
	return nil
}
