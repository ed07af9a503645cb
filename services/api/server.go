package api

import (
	"context"
	_ "embed"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/users"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/web"
)

// maxKeptReply is the largest buffer that is kept for another reply.
const maxKeptReply = 512 << 10

//go:embed openapi.json
var openAPI []byte

// Config is the API's settings and what it works with.
type Config struct {
	Bound   time.Duration
	Policy  *policy.Policy
	Watch   *source.Watch
	Lookups *lookup.Coalescer
	Filter  Filter       // nil sends every check to Postgres
	Users   *users.Table // nil turns signups off
	// FailOpen lets a signup go on when the filter cannot be told of it.
	FailOpen bool
	// AuditRate is the share of the filter's answers to check again.
	AuditRate float64

	Token     string   // "" admits anyone
	Origins   []string // of pages that may call the API
	RateLimit float64  // names a second for each client, or 0
	Proxies   []netip.Prefix

	Metrics prometheus.Registerer
	Log     *slog.Logger
}

// Server is the public API.
type Server struct {
	Config
	counts  *counters
	signups *signups
	audit   *audit
	limiter *limiter
	trials  trials
	timings *prometheus.HistogramVec
	epoch   time.Time
	buffers sync.Pool // of *[]byte
}

// New returns a server. Its audit needs Run.
func New(c Config) *Server {
	s := &Server{
		Config: c, counts: newCounters(), signups: newSignups(c.Bound),
		limiter: newLimiter(c.RateLimit, c.Proxies), timings: newTimings(c.Metrics), epoch: time.Now(),
	}
	s.audit, s.buffers.New = newAudit(s), func() any { return new([]byte) }
	return s
}

// Run audits the filter's answers until ctx ends.
func (s *Server) Run(ctx context.Context) error { return s.audit.run(ctx) }

// Handler returns the public routes.
func (s *Server) Handler() http.Handler {
	e := web.NewRouter(s.Log)
	if len(s.Origins) > 0 {
		e.Pre(s.allowOrigins)
	}
	v1 := func(method, route string, usual int, handler echo.HandlerFunc) {
		e.Add(method, route, s.timed(method+" "+route, usual)(s.demandToken(handler)))
	}
	v1(http.MethodGet, "/v1/check", http.StatusOK, s.checkOne)
	v1(http.MethodPost, "/v1/check", http.StatusOK, s.checkMany)
	v1(http.MethodPost, "/v1/signup", http.StatusCreated, s.refuseOtherOrigins(s.signup))
	v1(http.MethodGet, "/v1/suggest", http.StatusOK, s.suggest)
	v1(http.MethodGet, "/v1/info", http.StatusOK, s.info)
	e.GET("/openapi.json", func(c echo.Context) error { return c.JSONBlob(http.StatusOK, openAPI) })
	routePage(e)
	e.GET("/healthz", func(c echo.Context) error { return c.String(http.StatusOK, "ok\n") })
	e.GET("/readyz", s.ready)
	return e
}

// answer checks names on a client's behalf.
func (s *Server) answer(c echo.Context, names []string, o verdict.Options) ([]verdict.Result, error) {
	if err := s.Watch.Source().CheckScope(o.Scope); err != nil {
		return nil, web.Refuse(http.StatusBadRequest, "%v", err)
	}
	bound := s.Bound
	if o.MaxStaleness != "" {
		asked, err := time.ParseDuration(o.MaxStaleness)
		if err != nil || asked < 0 {
			return nil, web.Refuse(http.StatusBadRequest, "max_staleness must be a duration such as 250ms, or 0")
		}
		bound = min(bound, asked)
	}
	if err := s.limiter.admit(c.Request(), len(names)); err != nil {
		return nil, err
	}
	return s.check(c.Request().Context(), names, o.Scope, bound)
}

func (s *Server) checkOne(c echo.Context) error {
	name, o, err := parseName(c)
	if err != nil {
		return err
	}
	results, err := s.answer(c, []string{name}, o)
	if err != nil {
		return err
	}
	return s.reply(c, results[0].AppendPlainJSON)
}

func (s *Server) checkMany(c echo.Context) error {
	q, err := parseQuery(c)
	if err != nil {
		return err
	}
	body := verdict.Batch{Options: q.Options}
	if err := s.readBatch(c, &body); err != nil {
		return err
	}
	results, err := s.answer(c, body.Names, body.Options)
	if err != nil {
		return err
	}
	return s.reply(c, verdict.Results{Results: results}.AppendPlainJSON)
}

func (s *Server) reply(c echo.Context, appendJSON func([]byte) []byte) error {
	buffer := s.buffers.Get().(*[]byte)
	*buffer = append(appendJSON((*buffer)[:0]), '\n')
	if cap(*buffer) <= maxKeptReply {
		defer s.buffers.Put(buffer)
	}
	return c.JSONBlob(http.StatusOK, *buffer)
}

func (s *Server) info(c echo.Context) error {
	return c.JSON(http.StatusOK, struct {
		Signup         bool  `json:"signup"`
		Scoped         bool  `json:"scoped"`
		MaxStalenessMS int64 `json:"max_staleness_ms"`
	}{s.Users != nil, s.Watch.Source().Scoped(), s.Bound.Milliseconds()})
}
