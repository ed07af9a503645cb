package client_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/internal/rig"
)

func TestMain(m *testing.M) {
	os.Exit(rig.MainWith(m, func(t testing.TB) {
		db := rig.NewDatabase(t).Seeded(0)
		db.Insert("alice")
		rig.Must(t, os.Setenv("VACANCY_URL", db.Serve().CatchUp().API))
	}))
}

func TestABatchOfAnySizeIsAnsweredInOrder(t *testing.T) {
	t.Parallel()
	names := append(rig.Names("free", 2500), "ALICE", "zo\xeb")
	for range 100 { // over the server's limit for one body, once escaped
		names = append(names, strings.Repeat("<", 5000))
	}
	results, err := client.New(os.Getenv("VACANCY_URL")+"/").CheckAll(t.Context(), names)
	rig.Must(t, err)
	var byFilter int
	for i, r := range results {
		if r.Name != names[i] || r.Available != (i < 2500) || i <= 2500 && r.Normalized != strings.ToLower(names[i]) {
			t.Fatalf("answer %d is %+v", i, r)
		}
		if r.Source == client.FromFilter && r.Staleness > 0 {
			byFilter++
		}
	}
	if len(results) != len(names) || byFilter == 0 || results[2500].Status != client.Taken || results[2501].Reason != "encoding" {
		t.Errorf("%d answers, %d by the filter, with %+v", len(results), byFilter, results[2500:2502])
	}
}

func TestARateLimitIsWaitedOutForAsLongAsTheContextAllows(t *testing.T) {
	t.Parallel()
	c := client.New(rig.NewDatabase(t).Seeded(0).Serve("--checker", "postgres", "--rate-limit", "5").API)
	if results, err := c.CheckAll(t.Context(), rig.Names("free", 14)); err != nil || len(results) != 14 {
		t.Fatalf("got %d answers, and %v", len(results), err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 900*time.Millisecond)
	defer cancel()
	_, err := c.CheckAll(ctx, rig.Names("free", 20))
	if p, ok := errors.AsType[*client.Problem](err); !ok || !errors.Is(err, client.ErrRateLimited) || p.RetryAfter < time.Second {
		t.Errorf("got %v", err)
	}
}

func TestProblemsHaveTypes(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(0)
	c := client.New(db.Serve("--checker", "postgres", "--api-token", "right").API)
	want := func(target error, detail string, options ...client.Option) {
		t.Helper()
		if _, err := c.Check(t.Context(), "ann", options...); !errors.Is(err, target) || !strings.Contains(err.Error(), detail) {
			t.Errorf("got %v, want %v", err, target)
		}
	}
	want(client.ErrUnauthorized, "token")
	c.Token = "right"
	want(client.ErrBadRequest, "scope was given", client.Scope("1"))
	rig.Must(t, db.Cluster.Stop(syscall.SIGINT))
	want(client.ErrUnavailable, "Postgres")

	if _, err := client.New("http://me:hunter2@[").Check(t.Context(), "ann"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a bad URL got %v", err)
	}
}
