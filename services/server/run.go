package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/wait"
	"github.com/vacancy/vacancy/services/api"
)

// Run serves until ctx ends and the drain is over, with further parts beside the
// process's own. The parts outlive the addresses, so that the last requests still get
// their answers.
func (s *Server) Run(ctx context.Context, further ...func(context.Context) error) error {
	if s.open.Load() == nil && !s.WaitForPostgres {
		if err := s.Open(ctx); err != nil {
			return err
		}
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	parts, background := errgroup.WithContext(background)
	if !s.InProgram {
		further = append(further, governGC)
	}
	for _, part := range append(further, s.runProcess) {
		parts.Go(func() error { return part(background) })
	}

	serving, stopServing := context.WithCancel(background)
	defer stopServing()
	defer context.AfterFunc(ctx, func() {
		s.draining.Store(true)
		wait.Sleep(serving, s.Drain)
		stopServing()
	})()
	servers, listening := errgroup.WithContext(serving)
	log := s.Log.With("id", s.ID, "roles", s.Roles, "checker", s.Checker, "admin", s.Admin.Addr())
	servers.Go(func() error {
		return httpserver.Serve(listening, s.Admin, adminConnections, http.HandlerFunc(s.serveAdmin), s.Log)
	})
	if s.Public != nil {
		log = log.With("api", s.Public.Addr(), "max_connections", s.MaxConnections)
		servers.Go(func() error {
			return httpserver.Serve(listening, s.Public, s.MaxConnections, http.HandlerFunc(s.servePublic), s.Log)
		})
	}
	log.Info("serving")
	err := servers.Wait()
	stop()
	return errors.Join(err, parts.Wait())
}

func (s *Server) runProcess(ctx context.Context) error {
	if s.open.Load() == nil {
		if err := s.Open(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	o := s.open.Load()
	if o == nil {
		return nil // it was stopped while it waited
	}
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return o.Run(ctx) })
	parts.Go(func() error { return o.history(ctx) })
	for {
		select {
		case <-ctx.Done():
			return parts.Wait()
		case <-s.Reload:
			o.Files.Now()
		}
	}
}

func (s *Server) servePublic(w http.ResponseWriter, r *http.Request) {
	o, draining := s.open.Load(), s.draining.Load()
	if draining {
		// Have clients reconnect now, so that none is sending on an old connection when the server closes it.
		w.Header().Set("Connection", "close")
	}
	switch {
	case o == nil && r.URL.Path == "/healthz":
		fmt.Fprintln(w, "ok")
	case o == nil:
		httpserver.Unavailable("this server is waiting for Postgres", nil).Send(w)
	case draining && r.URL.Path == "/readyz":
		httpserver.Unavailable("this server is shutting down", nil).Send(w)
	default:
		o.public.ServeHTTP(w, r)
	}
}

// serveAdmin answers probes itself, since they bear no token.
func (s *Server) serveAdmin(w http.ResponseWriter, r *http.Request) {
	switch o, probe := s.open.Load(), r.URL.Path == "/readyz"; {
	case r.URL.Path == "/healthz":
		fmt.Fprintln(w, "ok")
	case o == nil, probe && s.draining.Load():
		httpserver.Unavailable("not ready", nil).Send(w)
	case probe:
		o.serveReadiness(w, r)
	default:
		o.admin.ServeHTTP(w, r)
	}
}

func (o *opened) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if problem := api.Readiness(r.Context(), o.Watch, o.Checks, r.URL.Query().Get("namespace")); problem != nil {
		problem.Send(w)
		return
	}
	fmt.Fprintln(w, "ready")
}
