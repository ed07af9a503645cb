package worker

import (
	"cmp"
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	rebuildsRemembered = 10
	progressEvery      = 200 * time.Millisecond
)

// rebuild makes one scan and announces it. A failure is reported, and the next
// review tries again.
func (k *keeper) rebuild(ctx context.Context, facts chain.Facts, o order) {
	k.Log.Info("rebuilding", "generation", o.generation, "cause", o.cause)
	k.publish(func(r *wire.WorkerReport) {
		r.Scans++
		r.Rebuilding = &wire.Rebuild{Generation: o.generation, Cause: o.cause, Phase: wire.Waiting, Started: time.Now()}
	})
	header, filter, err := k.scan(ctx, facts.Source, o)
	if err == nil {
		k.progress(func(r *wire.Rebuild) { r.Phase, r.Rows = wire.Storing, header.Names })
		err = k.announce(ctx, facts.Announced, wire.Announcement{Header: header, Chosen: o.chosen, ConfiguredRate: k.Rate}, filter)
	}
	k.demand.ended(o, err == nil)

	ended := *k.Report().Rebuilding
	if ended.Phase = wire.Done; err != nil {
		ended.Phase, ended.Error = wire.Failed, hint.Line(err)
		k.Log.Warn("rebuild failed", "generation", o.generation, "error", ended.Error)
	} else {
		k.Log.Info("rebuilt", "generation", o.generation, "names", header.Names, "bytes", header.Geometry.Bytes(), "ms", ended.ElapsedMS)
	}
	k.publish(func(r *wire.WorkerReport) {
		if err != nil {
			r.FailedScans++
		}
		r.Rebuilding = nil
		r.Rebuilds = append(r.Rebuilds[max(0, len(r.Rebuilds)+1-rebuildsRemembered):], ended)
	})
}

func (k *keeper) progress(change func(*wire.Rebuild)) {
	k.publish(func(r *wire.WorkerReport) { change(r.Rebuilding) })
}

// scan builds a filter that is complete up to a message of the chain. The order
// is what makes it so: the id (read by the caller), then the message, and only
// then the snapshot.
func (k *keeper) scan(ctx context.Context, id wire.ID, o order) (wire.Header, *bloom.Filter, error) {
	s := k.Watch.Source()
	header := wire.Header{
		Scan: newID(), Generation: o.generation, Source: id, Subject: s.Subject(),
		After: k.last(), Rate: cmp.Or(o.chosen.Rate, k.Rate),
	}
	scan, err := k.DB.ScanForRebuild(ctx, s, id, func(blocker string) {
		k.progress(func(r *wire.Rebuild) { r.Blocker = blocker })
	})
	if err != nil {
		return header, nil, err
	}
	defer scan.Close()

	k.progress(func(r *wire.Rebuild) { r.Phase, r.Blocker = wire.Counting, "" })
	total, err := scan.Count()
	if err != nil {
		return header, nil, err
	}
	header.Capacity = chain.Capacity(total, o.chosen.Capacity)
	if header.Geometry, err = bloom.Size(header.Capacity, header.Rate); err != nil {
		return header, nil, err
	}

	k.progress(func(r *wire.Rebuild) { r.Phase, r.Total = wire.Scanning, total })
	filter := bloom.New(header.Geometry)
	shown := time.Now()
	err = scan.Hashes(func(hashes []bloom.Hash) error {
		filter.Fill(hashes)
		header.Names += uint64(len(hashes))
		if time.Since(shown) >= progressEvery {
			shown = time.Now()
			k.progress(func(r *wire.Rebuild) { r.Rows = header.Names })
		}
		return nil
	})
	return header, filter, err
}
