package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/dev/loadgen"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/wait"
)

const skew = 1.1

// reaching returns the share of the next so many checks that reach Postgres.
func reaching(b *testing.B, v *rig.Vacancy, taken []string, checks uint64) float64 {
	target, err := url.Parse(v.API + "/v1/check")
	rig.Must(b, err)
	var done, avoided uint64
	// In short runs, so as not to overshoot, and at the pace of single checks.
	for done < checks {
		result, err := loadgen.Run(b.Context(), loadgen.Config{
			URL: target, Connections: 4, Duration: 200 * time.Millisecond, Rate: 1000, Batch: 100,
			Taken: taken, TakenShare: 0.1, Skew: skew,
		})
		rig.Must(b, err)
		done, avoided = done+result.Checks, avoided+result.Avoided
	}
	return 1 - float64(avoided)/float64(done)
}

// warm fills a server's cache with 3 million checks of the skewed mix.
func warm(b *testing.B, checkURL string, taken []string) {
	target, err := url.Parse(checkURL)
	rig.Must(b, err)
	for done := uint64(0); done < 3_000_000; {
		result, err := loadgen.Run(b.Context(), loadgen.Config{
			URL: target, Connections: 4, Duration: 500 * time.Millisecond, Batch: verdict.MaxBatch, Taken: taken, TakenShare: 0.1, Skew: skew,
		})
		if err != nil || len(result.Errors) > 0 {
			b.Fatalf("warm the cache: %v, %v", result.Errors, err)
		}
		done += result.Checks
	}
}

// updateOthers updates 1,000 rows a second that no check asks about, until it is stopped.
func updateOthers(b *testing.B, db *rig.Database, first, count int) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var updater sync.WaitGroup
	updater.Go(func() {
		for next := time.Now(); wait.Sleep(ctx, time.Until(next)); next = next.Add(10 * time.Millisecond) {
			db.Do("UPDATE users SET created_at = now() WHERE id BETWEEN $1 AND $1 + 9", first+rand.IntN(count-10))
		}
	})
	return func() { cancel(); updater.Wait() }
}

func BenchmarkCache(b *testing.B) {
	const names, others = 1_000_000, 100_000
	db := filled(b, names+others)
	taken := rig.Value[[]string](db, "SELECT array_agg(username ORDER BY random()) FROM users WHERE id <= $1", names)
	serve := func(name string, flags ...string) *contender {
		v := db.Serve(append(flags, "--name", name)...)
		v.AwaitReport(0)
		return &contender{name: name, url: v.API + "/v1/check", server: v}
	}
	targets := newTargets()
	var cache *contender
	for _, c := range []struct {
		name   string
		target float64
	}{{"Checks reaching Postgres, among updates", 0.025}, {"Checks reaching Postgres", 0.02}} {
		stop := func() {}
		if cache == nil {
			stop = updateOthers(b, db, names+1, others)
		} else {
			cache.server.Terminate()
		}
		cache = serve("cache", remembering...)
		reaching(b, cache.server, taken, 3_000_000)
		share := reaching(b, cache.server, taken, 200_000)
		stop()
		targets.add(c.name, fmt.Sprintf("%.2f%%", 100*share), fmt.Sprintf("at most %g%%", 100*c.target), share <= c.target)
	}

	base, poolSize := bestBaseline(b, db.URL, taken, contender{})
	rival := &contender{name: fmt.Sprint("baseline with a 1 s cache, pool of ", poolSize), url: startBaseline(b, db.URL, poolSize, "-cache")}
	postgres, memory := serve("postgres", "--checker", "postgres"), serve("memory")
	health := &contender{name: "/healthz", url: cache.server.API + "/healthz", server: cache.server}
	batches := &contender{name: "memory, remembering, in batches", url: cache.url, server: cache.server, batch: verdict.MaxBatch}
	cache.name = "memory, remembering"
	all := []*contender{base, rival, postgres, memory, cache, health, batches}
	for _, c := range all {
		c.skew = skew
	}
	race(b, taken, 0, all...)
	unpublished := newTargets()
	unpublished.atLeast("The cache ÷ /healthz", cache.over(health), 0.9)
	targets.atLeast("Its speed ÷ `--checker postgres`", cache.over(postgres), 1.6)
	show(newFigures("", all...))
	publish(b, "cache", targets.figures)
	targets.print()
	unpublished.print()
}
