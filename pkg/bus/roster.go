package bus

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// ReportEvery is how often nodes and workers report.
	ReportEvery = time.Second
	liveFor     = 4 * time.Second
	// MissedFor is how long a node that fell silent without leaving is remembered.
	MissedFor = time.Hour
	// ownReportsTake is usually enough for this process's roles to make their first report.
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
	missed  []*heard[wire.NodeReport] // fell silent, and were not replaced; oldest first
	workers reports[wire.WorkerReport]
	changed chan struct{}
	swapped wait.Bell
	hear    func(wire.NodeReport)
}

// Roster listens to the fleet until ctx ends.
func (b *Bus) Roster(ctx context.Context) (*Roster, error) {
	r := &Roster{
		bus: b, nodes: reports[wire.NodeReport]{}, workers: reports[wire.WorkerReport]{},
		changed: make(chan struct{}), swapped: wait.NewBell(),
	}
	err := b.nodeReports().Listen(ctx, func(n wire.NodeReport) { r.putNode(n, false) })
	if err != nil {
		return nil, err
	}
	return r, b.workerReports().Listen(ctx, func(w wire.WorkerReport) { r.putWorker(w, false) })
}

// OnNode has hear called with each node's every report. It must not use the roster.
func (r *Roster) OnNode(hear func(wire.NodeReport)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hear = hear
}

func (r *Roster) putNode(n wire.NodeReport, local bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	who := process{n.ID, n.Instance}
	// NATS echoes this process's own reports.
	if h := r.nodes[who]; r.hear != nil && (h == nil && !n.Leaving || h != nil && (local || !h.local)) {
		r.hear(n)
	}
	if n.Leaving {
		delete(r.nodes, who)
		return
	}
	before := r.nodes[who]
	if before == nil || before.report.Generation != n.Generation {
		r.swapped.Ring()
	}
	r.nodes.put(who, n, local, time.Now())
	if before == nil {
		r.review(time.Now())
	}
}

// review moves silent nodes to missed, and takes out those that a newcomer replaces.
func (r *Roster) review(now time.Time) {
	r.missed = append(r.missed[max(0, len(r.missed)-MaxNodes):], r.nodes.expire(now)...)
	r.missed = slices.DeleteFunc(r.missed, func(gone *heard[wire.NodeReport]) bool {
		for _, h := range r.nodes {
			if !h.replaces && h.since.After(gone.at) && h.report.AnswersChecks() == gone.report.AnswersChecks() {
				h.replaces = true
				return true
			}
		}
		return now.Sub(gone.at) > MissedFor
	})
}

func (r *Roster) putWorker(w wire.WorkerReport, local bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers.expire(time.Now())
	r.workers.put(process{w.ID, w.Instance}, w, local, time.Now())
	close(r.changed)
	r.changed = make(chan struct{})
}

// ReportNode tells the fleet of this process's node.
func (r *Roster) ReportNode(n wire.NodeReport) {
	r.putNode(n, true)
	r.bus.nodeReports().Send(n)
}

// ReportWorker tells the fleet of this process's worker.
func (r *Roster) ReportWorker(w wire.WorkerReport) {
	r.putWorker(w, true)
	r.bus.workerReports().Send(w)
}

// Settle waits until the roster has listened long enough to have heard everyone.
// Sooner after connecting, it could pass a part of the fleet off as the whole.
func (r *Roster) Settle(ctx context.Context) {
	listen := func(d time.Duration) { wait.Sleep(ctx, d-time.Since(*r.bus.connectedAt.Load())) }
	// A process that is alone has only itself to hear. On a busy machine, even that can take a while.
	if r.bus.Alone() {
		listen(ownReportsTake)
		if len(r.Nodes()) > 0 {
			return
		}
	}
	listen(ReportEvery + ReportEvery/4)
}

// Nodes returns the live nodes, by id.
func (r *Roster) Nodes() []wire.NodeReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.review(time.Now())
	return r.nodes.live()
}

// Missed returns the last reports of nodes that fell silent without leaving, and
// that no node has replaced. While this process could not have heard them, it
// knows of none.
func (r *Roster) Missed() (nodes []wire.NodeReport) {
	if r.bus.Err() != nil || time.Since(*r.bus.connectedAt.Load()) < liveFor {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.review(time.Now())
	for _, gone := range r.missed {
		nodes = append(nodes, gone.report)
	}
	return nodes
}

// Workers returns the live workers, by id.
func (r *Roster) Workers() []wire.WorkerReport {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers.expire(time.Now())
	return r.workers.live()
}

// Active returns the worker that last said it holds the slot. One that was
// killed lingers for a few seconds beside its successor.
func (r *Roster) Active() (wire.WorkerReport, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workers.expire(time.Now())
	var latest heard[wire.WorkerReport]
	for _, h := range r.workers {
		if h.report.Active && !h.superseded && h.at.After(latest.at) {
			latest = *h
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
func (r *Roster) Swapped() wait.Bell { return r.swapped }
