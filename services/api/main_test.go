package api_test

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/users"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/api"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// emptyFilter holds no name, and is always fresh.
type emptyFilter struct{}

func (emptyFilter) Lookup(context.Context, []bloom.Hash, []bool) proof.Reading {
	return proof.Reading{State: proof.Proven}
}
func (emptyFilter) Add(context.Context, bloom.Hash) error { return nil }
func (emptyFilter) Condemn(wire.ID)                       {}

// covering gives a filter's readings a coverage.
type covering struct {
	check.Filter
	coverage *wire.Coverage
}

func (c covering) Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	reading := c.Filter.Lookup(ctx, hashes, maybe)
	reading.Coverage = c.coverage
	return reading
}

// setup is what a test may choose about its server.
type setup struct {
	api.Config
	pattern    string
	lookalikes []string
	filter     check.Filter // nil sends every check to Postgres
}

// newServer returns a server for the table at url.
func newServer(t testing.TB, url string, c setup) *api.Server {
	t.Helper()
	db, err := primary.Open(t.Context(), url, "api")
	rig.Must(t, err)
	t.Cleanup(db.Close)
	described, err := catalog.Describe(t.Context(), db, nil)
	rig.Must(t, err)
	watched := watch.New(db, described, nil)
	c.Users, err = users.Open(t.Context(), db)
	rig.Must(t, err)
	t.Cleanup(c.Users.Close)
	lookups, err := lookup.New(t.Context(), db, watched, nil, 2)
	rig.Must(t, err)
	t.Cleanup(lookups.Close)
	rig.Background(t, lookups.Run)
	c.Metrics, c.Log = prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	own := config.OneTable()
	own.Lookalikes, own.NamePattern = c.lookalikes, c.pattern
	namespaces, err := namespace.Load([]config.Namespace{own}, "")
	rig.Must(t, err)
	if c.filter != nil {
		c.filter = covering{c.filter, rig.Cover(t, db, watched)}
	}
	checker := check.New(check.Config{
		Bound: time.Second, Namespaces: namespaces, Watch: watched, Lookups: lookups, Filter: c.filter, Log: c.Log,
	})
	return api.New(checker, c.Config)
}

// serve is newServer, listening. It returns the base URL.
func serve(t testing.TB, url string, c setup) string {
	t.Helper()
	s := newServer(t, url, c)
	listener, err := httpserver.Listen(t.Context(), "", rig.Address(rig.Port(t)))
	rig.Must(t, err)
	rig.Background(t, func(ctx context.Context) error { return httpserver.Serve(ctx, listener, 1000, s.Handler(), s.Log) })
	t.Cleanup(rig.HTTP.CloseIdleConnections)
	return "http://" + listener.Addr().String()
}

func want(t *testing.T, status int, got rig.Response) {
	t.Helper()
	if got.Status != status {
		t.Errorf("got %d %.300s, want %d", got.Status, got.Body, status)
	}
}
