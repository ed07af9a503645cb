package node

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// Filter is what a Reporter reports on.
type Filter interface {
	Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading
	Report(ctx context.Context) wire.NodeReport
	Changed() wait.Bell
	proofs() *prover
}

// Reporter is a node's voice in the fleet.
type Reporter struct {
	Config
	ID, Checker string
	Filter      Filter             // nil if every check goes to Postgres
	Checks      func() wire.Checks // nil if the node serves no API
	// Ping tries a look-up in each namespace. It is nil if the node serves no API.
	Ping func() map[string]error
	// Explain adds the cure to an error of Ping's.
	Explain func(*table.Namespace, error) error
	// Describe, if set, adds what the rest of the process knows.
	Describe func(*wire.NodeReport)

	failing atomic.Pointer[map[string]error] // by namespace
}

// Report describes the node now.
func (r *Reporter) Report(ctx context.Context) wire.NodeReport { return r.report(ctx, false) }

func (r *Reporter) report(ctx context.Context, toFleet bool) wire.NodeReport {
	// Postgres itself is never behind.
	report := wire.NodeReport{Fresh: true, StalenessMS: new(int64(0)), BoundMS: r.Bound.Milliseconds()}
	if r.Filter != nil {
		report = r.Filter.Report(ctx)
		r.Filter.proofs().describe(&report, toFleet)
	}
	report.ID, report.Checker = r.ID, r.Checker
	if r.Checks != nil {
		report.Checks = r.Checks()
	}
	if r.Describe != nil {
		r.Describe(&report)
	}
	r.describeNamespaces(ctx, &report)
	report.Harming, report.Unindexed = cure.FaultOf(r.Watch.Publication().Harm()), cure.FaultOf(r.Watch.Deployment().CheckIndexes())
	if err := r.Bus.Problem(); err != nil && !report.Fresh {
		report.Detail = cure.FaultOf(err) // whatever else is wrong cannot be mended without NATS
	}
	return report
}

// Run reports, and answers verify requests, until ctx ends.
func (r *Reporter) Run(ctx context.Context) error {
	changed := wait.NewBell()
	if r.Filter != nil {
		changed = r.Filter.Changed()
		err := r.Bus.Verifier(r.ID).Serve(ctx, func(q wire.VerifyRequest) wire.VerifyReply {
			reply := verify(ctx, r.Filter, q)
			if !reply.Fresh {
				r.Filter.proofs().early.Ring() // the request will be made again, and the next token may be far off
			}
			return reply
		})
		if err != nil {
			return err
		}
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	if r.Ping != nil {
		watcher.Go(func() { r.watchLookups(ctx, changed) })
	}
	instance, memory := rand.Uint32(), memlimit.Bytes()
	last := wire.NodeReport{Reason: wire.Loading}
	// The pause keeps a flapping filter from flooding the fleet.
	began := time.Now()
	for ok := true; ok; ok = wait.Sleep(ctx, minReportGap) && changed.Wait(ctx, bus.ReportEvery-minReportGap) {
		report := r.report(ctx, true)
		report.UptimeMS, report.Instance, report.MemoryBytes = time.Since(began).Milliseconds(), instance, memory
		r.Roster.ReportNode(report)
		logChange(r.Log, last, report)
		last = report
	}
	// The last report gets the final counts. It leaves out the fallbacks, whose ages were worked out earlier.
	last.Leaving, last.Episodes = true, nil
	if r.Checks != nil {
		last.Checks = r.Checks()
	}
	r.Roster.ReportNode(last)
	return nil
}

const minReportGap = 50 * time.Millisecond

func logChange(log *slog.Logger, last, now wire.NodeReport) {
	if now.Harming != last.Harming && !now.Harming.IsZero() {
		log.Error("the application's writes fail", "cause", now.Harming)
	}
	switch {
	case now.Fresh && now.Resting:
		if !last.Resting || !last.Fresh {
			log.Info("resting, so checks go to Postgres", "node", now.ID)
		}
	case now.Fresh && (!last.Fresh || last.Resting || now.Generation != last.Generation):
		log.Info("fresh", "node", now.ID, "generation", now.Generation)
	case !now.Fresh && now.Reason != last.Reason:
		log.Warn("stale, so checks go to Postgres", "node", now.ID, "reason", now.Reason, "detail", now.Detail)
	}
}
