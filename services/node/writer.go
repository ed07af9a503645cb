package node

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	leaseTerm  = 2 * time.Second
	renewEvery = 250 * time.Millisecond
)

// Writer keeps the filter in Redis while it holds the lease. All that it knows
// of that filter it reads from Redis, so another writer can go on from anywhere.
type Writer struct {
	Config
	db    *source.DB
	lease redisfilter.Lease

	changed    pace.Bell
	holding    atomic.Bool
	live, next atomic.Pointer[feed]

	mu      sync.Mutex
	reading string // the snapshot being uploaded
	setback setback
}

// setback records why the announced snapshot is not in Redis.
type setback struct {
	object  string
	err     error
	refused bool // only another snapshot will do
	tries   int
	at      time.Time
}

// NewWriter returns a writer, which runs as part of a Shared.
func NewWriter(c Config, id string, db *source.DB, store *redisfilter.Store) *Writer {
	return &Writer{Config: c, db: db, lease: store.Lease(id)}
}

func (w *Writer) run(ctx context.Context, changed pace.Bell) {
	w.changed = changed
	for ok := true; ok; ok = pace.Sleep(ctx, renewEvery) {
		if held, _ := w.lease.Hold(ctx, leaseTerm); held { // the node's report tells of an outage
			w.hold(ctx)
		}
	}
	release, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	w.lease.Release(release)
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
	for pace.Sleep(ctx, renewEvery) {
		if held, _ := w.lease.Hold(ctx, leaseTerm); !held {
			return
		}
	}
}

// keepLive feeds the live filter, starting again from Redis's state whenever that
// is not what it expected.
func (w *Writer) keepLive(ctx context.Context) {
	defer w.live.Store(nil)
	for ok := true; ok; ok = pace.Sleep(ctx, 20*time.Millisecond) {
		state, err := w.lease.State(ctx)
		if err != nil || !state.Exists() || state.Broken != "" || state.Damaged || state.Header.Subject != w.Watch.Source().Subject() {
			w.live.Store(nil)
			pace.Sleep(ctx, watchEvery/2)
			continue
		}
		f := w.newFeed(state.Build, state.Last)
		w.live.Store(f)
		if broken := w.Bus.Follow(ctx, f); broken != nil {
			w.Log.Warn("the chain is broken", "cause", broken)
			_ = w.lease.Break(ctx, state.ID, broken) // otherwise the next round meets the same break
		}
	}
}

// feed is one build as the bus sees it.
type feed struct {
	store *redisfilter.Store
	build redisfilter.Build
	last  atomic.Pointer[wire.Link]
	lost  atomic.Pointer[error] // set when Redis has failed or refused a write
}

func (w *Writer) newFeed(build redisfilter.Build, last wire.Link) *feed {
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
	} else {
		f.last.Store(&wire.Link{Seq: seq, ID: m.ID})
	}
	return nil
}

// describe adds the writer's part to a report, and returns what holds it up.
func (w *Writer) describe(report *wire.NodeReport) (trouble string) {
	if report.Writer = w.holding.Load(); !report.Writer {
		return ""
	}
	for _, f := range []*feed{w.live.Load(), w.next.Load()} {
		if f != nil && (report.Cursor == 0 || f.last.Load().Seq < report.Cursor) {
			report.Cursor = f.last.Load().Seq
		}
	}
	if f := w.live.Load(); f != nil {
		if err := f.lost.Load(); err != nil && !errors.Is(*err, redisfilter.ErrOvertaken) {
			trouble = hint.Line(*err)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	report.Reading = w.reading
	if w.setback.err != nil {
		trouble = hint.Line(w.setback.err)
	}
	if w.setback.refused {
		report.Refusal = &wire.Refusal{Object: w.setback.object, Cause: trouble}
	}
	return trouble
}
