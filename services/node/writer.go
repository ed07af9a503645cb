package node

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	leaseTerm  = 2 * time.Second
	renewEvery = 250 * time.Millisecond
)

// Writer keeps the filter in Redis while it holds the lease. All that it knows
// of that filter it reads from Redis, so another writer can go on from anywhere.
type Writer struct {
	Config
	db    *primary.DB
	lease redisfilter.Lease
	epoch time.Time

	changed    wait.Bell
	holding    atomic.Bool
	live, next atomic.Pointer[feed]
	leaseErr   atomic.Pointer[error]

	mu      sync.Mutex
	reading string // the snapshot being uploaded
	uploads sharedfilter.Uploads
}

// NewWriter returns a writer, which runs as part of a Shared.
func NewWriter(c Config, id string, db *primary.DB, store *redisfilter.Store) *Writer {
	return &Writer{Config: c, db: db, lease: store.Lease(id), epoch: time.Now(), uploads: sharedfilter.Uploads{Scans: store.Bloom()}}
}

func (w *Writer) run(ctx context.Context, changed wait.Bell) {
	w.changed = changed
	turns := redisPace(renewEvery)
	for ok := true; ok; ok = turns.wait(ctx, w.leaseErr.Load() != nil) {
		held := w.claim(ctx)
		if held {
			w.hold(ctx)
		}
	}
	release, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	w.lease.Release(release)
}

// claim takes or extends the lease. A Redis that is out of memory or read-only
// fails only here, and goes on answering the node's reads.
func (w *Writer) claim(ctx context.Context) bool {
	held, err := w.lease.Hold(ctx, leaseTerm)
	if err != nil {
		w.leaseErr.Store(&err)
	} else {
		w.leaseErr.Store(nil)
	}
	return held
}

// hold works until the lease is lost.
func (w *Writer) hold(ctx context.Context) {
	w.Log.Info("took the writer's lease")
	w.holding.Store(true)
	defer w.holding.Store(false)
	ctx, cancel := context.WithCancel(ctx)
	var parts sync.WaitGroup
	defer parts.Wait()
	defer cancel()
	parts.Go(func() { w.keepLive(ctx) })
	parts.Go(func() { w.keepCurrent(ctx) })
	for held := true; held && wait.Sleep(ctx, renewEvery); {
		held = w.claim(ctx)
	}
}

// keepLive feeds the live filter, starting again from Redis's state whenever that
// is not what it expected.
func (w *Writer) keepLive(ctx context.Context) {
	defer w.live.Store(nil)
	turns := redisPace(watchEvery / 2)
	var failure *error // of the last feed
	var failed bool
	for ok := true; ok; ok = turns.wait(ctx, failed) {
		subject := w.subject()
		state, err := w.lease.State(ctx)
		failed = err != nil
		if failed || !state.Feedable(subject) {
			w.live.Store(nil)
			continue
		}
		f := w.newFeed(state.Build, state.Last)
		f.failure.Store(failure)
		w.live.Store(f)
		if broken := w.Bus.Follow(ctx, f); broken != nil {
			w.Log.Warn("the chain is broken", "cause", broken)
			// If this fails, the next round meets the same break.
			if err := w.lease.Break(ctx, state.ID, broken); err != nil {
				f.failure.Store(&err)
			}
		}
		failure = f.failure.Load()
		failed = failure != nil
	}
}

// feed is one build as the bus sees it.
type feed struct {
	store *redisfilter.Store
	build sharedfilter.Build
	last  atomic.Pointer[wire.Link]
	lost  atomic.Pointer[error] // set when Redis has failed or refused a write
	// failure is the error to report. It passes from feed to feed until a write works.
	failure atomic.Pointer[error]
}

func (w *Writer) newFeed(build sharedfilter.Build, last wire.Link) *feed {
	f := &feed{store: w.lease.Store, build: build}
	f.last.Store(&last)
	return f
}

func (f *feed) Last() (wire.Link, bool) { return *f.last.Load(), f.lost.Load() == nil }

func (f *feed) Apply(ctx context.Context, seq uint64, m wire.Message) error {
	if err := m.Follows(*f.last.Load(), seq); err != nil {
		return err
	}
	// Trouble with Redis is no break in the chain.
	if err := f.store.Apply(ctx, f.build, seq, m); err != nil {
		f.lost.Store(&err)
		if !errors.Is(err, redisfilter.ErrOvertaken) {
			f.failure.Store(&err)
		}
	} else {
		f.failure.Store(nil)
		f.build.Header.Coverage = f.build.Header.Coverage.After(m)
		f.last.Store(&wire.Link{Seq: seq, ID: m.ID})
	}
	return nil
}

// describe adds the writer's part to a report, and returns what holds it up.
func (w *Writer) describe(report *wire.NodeReport) (heldUp cure.Fault) {
	report.Writer = w.holding.Load()
	if !report.Writer {
		if err := w.leaseErr.Load(); err != nil {
			return refusedWrite(*err)
		}
		return heldUp
	}
	for _, f := range []*feed{w.live.Load(), w.next.Load()} {
		if f != nil && (report.Cursor == 0 || f.last.Load().Seq < report.Cursor) {
			report.Cursor = f.last.Load().Seq
		}
	}
	if f := w.live.Load(); f != nil {
		if err := f.failure.Load(); err != nil {
			heldUp = refusedWrite(*err)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	report.Reading = w.reading
	refused, err := w.uploads.Failure()
	if err != nil {
		heldUp = cure.FaultOf(err)
	}
	if refused != "" {
		report.Refusal = &wire.Refusal{Object: refused, Cause: heldUp.String()}
	}
	return heldUp
}

func refusedWrite(err error) cure.Fault {
	return cure.Fault{
		Cause: "the filter cannot be written to Redis", Evidence: err.Error(),
		Cure: "check that Redis is a primary with memory to spare, and that its user may write",
	}
}
