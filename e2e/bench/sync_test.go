package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// tokenTrips returns how long each of some tokens takes to come back, in milliseconds, when nothing holds it up. Each goes with one for
// every other node, or the worker would wait for theirs.
func tokenTrips(b *testing.B, fleet *rig.Fleet, count int) (trips []float64) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	bus, js := fleet.Bus(b), rig.JetStream(b, fleet.NATSURL)
	consumer, err := js.OrderedConsumer(ctx, fleet.DB.Name, jetstream.OrderedConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy})
	rig.Must(b, err)
	messages, err := consumer.Messages()
	rig.Must(b, err)
	defer messages.Stop()
	for i := range count {
		token := wire.Token{Nonce: uint64(i + 1)}
		time.Sleep(10 * time.Millisecond)
		began := time.Now()
		for range len(fleet.Nodes) + 1 {
			token.Sender++
			bus.UrgentTokens().Send(token)
		}
		for back := false; !back; {
			raw, err := messages.Next()
			rig.Must(b, err)
			m, err := wire.Decode[wire.Message](raw.Data())
			rig.Must(b, err)
			back = slices.ContainsFunc(m.Probes, func(p wire.Probe) bool { return slices.Contains(p.Tokens, token) })
		}
		trips = append(trips, milliseconds(time.Since(began)))
	}
	return trips
}

func quantile(values []float64, share float64) float64 {
	return slices.Sorted(slices.Values(values))[int(share*float64(len(values)-1))]
}

func BenchmarkSync(b *testing.B) {
	const calls, bound = 500, time.Second
	db, tokens := filled(b, 1_000_000), filepath.Join(b.TempDir(), "tokens")
	rig.Must(b, os.WriteFile(tokens, []byte("sesame"), 0o600))
	fleet := db.Fleet(rig.NewNATS(b).URL, 1, 5, "--trusted-token-file", tokens)
	caller := client.New(fleet.Nodes[0].API)
	caller.Token, caller.HTTP = "sesame", rig.HTTP
	sync := func() float64 { return 1000 * seconds(func() { rig.Must(b, caller.Sync(b.Context())) }) }
	trips, targets := tokenTrips(b, fleet, calls), newTargets()
	sync() // which waits for the senders of those tokens, until they are forgotten
	var syncs []float64
	for range calls {
		time.Sleep(10 * time.Millisecond)
		syncs = append(syncs, sync())
	}
	for name, share := range map[string]float64{"p50": 0.5, "p99": 0.99} {
		b.Logf("%s: a Sync takes %.2f ms, and a token %.2f", name, quantile(syncs, share), quantile(trips, share))
	}
	targets.figures.row("A `Sync`, at p50 and p99", fmt.Sprintf("%.1f and %.1f ms", quantile(syncs, 0.5), quantile(syncs, 0.99)))
	targets.atMost("A `Sync` ÷ a token's trip, at p50", quantile(syncs, 0.5)/quantile(trips, 0.5), 2.5)
	targets.atMost("The same, at p99", quantile(syncs, 0.99)/quantile(trips, 0.99), 2.5)

	checked := fleet.Nodes[1]
	quiet, busy := &contender{name: "quiet", server: checked, url: checked.API + "/v1/check"}, &contender{name: "busy", server: checked, url: checked.API + "/v1/check"}
	taken := shuffledNames(db)
	var reached, free uint64
	waits := make(chan float64, 1<<16)
	for range rounds {
		raceFor(b, 1, round/2, taken, 0, quiet)
		ctx, cancel := context.WithCancel(b.Context())
		var callers errgroup.Group
		callers.Go(func() error {
			return every(ctx, 100, func(int) error {
				callers.Go(func() (err error) {
					waits <- 1000 * seconds(func() { err = caller.Sync(b.Context()) })
					return err
				})
				return nil
			})
		})
		before := checked.Metric(`vacancy_checks_total{reason="stale",source="postgres"}`) + checked.Metric("vacancy_false_positives_total")
		absent := checked.Metric(`vacancy_checks_total{reason="absent",source="filter"}`)
		raceFor(b, 1, round/2, taken, 0, busy)
		reached += uint64(checked.Metric(`vacancy_checks_total{reason="stale",source="postgres"}`) + checked.Metric("vacancy_false_positives_total") - before)
		free += uint64(checked.Metric(`vacancy_checks_total{reason="absent",source="filter"}`) - absent)
		cancel()
		rig.Must(b, callers.Wait())
	}
	var loaded []float64
	for len(waits) > 0 {
		loaded = append(loaded, <-waits)
	}
	targets.figures.row("A `Sync` at 100 a second, with both cores full of checks", fmt.Sprintf("%.0f and %.0f ms", quantile(loaded, 0.5), quantile(loaded, 0.99)))
	share := 100 * float64(reached) / float64(reached+free)
	targets.add("Free names that reach Postgres under 100 calls a second", fmt.Sprintf("%.2f%%", share), "under 1%", share < 1)
	targets.atLeast("Checks under those calls ÷ checks without", busy.over(quiet), 0.9)

	for i, frozen := range []*rig.Vacancy{fleet.Nodes[4], fleet.Workers[0]} {
		frozen.Pause()
		targets.atMost("With "+[]string{"a node", "the worker"}[i]+" frozen, a `Sync` ÷ the bound", max(sync(), sync())/milliseconds(bound), 1.1)
		frozen.Resume()
	}
	publish(b, "sync", targets.figures)
	targets.print()
}

// BenchmarkLoneCaller sets one caller's checks against its own query, and a whole process against Redis, at 200,000 keys.
func BenchmarkLoneCaller(b *testing.B) {
	db, ctx := withKeys(b), b.Context()
	db.Do("DELETE FROM tokens WHERE number > 200000")
	mix, store := keyMix(db), rig.NewRedis(b)
	set := rig.RedisClient(b, store.URL)
	for keys := range slices.Chunk(rig.Value[[]string](db, "SELECT array_agg(id::text) FROM tokens"), 10_000) {
		rig.Must(b, set.SAdd(ctx, "tokens", keys).Err())
	}
	server := db.Serve(keyFlags...)
	awaitLong(b, server)
	merging, session := client.New(server.API), db.Session()
	merging.Merge = true
	timeOf := func(ask func(key string) error) float64 {
		return seconds(func() {
			for _, key := range mix[:3000] {
				rig.Must(b, ask(key))
			}
		})
	}
	var overQuery, overRedis []float64
	for range rounds {
		ours := timeOf(func(key string) error {
			_, err := merging.Has(ctx, key)
			return err
		})
		overRedis = append(overRedis, timeOf(func(key string) error { return set.SIsMember(ctx, "tokens", key).Err() })/ours)
		overQuery = append(overQuery, timeOf(func(key string) error {
			return session.QueryRow(ctx, "SELECT EXISTS (SELECT FROM tokens WHERE id = $1)", key).Scan(nil)
		})/ours)
	}
	figures := newTable("", "Measured")
	figures.row("One caller's client ÷ a plain query", fmt.Sprintf("%.2f×", median(overQuery)))
	figures.row("One caller's client ÷ `SISMEMBER`", fmt.Sprintf("%.2f×", median(overRedis)))
	figures.row("The server's peak memory, and Redis's", fmt.Sprintf("%.0f and %.0f MB", peakMB(b, server), peakMB(b, &rig.Vacancy{Process: store.Process})))
	publish(b, "lone", figures)
}
