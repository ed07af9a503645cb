package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/services/admin"
)

// process is one running Vacancy: prepare, build, run and close, in that order.
type process struct {
	*serveCommand
	log *slog.Logger

	specs         []source.Spec
	rules         *policy.Policy
	public, admin net.Listener // public is nil without the api role

	db     *source.DB
	watch  *source.Watch
	bus    *bus.Bus
	roster *bus.Roster

	oversight admin.Config // filled in by each role
	handlers  map[net.Listener]http.Handler
	parts     []func(context.Context) error
	closers   []func()
}

func (p *process) onClose(closer func()) { p.closers = append(p.closers, closer) }

func (p *process) close() {
	for _, closer := range slices.Backward(p.closers) {
		closer()
	}
}

// prepare does all that can fail without touching a server.
func (p *process) prepare(ctx context.Context) (err error) {
	if err := p.validate(); err != nil {
		return err
	}
	if p.specs, err = p.tableFlags.specs(); err != nil {
		return err
	}
	if p.rules, err = p.policy(len(p.specs) == 0); err != nil {
		return err
	}
	if p.DataDir != "" {
		lock, err := lockDataDir(p.DataDir)
		if err != nil {
			return err
		}
		p.onClose(func() { lock.Close() })
	}
	if p.has(apiRole) {
		if p.public, err = p.listen(ctx, "--listen", p.Listen); err != nil {
			return err
		}
	}
	if p.admin, err = p.listen(ctx, "--admin-listen", p.AdminListen); err != nil {
		return err
	}
	if !web.IsLoopback(p.admin) && p.AdminToken == "" {
		return hint.With(fmt.Errorf("--admin-listen %s can be reached from other machines", p.AdminListen), "set --admin-token, or listen on 127.0.0.1")
	}
	if p.ID == "" {
		host, err := os.Hostname()
		if err != nil {
			return hint.With(fmt.Errorf("read the host name: %w", err), "name this process with --id")
		}
		named := p.admin
		if p.public != nil {
			named = p.public
		}
		p.ID = fmt.Sprintf("%s:%d", host, named.Addr().(*net.TCPAddr).Port)
	}
	return nil
}

func (p *process) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := web.Listen(ctx, flag, address)
	if err == nil {
		p.onClose(func() { listener.Close() })
	}
	return listener, err
}

// connectPostgres runs doctor's checks, and attaches if this process may stream.
func (p *process) connectPostgres(ctx context.Context) (err error) {
	if p.db, err = p.open(ctx); err != nil {
		return err
	}
	p.onClose(p.db.Close)
	// RedisBloom's writer makes its own scans.
	scans := p.streams() || p.Checker == redisBloomChecker && p.has(nodeRole)
	s, findings := examine(ctx, p.db, p.specs, scans, p.Checker != postgresChecker)
	// Vacancy's own table folds only ASCII.
	if findings.Err() == nil && p.streams() && !s.Own {
		findings = append(findings, examineKey(ctx, p.db, s)...)
	}
	if err := findings.Err(); err != nil {
		return err
	}
	for _, f := range findings {
		if f.Level == source.Warning {
			p.log.Warn(f.Detail, "cure", f.Cure)
		}
	}
	if rules := p.rules.Fit(s.Width()); rules.Shortest() > rules.Longest() {
		return hint.With(fmt.Errorf("--min-length %d is more than the column's %d characters", rules.Shortest(), rules.Longest()), "lower it")
	}
	if p.streams() {
		statements, err := p.db.Attach(ctx, s)
		if err != nil {
			return err
		}
		if len(statements) > 0 {
			p.log.Info("attached", "publication", p.Name)
		}
	}
	p.watch = source.NewWatch(p.db, s)
	p.parts = append(p.parts, func(ctx context.Context) error { return p.watch.Run(ctx, p.log) })
	return nil
}

// connectRedis returns nil if this process has no use for Redis.
func (p *process) connectRedis(ctx context.Context) (*redisfilter.Store, error) {
	if !p.needsRedis() {
		return nil, nil
	}
	if p.RedisURL == "" {
		return nil, hint.With(fmt.Errorf("--checker %s needs Redis", p.Checker), "give --redis-url")
	}
	store, err := p.store(p.Name, p.Checker)
	if err != nil {
		return nil, err
	}
	p.onClose(store.Close)
	err = store.Ping(ctx)
	if errors.Is(err, redisfilter.ErrNoModule) {
		return nil, err
	}
	if err != nil {
		p.log.Warn("checks go to Postgres until Redis answers", "error", hint.Line(err))
	}
	return store, nil
}

func (p *process) connectNATS(ctx context.Context) (err error) {
	config := p.busConfig()
	config.Replicas = p.NATSReplicas
	if config.URL == "" {
		dir := natsDir(p.DataDir)
		if p.DataDir == "" {
			if dir, err = os.MkdirTemp("", "vacancy-"); err != nil {
				return hint.With(err, "give --data-dir")
			}
			p.onClose(func() { os.RemoveAll(dir) })
		}
		if config.Embedded, err = bus.Embed(dir, p.NATSListen, config, p.log); err != nil {
			return err
		}
		p.onClose(config.Embedded.Close)
	}
	if p.bus, err = bus.Connect(p.Name, config, p.log); err != nil {
		return err
	}
	p.onClose(p.bus.Close)
	if err := p.bus.Err(); err != nil {
		p.log.Warn("checks go to Postgres until NATS answers", "error", hint.Line(err))
	}
	p.roster, err = p.bus.Roster(context.WithoutCancel(ctx))
	return err
}

// run serves until ctx ends. The other parts outlive the servers, so that the
// requests being drained still get their answers.
func (p *process) run(ctx context.Context) error {
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	parts, background := errgroup.WithContext(background)
	for _, part := range append(p.parts, governGC) {
		parts.Go(func() error { return part(background) })
	}
	serving, drain := context.WithCancel(ctx)
	defer drain()
	context.AfterFunc(background, drain)
	servers, serving := errgroup.WithContext(serving)
	for listener, handler := range p.handlers {
		servers.Go(func() error { return web.Serve(serving, listener, handler, p.log) })
	}
	addresses := []any{"id", p.ID, "roles", p.Roles, "checker", p.Checker, "admin", p.admin.Addr()}
	if p.public != nil {
		addresses = append(addresses, "api", p.public.Addr())
	}
	p.log.Info("serving", addresses...)
	err := servers.Wait()
	stop()
	return errors.Join(err, parts.Wait())
}
