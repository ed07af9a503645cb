package node

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const retryEvery = 250 * time.Millisecond

// Memory is a node whose filter is in this process.
type Memory struct {
	Config
	prover    *prover
	changed   wait.Bell    // something worth a report at once
	probed    wait.Bell    // wakes its Syncer, as when a probe has been read
	following atomic.Int32 // filters that are being fed

	mu       sync.Mutex
	core     *follow.Node
	reading  string
	tooLarge error // why the announced snapshot is not being loaded
}

// NewMemory returns a node that is stale until it has run for a while.
func NewMemory(c Config) *Memory {
	m := &Memory{Config: c, changed: wait.NewBell(), probed: wait.NewBell()}
	m.prover = c.newProver(&m.mu)
	m.core = follow.NewNode(c.Bound, m.prover.ledger)
	return m
}

// Remember, called before Run, returns a guard that follows the filter, and a way to empty it.
func (m *Memory) Remember() (_ *remember.Guard, empty func()) {
	guard := &remember.Guard{}
	m.core.Remember(guard)
	return guard, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		guard.Empty(m.now())
	}
}

func (m *Memory) now() proof.Instant { return m.prover.now() }

// Lookup sets maybe[i] for each hash that the filter may hold. It takes no lock.
func (m *Memory) Lookup(_ context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	return m.core.Lookup(m.now(), hashes, maybe)
}

// Add puts a name in the filter ahead of the stream.
func (m *Memory) Add(_ context.Context, h bloom.Hash) error {
	m.core.Add(h)
	return nil
}

// Condemn takes a filter out of service, and asks for a rebuild.
func (m *Memory) Condemn(scan wire.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.core.Condemn(scan)
	m.changed.Ring()
}

// Checkpoint returns the filter, if it is following the chain.
func (m *Memory) Checkpoint() (wire.Header, follow.Contents, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.core.Checkpoint()
}

// Stranded returns the filter, if its chain has broken.
func (m *Memory) Stranded() (follow.Stranded, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.core.Stranded()
}

// Report describes the filter.
func (m *Memory) Report(context.Context) wire.NodeReport {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	report := m.core.Report(now)
	m.observe(now)
	if !report.Fresh && m.tooLarge != nil {
		report.Reason, report.Detail = wire.TooLarge, cure.FaultOf(m.tooLarge)
	}
	report.Reading = m.reading
	return report
}

// observe returns the filter's reading, and shows it to the prover.
func (m *Memory) observe(now proof.Instant) proof.Reading {
	reading := m.core.Lookup(now, nil, nil)
	m.prover.observe(now, reading)
	return reading
}

// Changed rings when a report should not wait its turn.
func (m *Memory) Changed() wait.Bell { return m.changed }

// Run sends tokens, loads snapshots and follows the chain until ctx ends.
func (m *Memory) Run(ctx context.Context) error {
	var parts sync.WaitGroup
	defer parts.Wait()
	if err := m.prover.start(ctx, &parts, func() proof.Reading { return m.Lookup(ctx, nil, nil) }); err != nil {
		return err
	}
	var retired atomic.Bool
	for ctx.Err() == nil {
		reported := m.Roster.WorkerReported()
		if r := m.load(ctx); r != nil {
			m.following.Add(1)
			parts.Go(func() {
				defer m.following.Add(-1)
				m.follow(ctx, r)
				retired.Store(true)
			})
		}
		justRetired := retired.Swap(false)
		if justRetired {
			m.returnMemory()
		}
		select {
		case <-ctx.Done():
		case <-reported:
		case <-time.After(retryEvery):
		}
	}
	return nil
}

// load loads the snapshot that the core wants, if any.
func (m *Memory) load(ctx context.Context) *follow.Replica {
	m.mu.Lock()
	a := m.announced()
	m.core.Expect(m.Watch.Expect(a))
	if a != nil {
		m.core.Announce(*a)
	}
	object, wanted := m.core.Wanted(m.now())
	m.tooLarge = nil
	if wanted {
		wanted = m.makeRoom(a)
	}
	if !wanted {
		object = ""
	}
	m.reading = object
	m.mu.Unlock()
	if !wanted {
		return nil
	}
	m.changed.Ring()
	defer m.changed.Ring()
	// A candidate just given up, or a filter just built by this process's worker, makes room.
	m.returnMemory()
	header, contents, err := m.read(ctx, a)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.reading = ""
	var r *follow.Replica
	if err == nil {
		r, err = m.core.Loaded(object, header, contents, m.now())
	}
	if err != nil {
		m.core.LoadFailed(object, err, m.now())
		if ctx.Err() == nil {
			m.Log.Warn("refused a snapshot", "error", err)
		}
		return nil
	}
	m.Log.Info("loaded a snapshot", "generation", header.Generation, "names", header.Names)
	m.prover.early.Ring() // it cannot serve until it has a proof
	return r
}

// read reads a snapshot, with its spellings if this process has a use for them, and room.
func (m *Memory) read(ctx context.Context, a *wire.Announcement) (h wire.Header, c follow.Contents, err error) {
	if h, c.Filter, err = m.Bus.Load(ctx, a.Object); err != nil {
		return h, c, err
	}
	if m.Spells && a.Directory.Form == lookalike.Form() && memlimit.CheckDirectory(2*a.Directory.Bytes, 2*h.Geometry.Bytes()) == nil {
		c.Directory, err = m.Bus.LoadDirectory(ctx, a.Directory.Object)
	}
	return h, c, err
}

// makeRoom reports whether a's filter may be loaded. If it fits only by itself, the
// serving one goes first.
func (m *Memory) makeRoom(a *wire.Announcement) bool {
	if a == nil {
		return false
	}
	bytes := a.Header.Geometry.Bytes()
	m.tooLarge = memlimit.Check(bytes)
	if m.tooLarge != nil {
		return false
	}
	if held := m.core.Held(); held > 0 && memlimit.Check(bytes+held) != nil {
		m.core.Release(m.now())
		return false // until its follower has let go of it too
	}
	return m.core.Held() > 0 || m.following.Load() == 0
}

// follow feeds r the chain for as long as the core has a use for it.
func (m *Memory) follow(ctx context.Context, r *follow.Replica) {
	err := m.Bus.Follow(ctx, follower{m, r})
	if err != nil {
		m.Log.Warn("the chain is broken", "cause", err)
		m.mu.Lock()
		m.core.Break(r, err, m.now())
		m.mu.Unlock()
		m.changed.Ring()
	}
}

// follower is one replica as the bus sees it.
type follower struct {
	*Memory
	replica *follow.Replica
}

func (f follower) Last() (wire.Link, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.replica.Last(), f.core.Following(f.replica)
}

func (f follower) Apply(_ context.Context, seq uint64, message wire.Message) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.now()
	before := f.observe(now)
	err := f.core.Apply(f.replica, seq, message, now)
	if after := f.observe(now); after.Scan != before.Scan || after.Within(f.Bound) != before.Within(f.Bound) {
		f.changed.Ring()
	}
	if len(message.Probes) > 0 {
		f.prover.marked.Ring()
		f.probed.Ring()
	}
	return err
}
