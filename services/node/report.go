package node

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Filter is what a Reporter reports on.
type Filter interface {
	Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading
	Report(ctx context.Context) wire.NodeReport
	Changed() pace.Bell
}

// Reporter is a node's voice in the fleet.
type Reporter struct {
	Config
	ID, Checker string
	Filter      Filter             // nil if every check goes to Postgres
	Checks      func() wire.Checks // nil if the node serves no API
}

// Report describes the node now.
func (r *Reporter) Report(ctx context.Context) wire.NodeReport {
	// Postgres itself is never behind.
	report := wire.NodeReport{Fresh: true, StalenessMS: new(int64(0)), BoundMS: r.Bound.Milliseconds()}
	if r.Filter != nil {
		report = r.Filter.Report(ctx)
	}
	report.ID, report.Checker = r.ID, r.Checker
	if r.Checks != nil {
		report.Checks = r.Checks()
	}
	if err := r.Bus.Problem(); err != nil && !report.Fresh {
		report.Detail = strings.TrimPrefix(report.Detail+"; "+hint.Line(err), "; ")
	}
	return report
}

// Run reports, and answers verify requests, until ctx ends.
func (r *Reporter) Run(ctx context.Context) error {
	var changed pace.Bell
	if r.Filter != nil {
		changed = r.Filter.Changed()
		err := r.Bus.OnVerify(ctx, r.ID, func(q wire.VerifyRequest) wire.VerifyReply { return verify(ctx, r.Filter, q) })
		if err != nil {
			return err
		}
	}
	last := wire.NodeReport{Reason: wire.Loading}
	// The pause keeps a flapping filter from flooding the fleet.
	began := time.Now()
	for ok := true; ok; ok = pace.Sleep(ctx, minReportGap) && changed.Wait(ctx, bus.ReportEvery-minReportGap) {
		report := r.Report(ctx)
		report.UptimeMS = time.Since(began).Milliseconds()
		r.Roster.ReportNode(report)
		logChange(r.Log, last, report)
		last = report
	}
	last.Leaving = true
	r.Roster.ReportNode(last)
	return nil
}

const minReportGap = 50 * time.Millisecond

func logChange(log *slog.Logger, last, now wire.NodeReport) {
	switch {
	case now.Fresh && (!last.Fresh || now.Generation != last.Generation):
		log.Info("fresh", "node", now.ID, "generation", now.Generation)
	case !now.Fresh && now.Reason != last.Reason:
		log.Warn("stale, so checks go to Postgres", "node", now.ID, "reason", now.Reason, "detail", now.Detail)
	}
}
