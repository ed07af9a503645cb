package bench

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/e2e/link"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/dev/loadgen"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const (
	rounds = 9
	round  = 800 * time.Millisecond
)

// contender is one way of answering checks.
type contender struct {
	name, url string
	batch     int
	brief     bool
	queries   []string
	skew      float64
	server    *rig.Vacancy  // nil for the baseline
	metered   *rig.Database // a cluster whose CPU is counted, or nil

	results    []loadgen.Result
	statements float64
	cpu        time.Duration
}

func (c *contender) median(of func(loadgen.Result) float64) float64 {
	var values []float64
	for _, r := range c.results {
		values = append(values, of(r))
	}
	return median(values)
}

func (c *contender) speed() float64 {
	return c.median(func(r loadgen.Result) float64 { return r.ChecksPerSecond })
}

// over returns the median of c's speed divided by other's in the same round.
func (c *contender) over(other *contender) float64 {
	var ratios []float64
	for i, r := range c.results {
		ratios = append(ratios, r.ChecksPerSecond/other.results[i].ChecksPerSecond)
	}
	return median(ratios)
}

// pooled returns c with the rounds of every contender of its name.
func (c *contender) pooled(all []*contender) *contender {
	pool := &contender{name: c.name, server: c.server}
	for _, other := range all {
		if other.name == c.name {
			pool.results, pool.statements = append(pool.results, other.results...), pool.statements+other.statements
		}
	}
	return pool
}

func (c *contender) quantiles() []float64 {
	return []float64{
		c.median(func(r loadgen.Result) float64 { return r.P50MS }),
		c.median(func(r loadgen.Result) float64 { return r.P95MS }),
		c.median(func(r loadgen.Result) float64 { return r.P99MS }),
	}
}

func (c *contender) cells() []string {
	var checks, avoided float64
	for _, r := range c.results {
		checks, avoided = checks+float64(r.Checks), avoided+float64(r.Avoided)
	}
	statements := fmt.Sprintf("%.2g", 1-avoided/checks)
	if c.server != nil {
		statements = fmt.Sprintf("%.2g", c.statements/checks)
	}
	q := c.quantiles()
	latency := fmt.Sprintf("%.2f / %.2f / %.2f", q[0], q[1], q[2])
	return []string{c.name, whole(c.speed()), latency, fmt.Sprintf("%.1f%%", 100*avoided/checks), statements}
}

func newFigures(title string, contenders ...*contender) *table {
	figures := newTable(title, "Checks/s", "p50 / p95 / p99, ms", "Avoided", "Statements/check")
	for _, c := range contenders {
		figures.row(c.cells()...)
	}
	return figures
}

// race runs the contenders in turn, several times over, so that a change in the
// machine's speed falls on all of them.
func race(b *testing.B, taken []string, rate float64, contenders ...*contender) {
	raceFor(b, rounds, round, taken, rate, contenders...)
}

// raceFor is race, with so many rounds of a given length.
func raceFor(b *testing.B, count int, length time.Duration, taken []string, rate float64, contenders ...*contender) {
	for i := range 1 + count {
		for _, c := range contenders {
			target, err := url.Parse(c.url)
			rig.Must(b, err)
			statements := func() float64 {
				if c.server == nil {
					return 0
				}
				return c.server.Metric("vacancy_postgres_statements_total")
			}
			before, cpuBefore := statements(), c.meter(b)
			result, err := loadgen.Run(b.Context(), loadgen.Config{
				URL: target, Connections: 50, Duration: length, Rate: rate, Batch: max(c.batch, 1), Brief: c.brief,
				Taken: taken, TakenShare: 0.1, Queries: c.queries, Skew: c.skew,
			})
			if err != nil || len(result.Errors) > 0 {
				b.Fatalf("%s: %v, %v", c.name, result.Errors, err)
			}
			if i > 0 { // the first round warms up
				c.results, c.statements = append(c.results, result), c.statements+statements()-before
				c.cpu += c.meter(b) - cpuBefore
			}
		}
	}
}

