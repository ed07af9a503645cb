package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/internal/rig"
)

const storedKeys, goroutines, keyBatch = 1_000_000, 50, 100

var keyFlags = []string{"--kind", "key", "--public", "--table", "tokens", "--column", "id"}

// withKeys returns a cluster with a million UUIDs, numbered in the order in which they expire.
func withKeys(b *testing.B) *rig.Database {
	db := filled(b, 1)
	db.Do("CREATE TABLE tokens AS SELECT md5(i::text)::uuid AS id, i::int8 AS number FROM generate_series(1, $1::int) i", storedKeys)
	db.Do("ALTER TABLE tokens ADD PRIMARY KEY (id); CREATE INDEX ON tokens (number)")
	db.Do("VACUUM (ANALYZE) tokens")
	db.Do("CHECKPOINT")
	return db
}

// keyMix returns keys of which one in a hundred is stored, among the last to expire.
func keyMix(db *rig.Database) []string {
	return rig.Value[[]string](db, `SELECT array_agg(md5((CASE i % 100 WHEN 0 THEN $1 - i / 4 ELSE -i END)::text)::uuid::text ORDER BY random())
		FROM generate_series(1, 1000000) i`, storedKeys)
}

// asker is one way of asking about keys, so many at a time.
type asker struct {
	name  string
	batch int
	ask   func(ctx context.Context, keys []string) error

	rates, p50s, p99s []float64
}

// run asks from every goroutine for one round. It times one call in sixteen, since a clock costs as much as the fastest.
func (a *asker) run(b *testing.B, mix []string) {
	var group errgroup.Group
	var counts [goroutines]int
	var times [goroutines][]float64
	began := time.Now()
	for g := range goroutines {
		group.Go(func() error {
			at, calls := rand.IntN(len(mix)/a.batch), 0
			defer func() { counts[g] = calls * a.batch }()
			for time.Since(began) < round {
				sent := time.Now()
				for i := range 16 {
					at = (at + 1) % (len(mix) / a.batch)
					if err := a.ask(b.Context(), mix[at*a.batch:][:a.batch]); err != nil {
						return err
					}
					if calls++; i == 0 {
						times[g] = append(times[g], milliseconds(time.Since(sent)))
					}
				}
			}
			return nil
		})
	}
	rig.Must(b, group.Wait())
	var checks int
	for _, n := range counts {
		checks += n
	}
	a.rates = append(a.rates, float64(checks)/time.Since(began).Seconds())
	sorted := slices.Sorted(slices.Values(slices.Concat(times[:]...)))
	a.p50s, a.p99s = append(a.p50s, sorted[len(sorted)/2]), append(a.p99s, sorted[len(sorted)*99/100])
}

// medianRatio is of two figures from the same round.
func medianRatio(ours, theirs []float64) float64 {
	var ratios []float64
	for i := range ours {
		ratios = append(ratios, ours[i]/theirs[i])
	}
	return median(ratios)
}

func BenchmarkKeys(b *testing.B) {
	db, ctx := withKeys(b), b.Context()
	mix, store := keyMix(db), rig.NewRedis(b)
	set := redis.NewClient(&redis.Options{Addr: rig.Address(store.Port), PoolSize: goroutines})
	defer set.Close()
	for keys := range slices.Chunk(rig.Value[[]string](db, "SELECT array_agg(id::text) FROM tokens"), 10_000) {
		rig.Must(b, set.SAdd(ctx, "tokens", keys).Err())
	}
	server := db.Serve(keyFlags...)
	awaitLong(b, server)
	merging := client.New(server.API)
	merging.Merge = true
	library, err := vacancy.Open(ctx, vacancy.Config{DatabaseURL: db.URL, Name: "library", Kind: "key", Table: "tokens", Column: "id"})
	rig.Must(b, err)
	defer library.Close()
	rig.Must(b, library.WaitForFilter(ctx))

	plain := &asker{name: "go-redis's `SISMEMBER`", batch: 1, ask: func(ctx context.Context, keys []string) error {
		return set.SIsMember(ctx, "tokens", keys[0]).Err()
	}}
	merged := &asker{name: "The merging client", batch: 1, ask: func(ctx context.Context, keys []string) error {
		_, err := merging.Has(ctx, keys[0])
		return err
	}}
	embedded := &asker{name: "The library", batch: 1, ask: func(ctx context.Context, keys []string) error {
		_, err := library.Has(ctx, keys[0])
		return err
	}}
	pipelined := &asker{name: "Redis, pipelined", batch: keyBatch, ask: func(ctx context.Context, keys []string) error {
		pipe := set.Pipeline()
		for _, key := range keys {
			pipe.SIsMember(ctx, "tokens", key)
		}
		_, err := pipe.Exec(ctx)
		return err
	}}
	batched := &asker{name: "The client, in batches", batch: keyBatch, ask: func(ctx context.Context, keys []string) error {
		_, err := merging.CheckAll(ctx, keys)
		return err
	}}
	all := []*asker{plain, merged, embedded, pipelined, batched}
	for range rounds {
		for _, a := range all {
			a.run(b, mix)
		}
	}
	figures, targets := newTable("", "Checks/s", "p50 / p99, ms"), newTargets()
	for _, a := range all {
		figures.row(a.name, whole(median(a.rates)), fmt.Sprintf("%.3f / %.3f", median(a.p50s), median(a.p99s)))
	}
	targets.atLeast("The merging client ÷ `SISMEMBER`", medianRatio(merged.rates, plain.rates), 2)
	targets.atMost("The same, at p99", medianRatio(merged.p99s, plain.p99s), 1)
	targets.atLeast("The library ÷ `SISMEMBER`", medianRatio(embedded.rates, plain.rates), 30)
	absent := []string{"00000000-0000-0000-0000-000000000000"}
	allocations := testing.AllocsPerRun(10_000, func() { rig.Must(b, embedded.ask(ctx, absent)) })
	targets.add("Its allocations for an absent key", fmt.Sprint(allocations), "0", allocations == 0)
	ours, theirs := float64(server.Status().Nodes[0].Bytes), float64(set.MemoryUsage(ctx, "tokens", 0).Val())
	targets.add("The filter's memory ÷ the set's", fmt.Sprintf("%.3f×: %.1f MB against %.1f", ours/theirs, ours/1e6, theirs/1e6),
		"at most 0.05×", ours <= theirs/20)
	show(figures)
	publish(b, "keys", targets.figures)
	targets.print()
}

