package node

import (
	"bufio"
	"context"
	"fmt"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/postgres/scan"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/redisfilter"
)

const (
	uploadBytes = 512 << 10
	swapEvery   = 20 * time.Millisecond
)

func (w *Writer) now() proof.Instant { return proof.At(time.Now(), w.epoch) }

// keepCurrent replaces the live filter whenever it is missing, stopped, or not
// of the announced scan.
func (w *Writer) keepCurrent(ctx context.Context) {
	turns := redisPace(watchEvery / 2)
	for failed := false; turns.wait(ctx, failed); {
		a := w.announced()
		if a == nil || a.Header.Subject != w.subject() {
			continue
		}
		state, err := w.lease.State(ctx)
		failed = err != nil
		if failed || !state.Outdated(*a) {
			continue
		}
		due := w.begin(a.Object)
		if due {
			w.end(ctx, a, w.replace(ctx, *a))
		}
	}
}

// begin reports whether it is time to try object.
func (w *Writer) begin(object string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := w.uploads.Due(object, w.now())
	if !due {
		return false
	}
	w.reading = object
	w.changed.Ring()
	return true
}

func (w *Writer) end(ctx context.Context, a *wire.Announcement, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.changed.Ring()
	w.reading = ""
	if ctx.Err() != nil {
		return
	}
	w.uploads.Ended(err, w.now())
	if err != nil {
		w.Log.Warn("could not put the filter in Redis", "generation", a.Header.Generation, "error", cure.Line(err))
	} else {
		w.Log.Info("swapped the shared filter", "generation", a.Header.Generation)
	}
}

// replace builds a filter under a temporary key, and swaps it in.
func (w *Writer) replace(ctx context.Context, a wire.Announcement) error {
	if err := w.lease.Fits(a.Header); err != nil {
		return err
	}
	// First, since Redis may have room for only one filter.
	if err := w.lease.RemoveFirstFormat(ctx); err != nil {
		return err
	}
	fill := w.copySnapshot
	if w.lease.Bloom() {
		fill = w.scanTable
	}
	upload, err := fill(ctx, a)
	if err != nil {
		return err
	}
	w.returnMemory()
	if err := upload.Finish(ctx); err != nil {
		return err
	}
	return w.catchUp(ctx, upload.Build)
}

func (w *Writer) copySnapshot(ctx context.Context, a wire.Announcement) (*redisfilter.Upload, error) {
	if err := memlimit.Check(a.Header.Geometry.Bytes()); err != nil {
		return nil, err
	}
	header, filter, err := w.Bus.Load(ctx, a.Object)
	if err != nil {
		return nil, err
	}
	upload, err := w.lease.Begin(ctx, header)
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriterSize(uploader{ctx, upload}, uploadBytes)
	if _, err := filter.WriteTo(out); err != nil {
		return nil, err
	}
	return upload, out.Flush()
}

type uploader struct {
	ctx    context.Context
	upload *redisfilter.Upload
}

func (u uploader) Write(data []byte) (int, error) { return len(data), u.upload.Bytes(u.ctx, data) }

// scanTable fills RedisBloom, which cannot take a snapshot's bytes. The announced
// id and message were both read before this scan's snapshot, as a rebuild needs.
func (w *Writer) scanTable(ctx context.Context, a wire.Announcement) (*redisfilter.Upload, error) {
	upload, err := w.lease.Begin(ctx, a.Header)
	if err != nil {
		return nil, err
	}
	rows, err := scan.Open(ctx, w.db, w.Watch.Deployment(), a.Header, func(string) {})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return upload, rows.Hashes(func(hashes []bloom.Hash, _ wire.Keys) error { return upload.Names(ctx, hashes) })
}

// catchUp feeds build the chain, and swaps it in once that costs no freshness.
func (w *Writer) catchUp(ctx context.Context, build sharedfilter.Build) error {
	next := w.newFeed(build, build.Header.After)
	w.next.Store(next)
	defer w.next.Store(nil)
	following, stop := context.WithCancel(ctx)
	var broken error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		broken = w.Bus.Follow(following, next)
	}()
	defer func() { stop(); <-ended }()

	var swap sharedfilter.Swap
	for ctx.Err() == nil {
		stream, err := w.Bus.Stream(ctx)
		select {
		case <-ended:
			if lost := next.lost.Load(); lost != nil {
				return *lost
			}
			if broken != nil {
				return fmt.Errorf("%w: %w", sharedfilter.ErrBroken, broken)
			}
		case <-time.After(swapEvery):
		}
		target := stream.LastSeq
		if live := w.live.Load(); live != nil {
			target = min(target, live.last.Load().Seq)
		}
		if err != nil {
			continue
		}
		due, insist := swap.Due(next.last.Load().Seq, target, w.Bound, w.now())
		if !due {
			continue
		}
		if swapped, err := w.lease.Swap(ctx, build, insist); swapped || err != nil {
			return err
		}
	}
	return ctx.Err()
}
