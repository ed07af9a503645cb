package process

import (
	"context"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/postgres/leftslot"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/standby"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/node"
	"github.com/vacancy/vacancy/services/worker"
)

// pingEvery, rounded up to a report, lets a fault show within five seconds though a ping takes 1.5 s to fail.
const pingEvery = 2500 * time.Millisecond

func (p *Process) build(ctx context.Context) error {
	// Redis first: a refusal there should leave Postgres untouched.
	store, err := p.connectRedis(ctx)
	if err != nil {
		return err
	}
	if err := p.connectPostgres(ctx); err != nil {
		return err
	}
	if err := p.connectNATS(ctx); err != nil {
		return err
	}
	nodeConfig := node.Config{
		Spells: slices.ContainsFunc(p.Specs(false), func(s table.Spec) bool { return s.Spelled }),
		Bound:  p.MaxStaleness, Watch: p.Watch, Rest: p.Rest, Bus: p.Bus, Roster: p.Roster, InProgram: p.InProgram, Log: p.Log.With("role", config.Node),
	}
	reporter := &node.Reporter{Config: nodeConfig, ID: p.ID, Checker: string(p.Checker)}
	var filter check.Filter
	var cache *check.Cache
	syncer := &node.Syncer{Config: nodeConfig, UsesLookupURL: p.LookupURL != ""}
	p.Sync, p.parts = syncer.Sync, append(p.parts, syncer.Run)
	if p.Checker == config.Memory || p.streams() {
		// One node serves the checks and the worker's checkpoints alike.
		memory := node.NewMemory(nodeConfig)
		p.parts, syncer.Reader = append(p.parts, memory.Run), memory
		filter, reporter.Filter, reporter.Checker = memory, memory, string(config.Memory)
		if p.RememberTaken > 0 && p.Has(config.API) {
			guard, empty := memory.Remember()
			cache = check.NewCache(p.RememberTaken, guard, empty)
		}
		if p.streams() {
			p.addWorker(memory)
		}
	}
	if store != nil {
		if p.streams() {
			reporter.ID += "/worker"
			p.addReporter(reporter)
		}
		shared := node.NewShared(nodeConfig, store, p.RedisTimeout)
		if p.Has(config.Node) {
			shared.Writer = node.NewWriter(nodeConfig, p.ID, p.DB, store)
		}
		p.parts = append(p.parts, shared.Run)
		filter, reporter = shared, &node.Reporter{Config: nodeConfig, ID: p.ID, Checker: string(p.Checker), Filter: shared}
	}
	if p.Has(config.API) {
		if err := p.addChecks(ctx, filter, cache); err != nil {
			return err
		}
		reporter.Checks, reporter.Explain = p.Checks.Counts, p.Checks.Lookups.Explain
		reporter.Ping = func() map[string]error { return p.Checks.Lookups.Ping(pingEvery) }
	}
	leftSlots, err := leftslot.New(p.DB, string(p.LookupURL))
	if err != nil {
		return err
	}
	leftSlots.Unstreamed = p.Checker == config.Postgres
	p.parts = append(p.parts, func(ctx context.Context) error { return leftSlots.Run(ctx, p.Log) })
	reporter.Describe = func(report *wire.NodeReport) { p.describe(report, leftSlots) }
	p.parts = append(p.parts, func(ctx context.Context) error { return p.Files.Run(ctx, p.Log) })
	p.addReporter(reporter)
	p.spareDatabase(filter)
	return nil
}

func (p *Process) describe(report *wire.NodeReport, leftSlots *leftslot.Finder) {
	report.SlotLeft = leftSlots.Problem()
	report.StaleFile, report.OwnStatements = p.Files.Problem(), p.DB.Sent().Load()
	if p.Checks != nil {
		report.Cache, report.Lookups = p.Checks.CacheReport(), p.Checks.LookupReport()
		report.DirectoryBytes, report.NoDirectory = p.Checks.DirectoryReport()
	}
}

func (p *Process) addReporter(r *node.Reporter) {
	p.parts, p.NodeReports = append(p.parts, r.Run), append(p.NodeReports, r.Report)
}

func (p *Process) addWorker(own *node.Memory) {
	w := worker.New(worker.Config{
		ID: p.ID, Bound: p.MaxStaleness, Rate: p.FalsePositiveRate, Paused: p.Paused, Track: p.RememberTaken > 0,
		DB: p.DB, Watch: p.Watch, Rest: p.Rest, Bus: p.Bus, Roster: p.Roster, Own: own.Checkpoint, Stranded: own.Stranded,
		Log: p.Log.With("role", config.Worker),
	})
	p.parts, p.WorkerReport = append(p.parts, w.Run), w.Report
}

func (p *Process) addChecks(ctx context.Context, filter check.Filter, cache *check.Cache) error {
	lookups, err := lookup.New(ctx, p.DB, p.Watch, p.Rest, int32(p.LookupConnections))
	if err != nil {
		return err
	}
	p.onClose(lookups.Close)
	var elsewhere *check.Elsewhere
	if p.LookupURL != "" {
		server, err := standby.Open(ctx, p.DB, string(p.LookupURL), int32(p.LookupConnections), p.MaxStaleness)
		if err != nil {
			return err
		}
		p.onClose(server.Close)
		server.Rest = p.Rest
		elsewhere = &check.Elsewhere{Server: server, Lookups: lookups.Via(server)}
		p.parts = append(p.parts, server.Run, elsewhere.Lookups.Run)
	}
	for _, n := range p.Namespaces.All {
		p.Files.Add(n.ReservedFile, n.Reload)
	}
	p.Checks = check.New(check.Config{
		Bound: p.MaxStaleness, Namespaces: p.Namespaces, Watch: p.Watch, Rest: p.Rest, Lookups: lookups, Elsewhere: elsewhere,
		DB:     p.DB,
		Filter: filter, Cache: cache, InMemory: !p.NeedsRedis(), AuditRate: p.AuditRate, Log: p.Log.With("role", config.API),
	})
	p.parts = append(p.parts, lookups.Run, p.Checks.Run, p.Checks.KeepDirectories)
	return nil
}
