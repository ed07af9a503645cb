package main

import (
	"context"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/users"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/services/admin"
	"github.com/vacancy/vacancy/services/api"
	"github.com/vacancy/vacancy/services/node"
	"github.com/vacancy/vacancy/services/worker"
)

// build connects to the servers and wires the roles together.
func (p *process) build(ctx context.Context) error {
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
	o := &p.oversight
	o.Token, o.DB, o.Watch, o.Bus, o.Roster = string(p.AdminToken), p.db, p.watch, p.bus, p.roster
	o.Metrics, o.Log = prometheus.NewRegistry(), p.log.With("role", "admin")
	p.handlers = map[net.Listener]http.Handler{}
	config := node.Config{Bound: p.MaxStaleness, Watch: p.watch, Bus: p.bus, Roster: p.roster, Log: p.log.With("role", nodeRole)}
	reporter := &node.Reporter{Config: config, ID: p.ID, Checker: string(p.Checker)}
	var filter api.Filter
	if p.Checker == memoryChecker || p.streams() {
		// One node serves the API and the worker's checkpoints alike.
		memory := node.NewMemory(config)
		p.parts = append(p.parts, memory.Run)
		filter, reporter.Filter, reporter.Checker = memory, memory, string(memoryChecker)
		if p.streams() {
			p.buildWorker(memory)
		}
	}
	if store != nil {
		if p.streams() {
			reporter.ID += "/worker"
			p.addReporter(reporter)
		}
		shared := node.NewShared(config, store, p.RedisTimeout)
		if p.has(nodeRole) {
			shared.Writer = node.NewWriter(config, p.ID, p.db, store)
		}
		p.parts = append(p.parts, shared.Run)
		filter, reporter = shared, &node.Reporter{Config: config, ID: p.ID, Checker: string(p.Checker), Filter: shared}
	}
	if p.has(apiRole) {
		server, err := p.buildAPI(ctx, filter)
		if err != nil {
			return err
		}
		reporter.Checks, reporter.Ping = server.Checks, server.Lookups.Ping
	}
	p.addReporter(reporter)
	server := admin.New(p.oversight)
	p.parts, p.handlers[p.admin] = append(p.parts, server.Run), server.Handler()
	return nil
}

func (p *process) addReporter(r *node.Reporter) {
	p.parts, p.oversight.OwnNodes = append(p.parts, r.Run), append(p.oversight.OwnNodes, r.Report)
}

func (p *process) buildWorker(own *node.Memory) {
	w := worker.New(worker.Config{
		ID: p.ID, Bound: p.MaxStaleness, Rate: p.FalsePositiveRate,
		DB: p.db, Watch: p.watch, Bus: p.bus, Roster: p.roster, Own: own.Checkpoint, Log: p.log.With("role", workerRole),
	})
	if dev := p.oversight.Dev; dev != nil {
		w.Paused = dev.Paused.Load
	}
	p.parts, p.oversight.OwnWorker = append(p.parts, w.Run), w.Report
}

func (p *process) buildAPI(ctx context.Context, filter api.Filter) (*api.Server, error) {
	lookups, err := lookup.New(ctx, p.db, p.watch, p.LookupConnections)
	if err != nil {
		return nil, err
	}
	p.onClose(lookups.Close)
	config := api.Config{
		Bound: p.MaxStaleness, Policy: p.rules, Watch: p.watch, Lookups: lookups, Filter: filter,
		FailOpen: p.SignupFailOpen, AuditRate: p.AuditRate,
		Token: string(p.APIToken), Origins: p.CORSOrigin, RateLimit: p.rateLimit(web.IsLoopback(p.public)), Proxies: p.proxies(),
		Metrics: p.oversight.Metrics, Log: p.log.With("role", apiRole),
	}
	if p.watch.Source().Own {
		if config.Users, err = users.Open(ctx, p.db); err != nil {
			return nil, err
		}
		p.onClose(config.Users.Close)
	}
	server := api.New(config)
	p.parts = append(p.parts, lookups.Run, server.Run)
	p.handlers[p.public] = server.Handler()
	return server, nil
}
