// Package api turns HTTP requests into checks, and their verdicts into replies.
package api

import (
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/httpserver/tokens"
	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
)

//go:embed openapi.json
var openAPI []byte

// Config is the API's settings and what it works with.
type Config struct {
	Users *users.Table // nil turns signups off
	// Sync waits until every node knows of all earlier commits.
	Sync func(context.Context) error
	// FailOpen lets a signup go on when the filter cannot be told of it.
	FailOpen bool

	// Tokens admits anyone if it is nil. Trusted are let in too, and are not rate-limited.
	Tokens, Trusted *tokens.Set
	NoPage          bool
	Origins         []string // of pages that may call the API
	RateLimit       float64  // names a second for each client, or 0
	Proxies         []netip.Prefix
	// SpareDirect limits only the requests that have come through a proxy.
	SpareDirect bool

	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Server is the public API.
type Server struct {
	Config
	checker *check.Checker
	limiter *limiter
	timings *prometheus.HistogramVec
	epoch   time.Time
	buffers sync.Pool // of *[]byte
	batches sync.Pool // of *batchSpace

	refusedOrigins rate.Sometimes
}

// New returns a server in front of checker.
func New(checker *check.Checker, c Config) *Server {
	s := &Server{Config: c, checker: checker, epoch: time.Now(), refusedOrigins: rate.Sometimes{First: 3, Interval: time.Minute}}
	s.limiter, s.timings = newLimiter(c.RateLimit, c.Proxies), newTimings(c.Metrics)
	s.buffers.New = func() any { return new([]byte) }
	s.batches.New = func() any { return new(batchSpace) }
	return s
}

// Handler returns the public routes.
func (s *Server) Handler() http.Handler {
	e := httpserver.NewRouter(s.Log)
	e.Use(s.logRefusedOrigins)
	if len(s.Origins) > 0 {
		e.Use(s.allowOrigins())
	}
	v1 := func(method, route string, usual int, handler echo.HandlerFunc) {
		e.Add(method, route, s.timed(method+" "+route, usual, s.demandToken(handler)))
	}
	v1(http.MethodGet, "/v1/check", http.StatusOK, s.checkOne)
	v1(http.MethodPost, "/v1/check", http.StatusOK, s.checkMany)
	v1(http.MethodPost, "/v1/signup", http.StatusCreated, s.refuseOtherOrigins(s.signup))
	v1(http.MethodPost, "/v1/sync", http.StatusOK, s.sync)
	v1(http.MethodGet, "/v1/suggest", http.StatusOK, s.suggest)
	v1(http.MethodGet, "/v1/info", http.StatusOK, s.info)
	e.GET("/openapi.json", func(c echo.Context) error { return c.JSONBlob(http.StatusOK, openAPI) })
	e.GET("/vacancy-field.js", serveField)
	if !s.NoPage {
		httpserver.RoutePage(e, page)
	}
	e.GET("/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	e.GET("/readyz", s.ready)
	return e
}

func (s *Server) ready(c echo.Context) error {
	q, err := parseQuery(c)
	if err != nil {
		return err
	}
	if problem := Readiness(c.Request().Context(), s.checker.Watch, s.checker, q.Namespace); problem != nil {
		return problem
	}
	return c.String(http.StatusOK, "ready\n")
}

// Readiness returns why a process cannot answer checks in a namespace or, given "", in any. It is nil if the
// process can, or has no checker. It lists no names, since probes bear no token.
func Readiness(ctx context.Context, tables *watch.Watch, checker *check.Checker, namespace string) *httpserver.Problem {
	if namespace != "" && tables.Deployment().Namespace(namespace) == nil {
		return httpserver.Refuse(http.StatusBadRequest, "there is no namespace %.50q", namespace)
	}
	if checker == nil {
		return nil
	}
	switch err := checker.Ready(ctx, strings.Fields(namespace)...); {
	case errors.Is(err, check.ErrRefused):
		return httpserver.Unavailable(check.ErrRefused.Error(), err)
	case err != nil:
		return httpserver.Unavailable(check.ErrNoAnswerer.Error(), err)
	}
	return nil
}