func BenchmarkChecks(b *testing.B) {
	for _, setting := range []struct {
		name, title string
		rows        int
		delayMS     int64
	}{
		{"small", "100,000 names", 100_000, 0},
		{"large", "10 million names", 10_000_000, 0},
		{"distant", "100,000 names, Postgres 2 ms away", 100_000, 2},
	} {
		b.Run(setting.name, func(b *testing.B) {
			db := filled(b, setting.rows)
			databaseURL := db.URL
			if setting.delayMS > 0 {
				var distance link.Link
				distance, databaseURL = link.ToDatabase(b, db)
				distance.Delay(setting.delayMS / 2)
			}
			compare(b, setting.name, setting.title, databaseURL)
		})
	}
}

func compare(b *testing.B, section, title, databaseURL string) {
	serve := func(checker string, more ...string) *contender {
		name := fmt.Sprint(checker, os.Getpid(), section, len(more))
		flags := append(rig.CheckerFlags(b, checker), "--database-url", databaseURL, "--name", name)
		v := rig.Launch(b, "serve", append(flags, more...)...)
		if checker != "postgres" {
			awaitLong(b, v)
		}
		return &contender{name: checker, url: v.API + "/v1/check", server: v}
	}
	postgres, memory := serve("postgres"), serve("memory")
	sample, err := rig.Decode[verdict.Batch](rig.Send(http.MethodGet, memory.server.Admin+"/v1/sample", ""))
	rig.Must(b, err)
	base, _ := bestBaseline(b, databaseURL, sample.Names, contender{})
	fallback := &contender{name: "memory, falling back", url: memory.url + "?max_staleness=1ns", server: memory.server}
	health := &contender{name: "/healthz", url: memory.server.API + "/healthz", server: memory.server}
	batches := &contender{name: "memory, batches of 1,000", url: memory.url, server: memory.server, batch: verdict.MaxBatch}
	singles := []*contender{base, postgres, fallback, serve("redis")}
	if section == "distant" {
		// No look-up waits for a connection here, which is all that pipelining could bring.
		unqueued := serve("postgres", "--lookup-connections", "32")
		unqueued.name = "postgres, 32 connections"
		singles = slices.Insert(singles, 2, unqueued)
	}
	if os.Getenv("VACANCY_TEST_REDISBLOOM_URL") != "" {
		singles = append(singles, serve("redisbloom"))
	}
	singles = append(singles, memory, health)
	race(b, sample.Names, 0, append(slices.Clone(singles), batches)...)

	rate := base.speed() / 2
	pacedBase := &contender{name: "baseline at " + whole(rate) + "/s", url: base.url}
	pacedMemory := &contender{name: "memory at " + whole(rate) + "/s", url: memory.url, server: memory.server}
	race(b, sample.Names, rate, pacedBase, pacedMemory)

	figures := newFigures("", append(singles, batches, pacedBase, pacedMemory)...)
	var labels []string
	var speeds []float64
	for _, c := range singles {
		labels, speeds = append(labels, c.name), append(speeds, c.speed())
	}
	if section == "large" {
		barChart(b, section, "Single checks a second: "+title, labels, speeds)
	}
	targets, unpublished := newTargets(), newTargets()
	targets.atLeast("The filter ÷ the baseline", memory.over(base), 2.5)
	targets.atLeast("The filter ÷ `--checker postgres`", memory.over(postgres), 1.3)
	targets.atLeast("Falling back ÷ the baseline", fallback.over(base), map[bool]float64{false: 1.5, true: 2}[section == "distant"])
	latency := func(i int) float64 { return pacedMemory.quantiles()[i] / pacedBase.quantiles()[i] }
	targets.atMost("p99 ÷ the baseline's, at half its top rate", latency(2), 1)
	unpublished.atMost("The same, at p50", latency(0), 1)
	unpublished.atMost("The same, at p95", latency(1), 1)
	unpublished.atLeast("The filter ÷ /healthz", memory.over(health), 0.7)
	show(figures)
	if section != "small" {
		publish(b, section, targets.figures)
	}
	targets.print()
	unpublished.print()
}
