// Package server puts the public and admin HTTP addresses in front of a process.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy/internal/datadir"
	"github.com/vacancy/vacancy/internal/namespace"
	"github.com/vacancy/vacancy/internal/process"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/users"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/services/admin"
	"github.com/vacancy/vacancy/services/api"
)

// Config is a process's settings, and those of its addresses.
type Config struct {
	process.Config
	Listen, AdminListen, AdminToken string
	// API holds the settings of the public address. Its RateLimit is ignored.
	API       api.Config
	RateLimit func(loopback bool) float64
	Dev       *admin.Dev
}

// Server is a process with addresses: Listen, Open, Run and Close, in that order.
type Server struct {
	Config
	Public, Admin net.Listener // Public is nil without the api role

	handlers map[net.Listener]http.Handler
	parts    []func(context.Context) error
	closers  []func()
}

// Listen does all that can fail without touching another server.
func Listen(ctx context.Context, c Config) (*Server, error) {
	s := &Server{Config: c, handlers: map[net.Listener]http.Handler{}}
	if err := s.claim(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) claim(ctx context.Context) (err error) {
	if err := s.Validate(); err != nil {
		return err
	}
	if s.DataDir != "" {
		lock, err := datadir.Lock(s.DataDir)
		if err != nil {
			return err
		}
		s.OnClose(func() { lock.Close() })
	}
	if s.Has(process.API) {
		if s.Public, err = s.listen(ctx, "--listen", s.Listen); err != nil {
			return err
		}
	}
	if s.Admin, err = s.listen(ctx, "--admin-listen", s.AdminListen); err != nil {
		return err
	}
	if !web.IsLoopback(s.Admin) && s.AdminToken == "" {
		return hint.With(fmt.Errorf("--admin-listen %s can be reached from other machines", s.AdminListen), "set --admin-token, or listen on 127.0.0.1")
	}
	if s.ID == "" {
		host, err := os.Hostname()
		if err != nil {
			return hint.With(fmt.Errorf("read the host name: %w", err), "name this process with --id")
		}
		s.ID = fmt.Sprintf("%s:%d", host, cmp.Or(s.Public, s.Admin).Addr().(*net.TCPAddr).Port)
	}
	return nil
}

func (s *Server) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := web.Listen(ctx, flag, address)
	if err == nil {
		s.OnClose(func() { listener.Close() })
	}
	return listener, err
}

// OnClose has Close call closer, before those given earlier.
func (s *Server) OnClose(closer func()) { s.closers = append(s.closers, closer) }

// Close closes all that was opened.
func (s *Server) Close() {
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

// Open connects the process, and makes the routes.
func (s *Server) Open(ctx context.Context) error {
	p, err := process.Open(ctx, s.Config.Config)
	if err != nil {
		return err
	}
	s.OnClose(p.Close)
	metrics := prometheus.NewRegistry()
	if p.Checks != nil {
		config := s.API
		config.RateLimit, config.Metrics, config.Log = s.RateLimit(web.IsLoopback(s.Public)), metrics, p.Checks.Log
		if p.Watch.Source().Own {
			if config.Users, err = users.Open(ctx, p.DB); err != nil {
				return err
			}
			s.OnClose(config.Users.Close)
		}
		s.handlers[s.Public] = api.NewFor(p.Checks, config).Handler()
	}
	operator := admin.New(admin.Config{
		DefaultNamespace: cmp.Or(s.Namespaces.Default, &namespace.Namespace{}).Name,
		Token:            s.AdminToken, DB: p.DB, Watch: p.Watch, Bus: p.Bus, Roster: p.Roster, OwnNodes: p.NodeReports, OwnWorker: p.WorkerReport,
		Metrics: metrics, Dev: s.Dev, Log: s.Log.With("role", "admin"),
	})
	s.parts, s.handlers[s.Admin] = append(s.parts, p.Run, operator.Run), operator.Handler()
	return nil
}

// Run serves until ctx ends, with further parts beside the process's own. The parts
// outlive the addresses, so that the requests being drained still get their answers.
func (s *Server) Run(ctx context.Context, further ...func(context.Context) error) error {
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	parts, background := errgroup.WithContext(background)
	if !s.Guest {
		further = append(further, governGC)
	}
	for _, part := range slices.Concat(s.parts, further) {
		parts.Go(func() error { return part(background) })
	}
	serving, drain := context.WithCancel(ctx)
	defer drain()
	context.AfterFunc(background, drain)
	servers, serving := errgroup.WithContext(serving)
	for listener, handler := range s.handlers {
		servers.Go(func() error { return web.Serve(serving, listener, handler, s.Log) })
	}
	log := s.Log.With("id", s.ID, "roles", s.Roles, "checker", s.Checker, "admin", s.Admin.Addr())
	if s.Public != nil {
		log = log.With("api", s.Public.Addr())
	}
	log.Info("serving")
	err := servers.Wait()
	stop()
	return errors.Join(err, parts.Wait())
}