// every does something at a steady rate until ctx ends, and catches up if it falls behind.
func every(ctx context.Context, perSecond int, do func(i int) error) error {
	for began, i := time.Now(), 0; ctx.Err() == nil; i++ {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		if err := do(i); err != nil {
			return err
		}
	}
	return nil
}

func BenchmarkChurn(b *testing.B) {
	const rows, perCommit, checks, longWindow = 1000, 10, 10_000, 270 * time.Second
	original := withKeys(b)
	mix := keyMix(original)
	// cost returns Postgres's CPU, in milliseconds a second, under the writes and a check of each key in turn.
	cost := func(db *rig.Database, window time.Duration, check func(key string) error) float64 {
		ctx, cancel := context.WithTimeout(b.Context(), window)
		defer cancel()
		var group errgroup.Group
		writer, before := db.Session(), postgresCPU(b, db)
		group.Go(func() error {
			return every(ctx, rows/perCommit, func(i int) error {
				_, err := writer.Exec(b.Context(), `WITH expired AS (DELETE FROM tokens WHERE number > $1 AND number <= $1 + $2)
					INSERT INTO tokens SELECT md5(i::text)::uuid, i FROM generate_series($1 + $3 + 1, $1 + $3 + $2) i`,
					int64(i*perCommit), int64(perCommit), int64(storedKeys))
				return err
			})
		})
		for g := 0; check != nil && g < goroutines; g++ {
			group.Go(func() error {
				time.Sleep(time.Duration(g) * time.Second / checks)
				return every(ctx, checks/goroutines, func(i int) error { return check(mix[(i*goroutines+g)%len(mix)]) })
			})
		}
		elapsed := seconds(func() { rig.Must(b, group.Wait()) })
		return milliseconds(postgresCPU(b, db)-before) / elapsed
	}
	start := func() *rig.Database {
		db := warmCopy(b, original)
		db.Do("SELECT pg_prewarm('tokens'), pg_prewarm(indexrelid) FROM pg_index WHERE indrelid = 'tokens'::regclass")
		return db
	}
	queried, filtered := start(), start()
	server := filtered.Serve(keyFlags...)
	awaitLong(b, server)
	merging := client.New(server.API)
	merging.Merge = true
	// The writes alone are measured in the same window, since their cost changes as the indexes fill with dead rows.
	alone := make(chan float64)
	go func(db *rig.Database) { alone <- cost(db, longWindow, nil) }(start())
	ours := cost(filtered, longWindow, func(key string) error {
		_, err := merging.Has(b.Context(), key)
		return err
	})
	writes := <-alone
	status := server.Status()
	server.Terminate()
	theirs := cost(queried, busyWindow/2, func(key string) error {
		var found bool
		return queried.QueryRow(b.Context(), "SELECT EXISTS (SELECT FROM tokens WHERE id = $1)", key).Scan(&found)
	})
	figures, targets := newTable("", "Postgres's CPU, ms/s"), newTargets()
	figures.row("The writes alone", fmt.Sprintf("%.1f", writes))
	figures.row("The plain query, beyond those", fmt.Sprintf("%.1f", theirs-writes))
	figures.row("Vacancy, beyond those", fmt.Sprintf("%.1f", ours-writes))
	targets.atMost("Vacancy ÷ the plain query", (ours-writes)/(theirs-writes), 0.1)
	counts := status.Nodes[0].Checks
	share := 100 * float64(counts.FalsePositives) / float64(counts.FalsePositives+counts.ByReason["absent"])
	targets.add("False positives, against a target of 0.1%", fmt.Sprintf("%.3f%%", share), "at most 0.2%", share <= 0.2)
	last := status.Worker.Rebuilds[len(status.Worker.Rebuilds)-1]
	targets.add("Rebuilds, and the time of the last", fmt.Sprintf("%d, %d ms", status.Worker.Scans-1, last.ElapsedMS), "at least one", status.Worker.Scans > 1)
	show(figures, targets.figures)
	targets.print()
}
