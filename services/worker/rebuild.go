package worker

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/scan"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	rebuildsRemembered = 10
	progressEvery      = 200 * time.Millisecond
	// firstHold is how long a rebuild that is waiting for a transaction keeps the
	// stream from being purged.
	firstHold = 2 * time.Second
)

// build is one rebuild. It scans beside the reviews, which go on purging.
type build struct {
	publish.Order
	expected uint64      // names, by the last filter; 0 if there is none to go by
	scanned  atomic.Bool // and so the next three are set
	header   wire.Header
	follow.Contents
	err error

	mu        sync.Mutex
	needs     uint64    // the message that its filter will be complete up to
	holdUntil time.Time // zero once it is reading rows
	purged    bool
}

func (b *build) state() publish.ScanState {
	switch {
	case b == nil:
		return publish.NoScan
	case b.scanned.Load():
		return publish.Scanned
	}
	return publish.Scanning
}

// spare returns how far a purge up to seq may go.
func (b *build) spare(seq uint64) uint64 {
	if b == nil {
		return seq
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.holdUntil.IsZero() || time.Now().Before(b.holdUntil) {
		return min(seq, b.needs)
	}
	b.purged = b.purged || seq > b.needs
	return seq
}

// hold keeps purges from passing seq, for a while.
func (b *build) hold(seq uint64, d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.needs, b.holdUntil, b.purged = seq, time.Now().Add(d), false
}

// holdForGood stops purges from passing the held message. It reports false if one already has.
func (b *build) holdForGood() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holdUntil = time.Time{}
	return !b.purged
}

func (k *snapshotter) startRebuild(ctx context.Context, h *head, o publish.Order, facts publish.Facts) {
	// A capacity may have been chosen for larger machines.
	if o.Chosen.Capacity > publish.MinCapacity {
		if err := k.checkRoom(ctx, o.Chosen.Capacity, cmp.Or(o.Chosen.Rate, k.Rate)); err != nil {
			k.Log.Warn("the chosen capacity is dropped", "cause", err)
			o.Chosen.Capacity = 0
		}
	}
	k.Log.Info("rebuilding", "generation", o.Generation, "cause", o.Cause)
	k.status.publish(func(r *wire.WorkerReport) {
		r.Scans++
		r.Rebuilding = &wire.Rebuild{Generation: o.Generation, Cause: o.Cause, Phase: wire.Waiting, Started: time.Now()}
	})
	b := &build{Order: o, expected: facts.ExpectedNames()}
	k.build = b
	k.parts.Go(func() {
		b.err = k.scan(ctx, h, b)
		b.scanned.Store(true)
		k.review.Ring()
	})
}

// finishRebuild announces what was scanned. After a failure, a later review starts again.
func (k *snapshotter) finishRebuild(ctx context.Context, current *wire.Announcement) {
	b := k.build
	next, err := wire.Announcement{Header: b.header, Choice: wire.Choice{Chosen: b.Chosen, ConfiguredRate: k.Rate}}, b.err
	if err == nil {
		k.progress(func(r *wire.Rebuild) { r.Phase, r.Rows = wire.Storing, b.header.Names })
		err = k.store.announce(ctx, current, &next, b.Contents)
	}
	if err == nil {
		k.status.update(func(r *wire.WorkerReport) { r.Snapshot = &next })
	}
	k.endRebuild(err)
}

func (k *snapshotter) endRebuild(err error) {
	b, ended := k.build, *k.status.report().Rebuilding
	k.build = nil
	k.planner.ended(b.Order, err == nil)
	ended.Phase = wire.Done
	if err != nil {
		ended.Phase, ended.Error = wire.Failed, cure.FaultOf(primary.Explain(err))
		k.Log.Warn("rebuild failed", "generation", b.Generation, "error", ended.Error)
	} else {
		k.Log.Info("rebuilt", "generation", b.Generation, "names", b.header.Names, "bytes", b.header.Geometry.Bytes(), "ms", ended.ElapsedMS)
	}
	k.status.publish(func(r *wire.WorkerReport) {
		if err != nil {
			r.FailedScans++
		}
		r.Rebuilding = nil
		r.Rebuilds = append(r.Rebuilds[max(0, len(r.Rebuilds)+1-rebuildsRemembered):], ended)
	})
}

