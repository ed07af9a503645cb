// Package worker carries names from the replication slot to the stream, writes
// probes, and keeps a snapshot announced that nodes can start from. Of any
// number of workers, the one that holds the slot is active.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	retakeEvery   = 250 * time.Millisecond
	complainEvery = 10 * time.Second
	// lonelyAfter is how long a standby may hear no active worker before it says
	// so. It outlasts the time that Postgres needs to notice a dead one.
	lonelyAfter = senderTimeout + 2*time.Second
)

// Config is a worker's settings and what it works with.
type Config struct {
	ID     string
	Bound  time.Duration
	Rate   float64
	DB     *source.DB
	Watch  *source.Watch
	Bus    *bus.Bus
	Roster *bus.Roster
	// Own returns the filter of the node in this process, if it is following
	// the chain.
	Own func() (wire.Header, *bloom.Filter, bool)
	// Paused, if set, holds back all that the worker would publish while it is
	// true. It is for showing what lag looks like.
	Paused func() bool
	Log    *slog.Logger
}

// Worker is one candidate for the slot.
type Worker struct {
	Config
	changed pace.Bell
	// patience is how long the walsender may be silent. It doubles when it runs
	// out, or a transaction that is slow to decode would be restarted for ever.
	patience time.Duration
	demand   demand

	mu         sync.Mutex
	report     wire.WorkerReport
	complained time.Time
}

// New returns a worker that is not yet running.
func New(c Config) *Worker {
	return &Worker{Config: c, changed: pace.NewBell(), patience: firstPatience, report: wire.WorkerReport{ID: c.ID}}
}

var errStandby = errors.New("another process holds the slot")

// Run takes the slot whenever it is free, until ctx ends.
func (w *Worker) Run(ctx context.Context) error {
	var reporter sync.WaitGroup
	defer reporter.Wait()
	reporter.Go(func() {
		for ok := true; ok; ok = w.changed.Wait(ctx, bus.ReportEvery) {
			w.Roster.ReportWorker(w.Report())
		}
		w.update(func(r *wire.WorkerReport) { r.Active = false })
		w.Roster.ReportWorker(w.Report())
	})
	accompanied := time.Now()
	for ok := true; ok; ok = pace.Sleep(ctx, retakeEvery) {
		err := w.hold(ctx)
		if ctx.Err() != nil {
			break
		}
		standby := errors.Is(err, errStandby)
		if _, heard := w.Roster.Active(); heard || !standby {
			accompanied = time.Now()
		}
		switch {
		case errors.Is(err, errSourceChanged), standby && time.Since(accompanied) < lonelyAfter:
			err = nil
		case standby && w.Bus.Err() != nil:
			err = w.Bus.Err()
		case standby:
			err = hint.With(errors.New("another process holds the slot, but no active worker can be heard"),
				"if it is a worker, give every process the same --nats-url; if not, end the slot's active_pid")
		}
		w.setProblem(err)
	}
	return nil
}

// Report returns the worker's present state.
func (w *Worker) Report() wire.WorkerReport {
	w.mu.Lock()
	defer w.mu.Unlock()
	report := w.report
	report.Rebuilds = slices.Clone(report.Rebuilds)
	if r := report.Rebuilding; r != nil {
		report.Rebuilding = new(*r)
		report.Rebuilding.ElapsedMS = time.Since(r.Started).Milliseconds()
	}
	return report
}

// update changes what the next report will say.
func (w *Worker) update(change func(*wire.WorkerReport)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.report)
}

// publish is update, for what the fleet should hear at once.
func (w *Worker) publish(change func(*wire.WorkerReport)) {
	w.update(change)
	w.changed.Ring()
}

// setProblem reports err, and logs it unless it is the problem already.
func (w *Worker) setProblem(err error) {
	var problem string
	if err != nil {
		problem = strings.Join(strings.Fields(hint.Line(err)), " ")
	}
	w.update(func(r *wire.WorkerReport) {
		if problem == r.Problem {
			return
		}
		// The same outage reads differently at each try, if only in a port number.
		if err != nil && (r.Problem == "" || time.Since(w.complained) > complainEvery) {
			w.complained = time.Now()
			w.Log.Warn("replication is held up", "cause", problem)
		}
		r.Problem = problem
		w.changed.Ring()
	})
}

// readSlot reads the slot's state, and reports on it.
func (w *Worker) readSlot(ctx context.Context) (source.Slot, error) {
	slot, err := w.DB.Slot(ctx)
	if err != nil {
		return slot, err
	}
	w.update(func(r *wire.WorkerReport) { r.RetainedWALBytes, r.Warning = slot.Retained, slot.Warning })
	return slot, slot.Unsafe
}
