package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/internal/rig"
)

// gate counts requests, and holds them back until it is opened.
type gate struct {
	requests atomic.Int64
	opened   chan struct{}
}

func (g *gate) RoundTrip(r *http.Request) (*http.Response, error) {
	g.requests.Add(1)
	<-g.opened
	return http.DefaultTransport.RoundTrip(r)
}

func merging(url string) *client.Client {
	c := client.New(url)
	c.Merge = true
	return c
}

func TestConcurrentChecksShareRequestsAndEachGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	c, held := merging(os.Getenv("VACANCY_URL")), &gate{opened: make(chan struct{})}
	c.HTTP = &http.Client{Transport: held}
	want := map[string]client.Status{"ALICE": client.Taken, "x": client.Invalid, "zo\xeb": client.Invalid}
	for _, name := range rig.Names("free", 500) {
		want[name] = client.Available
	}
	var begun, calls sync.WaitGroup
	for name, status := range want {
		begun.Add(1)
		calls.Go(func() {
			begun.Done()
			if r, err := c.Check(t.Context(), name); err != nil || r.Name != name || r.Status != status {
				t.Errorf("%q got %+v, %v", name, r, err)
			}
		})
	}
	calls.Go(func() {
		if _, err := c.Check(t.Context(), strings.Repeat("x", 2<<20)); err == nil {
			t.Error("a name over the limit of a body was answered")
		}
	})
	begun.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if has, err := c.Has(ctx, "impatient"); !has || !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call got %t, %v", has, err)
	}
	close(held.opened)
	calls.Wait()
	if n := held.requests.Load(); n > 100 {
		t.Errorf("%d checks took %d requests", len(want), n)
	}
}

func TestANameThatNeedsPostgresNeitherHoldsUpNorFailsTheRest(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	db.Insert("alice")
	c := merging(db.Serve("--max-staleness", "1h").CatchUp().API)
	_, err := db.Session().Exec(t.Context(), "BEGIN; LOCK users")
	rig.Must(t, err)
	var stuck sync.WaitGroup
	var ended atomic.Bool
	for range 8 {
		stuck.Go(func() {
			defer ended.Store(true)
			if has, err := c.Has(t.Context(), "alice"); !has || !errors.Is(err, client.ErrUnavailable) {
				t.Errorf("got %t, %v", has, err)
			}
		})
	}
	var answered int
	for ; !ended.Load() && answered < 200; answered++ {
		if has, err := c.Has(t.Context(), fmt.Sprint("free.", answered)); has || err != nil {
			t.Fatalf("got %t, %v", has, err)
		}
	}
	if answered < 200 {
		t.Errorf("only %d were answered while Postgres was not answering", answered)
	}
	stuck.Wait()
}

func TestMergedChecksKeepToARateLimit(t *testing.T) {
	t.Parallel()
	c := merging(rig.NewDatabase(t).Seeded(0).Serve("--checker", "postgres", "--rate-limit", "10").API)
	var calls sync.WaitGroup
	for _, name := range rig.Names("free", 35) {
		calls.Go(func() {
			if has, err := c.Has(t.Context(), name); has || err != nil {
				t.Errorf("got %t, %v", has, err)
			}
		})
	}
	calls.Wait()
	if _, err := c.Has(t.Context(), "x"); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
