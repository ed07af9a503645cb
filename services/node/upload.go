package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	uploadBytes = 512 << 10
	swapEvery   = 20 * time.Millisecond
	// maxSwapWait bounds the wait for the token of a server that has gone.
	maxSwapWait = 3 * time.Second
)

var errBroken = errors.New("the chain is broken")

// keepCurrent replaces the live filter whenever it is missing, stopped, or not
// of the announced scan.
func (w *Writer) keepCurrent(ctx context.Context) {
	turns := redisPace(watchEvery / 2)
	for failed := false; turns.wait(ctx, failed); {
		a := w.announced()
		if a == nil || a.Header.Subject != w.Watch.Source().Subject() {
			continue
		}
		state, err := w.lease.State(ctx)
		// A damaged filter waits for another scan, which the reports ask for.
		if failed = err != nil; failed || state.Header.Scan == a.Header.Scan && (state.Broken == "" || state.Damaged) || !w.begin(a.Object) {
			continue
		}
		w.end(ctx, a, w.replace(ctx, *a))
	}
}

// begin reports whether it is time to try object.
func (w *Writer) begin(object string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.setback.object != object {
		w.setback = setback{object: object}
	}
	// RedisBloom's tries each cost a scan, and a plain filter's only an upload.
	rest := chain.Backoff(w.setback.tries)
	if !w.lease.Bloom() {
		rest = min(rest, 10*time.Second)
	}
	if time.Since(w.setback.at) < rest {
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
	// A filter that is evicted as soon as it arrives backs off too.
	if time.Since(w.setback.at) > 5*time.Second+2*chain.Backoff(w.setback.tries) && err == nil {
		w.setback.tries = 0
	}
	w.setback.tries++
	w.setback.at, w.setback.err = time.Now(), err
	w.setback.refused = errors.Is(err, errBroken) || errors.Is(err, wire.ErrUnreadable)
	if err != nil {
		w.Log.Warn("could not put the filter in Redis", "generation", a.Header.Generation, "error", hint.Line(err))
	} else {
		w.Log.Info("swapped the shared filter", "generation", a.Header.Generation)
	}
}

// replace builds a filter under a temporary key, and swaps it in.
func (w *Writer) replace(ctx context.Context, a wire.Announcement) error {
	if err := w.lease.Fits(a.Header); err != nil {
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
	scan, err := w.db.ScanForRebuild(ctx, w.Watch.Source(), a.Header.Source, func(string) {})
	if err != nil {
		return nil, err
	}
	defer scan.Close()
	return upload, scan.Hashes(func(hashes []bloom.Hash) error { return upload.Names(ctx, hashes) })
}

// catchUp feeds build the chain, and swaps it in once that costs no freshness.
func (w *Writer) catchUp(ctx context.Context, build redisfilter.Build) error {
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

	var level time.Time // when next first drew level with the live filter
	for ctx.Err() == nil {
		stream, err := w.Bus.Stream(ctx)
		select {
		case <-ended:
			if lost := next.lost.Load(); lost != nil {
				return *lost
			}
			if broken != nil {
				return fmt.Errorf("%w: %w", errBroken, broken)
			}
		case <-time.After(swapEvery):
		}
		target := stream.LastSeq
		if live := w.live.Load(); live != nil {
			target = min(target, live.last.Load().Seq)
		}
		if err != nil || next.last.Load().Seq < target {
			continue
		}
		if level.IsZero() {
			level = time.Now()
		}
		if swapped, err := w.lease.Swap(ctx, build, time.Since(level) > min(w.Bound/2, maxSwapWait)); swapped || err != nil {
			return err
		}
	}
	return ctx.Err()
}
