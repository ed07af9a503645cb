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
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/source"
	"github.com/vacancy/vacancy/pkg/users"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/pkg/wire"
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

// newServer completes c, for the table at url.
func newServer(t testing.TB, url string, rules policy.Config, c api.Config) *api.Server {
	t.Helper()
	db, err := source.Open(t.Context(), url, "api")
	rig.Must(t, err)
	t.Cleanup(db.Close)
	described, err := db.Describe(t.Context(), nil)
	rig.Must(t, err)
	c.Bound, c.Watch, c.Metrics, c.Log = time.Second, source.NewWatch(db, described), prometheus.NewRegistry(), slog.New(slog.DiscardHandler)
	c.Policy, err = policy.New(rules)
	rig.Must(t, err)
	c.Users, err = users.Open(t.Context(), db)
	rig.Must(t, err)
	t.Cleanup(c.Users.Close)
	c.Lookups, err = lookup.New(t.Context(), db, c.Watch, 2)
	rig.Must(t, err)
	t.Cleanup(c.Lookups.Close)
	rig.Background(t, c.Lookups.Run)
	return api.New(c)
}

// serve is newServer, listening. It returns the base URL.
func serve(t *testing.T, url string, rules policy.Config, c api.Config) string {
	t.Helper()
	s := newServer(t, url, rules, c)
	listener, err := web.Listen(t.Context(), "", rig.Address(rig.Port(t)))
	rig.Must(t, err)
	rig.Background(t, func(ctx context.Context) error { return web.Serve(ctx, listener, s.Handler(), s.Log) })
	t.Cleanup(rig.HTTP.CloseIdleConnections)
	return "http://" + listener.Addr().String()
}

func want(t *testing.T, status int, got rig.Response) {
	t.Helper()
	if got.Status != status {
		t.Errorf("got %d %.300s, want %d", got.Status, got.Body, status)
	}
}
