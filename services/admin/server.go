// Package admin serves the operator's routes. Any process can speak for the
// whole fleet, since each hears every report.
package admin

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/fleet/history"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/httpserver/tokens"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Config is the admin server's settings and what it works with.
type Config struct {
	Tokens *tokens.Set // nil only on loopback
	// NeedsToken reports whether the API demands a token for a namespace. Its stored names then need
	// one here too: an admin token, or one of APITokens. If it is nil, no namespace does.
	NeedsToken func(namespace string) bool
	APITokens  []*tokens.Set

	DB    *primary.DB
	Watch *watch.Watch
	// DefaultNamespace is the one to sample when a request names none.
	DefaultNamespace string
	Bus              *bus.Bus
	Roster           *bus.Roster
	// OwnNodes and OwnWorker report on this process's roles, for its metrics.
	OwnNodes  []func(context.Context) wire.NodeReport
	OwnWorker func() wire.WorkerReport // nil without one
	Metrics   *prometheus.Registry
	Dev       *Dev // nil but in `vacancy dev`
	Log       *slog.Logger
}

// Server is the admin API.
type Server struct {
	Config
	verifying sync.Mutex
	history   *history.History
}

// New returns a server. Its history needs Run.
func New(c Config) *Server {
	s := &Server{Config: c, history: history.New(time.Now().UnixMilli())}
	c.Metrics.MustRegister(collector{s}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return s
}

// Handler returns the admin routes.
func (s *Server) Handler() http.Handler {
	e := httpserver.NewRouter(s.Log)
	e.Use(s.guard())
	e.GET("/v1/status", s.serveStatus)
	e.POST("/v1/rebuild", s.rebuild)
	e.POST("/v1/verify", s.verify)
	e.GET("/v1/sample", s.sample)
	e.GET("/v1/history", s.serveHistory)
	e.GET("/metrics", echo.WrapHandler(promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{DisableCompression: true})))
	e.GET("/debug/pprof/profile", echo.WrapHandler(http.HandlerFunc(pprof.Profile)))
	e.GET("/debug/pprof/*", echo.WrapHandler(http.HandlerFunc(pprof.Index)))
	if s.Dev != nil {
		s.Dev.route(e)
	}
	httpserver.RoutePage(e, page)
	return e
}

// guard admits the operator, and no web page that the operator happens to visit.
func (s *Server) guard() echo.MiddlewareFunc {
	origins := http.NewCrossOriginProtection()
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			r := c.Request()
			if origins.Check(r) != nil {
				return httpserver.Refuse(http.StatusForbidden, "admin requests are not accepted from another origin")
			}
			// A page can point its own name at 127.0.0.1, and be of the same origin.
			if s.Tokens == nil && !httpserver.IsLocalName(r.Host) {
				return httpserver.Refuse(http.StatusForbidden, "without --admin-token, only localhost and IP addresses are served")
			}
			if s.Tokens != nil && !s.Tokens.Accepts(presented(r)) {
				challenge := `Basic realm="Vacancy: any user name, and the admin token"`
				if r.Header.Get("X-Requested-With") != "" {
					challenge = "Bearer" // the dashboard's polls must not each open the browser's sign-in box
				}
				c.Response().Header().Set("WWW-Authenticate", challenge)
				if strings.Contains(r.Header.Get("Accept"), "text/html") {
					return c.HTMLBlob(http.StatusUnauthorized, deniedPage)
				}
				return httpserver.Refuse(http.StatusUnauthorized, "the admin token is missing or wrong")
			}
			return next(c)
		}
	}
}

// mayRead reports whether a request that guard has admitted may see a namespace's stored names.
func (s *Server) mayRead(r *http.Request, namespace string) bool {
	if s.Tokens != nil || s.NeedsToken == nil || !s.NeedsToken(namespace) {
		return true
	}
	return slices.ContainsFunc(s.APITokens, func(set *tokens.Set) bool { return set.Accepts(presented(r)) })
}

// presented returns a bearer token or, from a browser, the password.
func presented(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	return httpserver.Bearer(r)
}