func (k *snapshotter) progress(change func(*wire.Rebuild)) {
	k.status.publish(func(r *wire.WorkerReport) { change(r.Rebuilding) })
}

// openScan returns a scan, and the message that it is complete up to. The order is
// what makes it so: the id (read by the session), then the message, and only then
// the snapshot. If that was so long in coming that the message is gone, it starts
// again, and holds the stream for longer.
func (k *snapshotter) openScan(ctx context.Context, h *head, s *table.Deployment, b *build) (*scan.Scan, wire.Link, error) {
	for hold := firstHold; ; {
		after, began := cmp.Or(k.head.Load(), h).last(), time.Now()
		b.hold(after.Seq, hold)
		rows, err := scan.Open(ctx, k.DB, s, b.header, func(blocker string) {
			k.progress(func(r *wire.Rebuild) { r.Blocker = blocker })
		})
		if err != nil {
			return nil, after, err
		}
		inTime := b.holdForGood()
		if inTime {
			return rows, after, nil
		}
		rows.Close()
		hold = 2 * time.Since(began)
	}
}

// scan fills in b's header and filter.
func (k *snapshotter) scan(ctx context.Context, h *head, b *build) error {
	s, header := k.Watch.Deployment(), &b.header
	*header = k.identity.HeaderFor(s)
	rows, after, err := k.openScan(ctx, h, s, b)
	if err != nil {
		return err
	}
	defer rows.Close()
	header.Scan, header.Generation, header.After, header.Rate = newID(), b.Generation, after, cmp.Or(b.Chosen.Rate, k.Rate)
	header.Position = rows.Position

	// Going by the last filter spares a count. If that is out by over a twentieth, a second pass sizes the filter right.
	if b.expected > 0 {
		if err := k.fill(rows, b, b.expected); err != nil || publish.Suits(header.Capacity, header.Names, b.Chosen.Capacity) {
			return err
		}
		return k.fill(rows, b, header.Names)
	}
	k.progress(func(r *wire.Rebuild) { r.Phase, r.Blocker = wire.Counting, "" })
	total, err := rows.Count()
	if err != nil {
		return err
	}
	return k.fill(rows, b, total)
}

// fill reads every name into a new filter, sized for so many.
func (k *snapshotter) fill(rows *scan.Scan, b *build, total uint64) (err error) {
	header := &b.header
	header.Names, header.Capacity, b.Contents = 0, publish.Capacity(total, b.Chosen.Capacity), follow.Contents{}
	if header.Geometry, err = bloom.Size(header.Capacity, header.Rate); err != nil {
		return err
	}
	// The worker's own node holds another meanwhile.
	if err := memlimit.Check(2 * header.Geometry.Bytes()); err != nil {
		return err
	}

	k.progress(func(r *wire.Rebuild) { r.Phase, r.Blocker, r.Total = wire.Scanning, "", total })
	b.Filter = bloom.New(header.Geometry)
	if len(header.Coverage.Spelled()) > 0 {
		b.Directory = new(directory.Directory)
	}
	shown := time.Now()
	err = rows.Hashes(func(hashes []bloom.Hash, spellings wire.Keys) error {
		b.Filter.Fill(hashes)
		b.Directory.Add(spellings)
		header.Names += uint64(len(hashes))
		if time.Since(shown) >= progressEvery {
			shown = time.Now()
			k.progress(func(r *wire.Rebuild) { r.Rows, r.Total = header.Names, max(total, header.Names) })
			k.fitDirectory(b)
		}
		return nil
	})
	header.SpelledBytes = b.Directory.Bytes()
	return err
}

// fitDirectory gives up a directory that has grown too large, so that its size never costs the filter.
func (k *snapshotter) fitDirectory(b *build) {
	err := memlimit.CheckDirectory(2*b.Directory.Bytes(), 2*b.header.Geometry.Bytes())
	if err != nil && b.Directory != nil {
		k.Log.Warn("the snapshot will have no spellings", "cause", cure.Line(err))
		b.Directory = nil
	}
}
