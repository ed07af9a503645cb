// Package worker carries names from the replication slot to the stream, writes
// probes, and keeps a snapshot announced that nodes can start from. Of any
// number of workers, the one that holds the slot is active.
//
// It has two parts that fail apart. A session decodes the slot, publishes and
// confirms. A snapshotter reviews, rebuilds, carries, checkpoints and purges. The slot loop
// starts both, and gives up a position in the slot that no session can get past.
package worker

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Config is a worker's settings and what it works with.
type Config struct {
	ID     string
	Bound  time.Duration
	Rate   float64
	DB     *primary.DB
	Watch  *watch.Watch
	Rest   *idle.Switch // nil never rests
	Bus    *bus.Bus
	Roster *bus.Roster
	// Own returns the filter of the node in this process, if it is following
	// the chain.
	Own func() (wire.Header, follow.Contents, bool)
	// Stranded returns that filter once its chain has broken, so that it can be carried over a restart.
	Stranded func() (follow.Stranded, bool)
	// Paused, if set, holds back all that the worker would publish while it is
	// true. It is for showing what lag looks like.
	Paused func() bool
	// Track has the stream carry what nodes need to remember taken names.
	Track bool
	Log   *slog.Logger
}

// Worker is one candidate for the slot.
type Worker struct {
	Config
	status *status
}

// New returns a worker that is not yet running.
func New(c Config) *Worker { return &Worker{Config: c, status: newStatus(c.ID, c.Log)} }

// Run takes the slot whenever it is free, until ctx ends.
func (w *Worker) Run(ctx context.Context) error {
	loop := newSlotLoop(&w.Config, w.status)
	if err := cmp.Or(w.Bus.Tokens().Listen(ctx, loop.tokens.put), w.Bus.UrgentTokens().Listen(ctx, loop.tokens.putUrgent)); err != nil {
		return err
	}
	reporting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ok := true; ok; ok = w.status.changed.Wait(reporting, bus.ReportEvery) {
			w.Roster.ReportWorker(w.Report())
		}
	})
	loop.run(ctx)
	stop()
	reporter.Wait()
	w.Roster.ReportWorker(w.Report())
	return nil
}

// Report returns the worker's present state.
func (w *Worker) Report() wire.WorkerReport {
	report := w.status.report()
	report.Catalogs = w.Watch.RecentDigest()
	return report
}
