// Package server puts the public and admin HTTP addresses in front of a process.
package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/host/files"
	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/httpserver/tokens"
	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/services/admin"
	"github.com/vacancy/vacancy/services/api"
	"github.com/vacancy/vacancy/services/process"
)

// defaultRateLimit is the --rate-limit of any request that may be a stranger's.
const defaultRateLimit = 20

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

// Config is a process's own, and what its addresses need beside the settings.
type Config struct {
	process.Config
	// Reload, if set, has the files read again at each receive.
	Reload <-chan os.Signal
	Dev    *admin.Dev
}

// Server is a process with addresses: Listen, Open, Run and Close, in that order.
// Run calls Open if the caller has not.
type Server struct {
	Config
	Public, Admin net.Listener // Public is nil without the api role

	adminTokens, apiTokens, trustedTokens *tokens.Set

	open     atomic.Pointer[opened]
	draining atomic.Bool
	closers  []func()
}

// opened is what a server has once it has connected.
type opened struct {
	*process.Process
	public, admin http.Handler
	history       func(context.Context) error
}

// Listen does all that can fail without touching another server.
func Listen(ctx context.Context, c Config) (*Server, error) {
	if !c.InProgram {
		memlimit.Adopt()
	}
	s := &Server{Config: c}
	if err := s.claim(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) claim(ctx context.Context) (err error) {
	if err := cmp.Or(s.limitConnections(), s.readTokens()); err != nil {
		return err
	}
	if s.DataDir != "" {
		lock, err := files.LockDataDir(s.DataDir)
		if err != nil {
			return err
		}
		s.OnClose(func() { lock.Close() })
	}
	if s.Has(config.API) {
		if s.Public, err = s.listen(ctx, "--listen", s.Listen); err != nil {
			return err
		}
	}
	if s.Admin, err = s.listen(ctx, "--admin-listen", s.AdminListen); err != nil {
		return err
	}
	if !httpserver.IsLoopback(s.Admin) && s.adminTokens == nil {
		return cure.With(fmt.Errorf("--admin-listen %s can be reached from other machines", s.AdminListen),
			"set --admin-token or --admin-token-file, or listen on 127.0.0.1")
	}
	if s.ID == "" {
		host, err := os.Hostname()
		if err != nil {
			return cure.With(fmt.Errorf("read the host name: %w", err), "name this process with --id")
		}
		s.ID = fmt.Sprintf("%s:%d", host, cmp.Or(s.Public, s.Admin).Addr().(*net.TCPAddr).Port)
	}
	return nil
}

// CheckTokens returns what Listen would say of c's token files.
func CheckTokens(c Config) error { return (&Server{Config: c}).readTokens() }

func (s *Server) readTokens() (err error) {
	if s.adminTokens, err = tokens.Open(string(s.AdminToken), s.AdminTokenFile); err != nil {
		return config.Blame("admin-token-file", err)
	}
	if s.Has(config.API) {
		if s.apiTokens, err = tokens.Open(string(s.APIToken), s.APITokenFile); err != nil {
			return config.Blame("api-token-file", err)
		}
		s.trustedTokens, err = tokens.Open("", s.TrustedTokenFile)
	}
	return config.Blame("trusted-token-file", err)
}

func (s *Server) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := httpserver.Listen(ctx, flag, address)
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

func (s *Server) apiConfig() api.Config {
	config := api.Config{Tokens: s.apiTokens, Trusted: s.trustedTokens, FailOpen: s.SignupFailOpen, Origins: s.CORSOrigin, NoPage: s.NoPage}
	for _, proxy := range s.TrustedProxy {
		config.Proxies = append(config.Proxies, proxy.Prefix)
	}
	if s.RateLimit != nil {
		config.RateLimit = *s.RateLimit
		return config
	}
	// A loopback address is reached by strangers through a proxy, or through the browser of one who visits a listed origin.
	config.RateLimit, config.Proxies = defaultRateLimit, append(config.Proxies, loopback...)
	config.SpareDirect = httpserver.IsLoopback(s.Public) && len(s.CORSOrigin) == 0
	return config
}

// Open connects the process, and makes the routes.
func (s *Server) Open(ctx context.Context) error {
	open := process.Open
	if s.WaitForPostgres {
		open = process.OpenWhenUp
	}
	p, err := open(ctx, s.Config.Config)
	if err != nil {
		return err
	}
	s.OnClose(p.Close)
	s.adminTokens.Watch(p.Files)
	o, metrics := &opened{Process: p}, prometheus.NewRegistry()
	if p.Checks != nil {
		s.apiTokens.Watch(p.Files)
		s.trustedTokens.Watch(p.Files)
		config := s.apiConfig()
		config.Metrics, config.Log, config.Sync = metrics, p.Checks.Log, p.Sync
		if p.Watch.Deployment().Own {
			if config.Users, err = users.Open(ctx, p.DB); err != nil {
				return err
			}
			s.OnClose(config.Users.Close)
		}
		o.public = api.New(p.Checks, config).Handler()
	}
	operator := admin.New(admin.Config{
		NeedsToken: s.NeedsToken, APITokens: []*tokens.Set{s.apiTokens, s.trustedTokens},
		DefaultNamespace: cmp.Or(s.Namespaces.Default, &namespace.Namespace{}).Name,
		Tokens:           s.adminTokens, DB: p.DB, Watch: p.Watch, Bus: p.Bus, Roster: p.Roster,
		OwnNodes: p.NodeReports, OwnWorker: p.WorkerReport, Metrics: metrics, Dev: s.Dev, Log: s.Log.With("role", "admin"),
	})
	o.admin, o.history = operator.Handler(), operator.Run
	s.open.Store(o)
	return nil
}
