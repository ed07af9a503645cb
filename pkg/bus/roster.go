package bus

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// ReportEvery is how often nodes and workers report.
	ReportEvery = time.Second
	liveFor     = 5 * time.Second
	// ownReportsTake is ample for this process's roles to make their first report.
	ownReportsTake = 100 * time.Millisecond
	// MaxNodes bounds the roster, and the tokens in one probe.
	MaxNodes = 1024
)

// Roster holds the latest report of every live node and worker. This process's
// own reports reach it directly, so it knows them even without NATS.
type Roster struct {
	bus *Bus

	mu      sync.Mutex
	nodes   reports[wire.NodeReport]
	workers reports[wire.WorkerReport]
	changed chan struct{}
	swapped pace.Bell
}

type reports[T wire.Value] map[string]heard[T]

type heard[T wire.Value] struct {
	report T
	at     time.Time
	local  bool
}

// put records a report, unless it is NATS's echo of a local one.
func (rs reports[T]) put(id string, report T, local bool) {
	old, known := rs[id]
	if !known {
		rs.expire()
	}
	if (local || !old.local) && (known || len(rs) < MaxNodes) {
		rs[id] = heard[T]{report, time.Now(), local}
	}
}

func (rs reports[T]) expire() {
	maps.DeleteFunc(rs, func(_ string, h heard[T]) bool { return time.Since(h.at) > liveFor })
}

func (rs reports[T]) live() []T {
	rs.expire()
	list := make([]T, 0, len(rs))
	for _, id := range slices.Sorted(maps.Keys(rs)) {
		list = append(list, rs[id].report)
	}
	return list
}

// Roster listens to the fleet until ctx ends.
func (b *Bus) Roster(ctx context.Context) (*Roster, error) {
	r := &Roster{
		bus: b, nodes: reports[wire.NodeReport]{}, workers: reports[wire.WorkerReport]{},
		changed: make(chan struct{}), swapped: pace.NewBell(),
	}
	err := listen(ctx, b, "report.node", func(n wire.NodeReport, _ *nats.Msg) { r.putNode(n, false) })
	if err != nil {
		return nil, err
	}
	return r, listen(ctx, b, "report.worker", func(w wire.WorkerReport, _ *nats.Msg) { r.putWorker(w, false) })
}

func (r *Roster) putNode(n wire.NodeReport, local bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.Leaving {
		delete(r.nodes, n.ID)
		return
	}
	held := r.nodes[n.ID].report.Generation
	r.nodes.put(n.ID, n, local)
	if r.nodes[n.ID].report.Generation != held {
		r.swapped.Ring()
	}
}

func (r *Roster) putWorker(w wire.WorkerReport, local bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers.put(w.ID, w, local)
	close(r.changed)
	r.changed = make(chan struct{})
}

// ReportNode tells the fleet of this process's node.
func (r *Roster) ReportNode(n wire.NodeReport) {
	r.putNode(n, true)
	send(r.bus, "report.node", n)
}

// ReportWorker tells the fleet of this process's worker.
func (r *Roster) ReportWorker(w wire.WorkerReport) {
	r.putWorker(w, true)
	send(r.bus, "report.worker", w)
}

// Settle waits until the roster has listened long enough to have heard everyone.
// Sooner after connecting, it could pass a part of the fleet off as the whole.
func (r *Roster) Settle(ctx context.Context) {
	round := ReportEvery + ReportEvery/4
	if r.bus.alone {
		round = ownReportsTake
	}
	pace.Sleep(ctx, round-time.Since(*r.bus.connectedAt.Load()))
}

// Nodes returns the live nodes, by id.
func (r *Roster) Nodes() []wire.NodeReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.nodes.live()
}

// Workers returns the live workers, by id.
func (r *Roster) Workers() []wire.WorkerReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workers.live()
}

// Active returns the worker that last said it holds the slot. One that was
// killed lingers for a few seconds beside its successor.
func (r *Roster) Active() (wire.WorkerReport, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers.expire()
	var latest heard[wire.WorkerReport]
	for _, h := range r.workers {
		if h.report.Active && h.at.After(latest.at) {
			latest = h
		}
	}
	return latest.report, latest.report.Active
}

// WorkerReported returns a channel that is closed by the next worker's report.
func (r *Roster) WorkerReported() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

// Swapped returns a bell, for one listener, that rings when a node reports
// another generation.
func (r *Roster) Swapped() pace.Bell { return r.swapped }
