package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// Each contender has a cluster to itself, so that its CPU is no one else's.
func BenchmarkBatches(b *testing.B) {
	summary := newTable("", "Names/s", "Speed ÷ baseline", "Postgres's CPU ÷ baseline")
	original := filled(b, 1_000_000)
	taken := shuffledNames(original)
	figures := newTable("", "Names/s", "p50 / p95 / p99, ms", "Avoided", "Postgres's CPU for each name, µs", "Speed ÷ baseline", "CPU ÷ baseline")
	targets := newTargets()
	for _, setting := range []struct {
		name, title string
		flags       []string
	}{
		{"plain", "no cache", nil},
		{"lower-input", "`lower-input`", []string{"--table", "users", "--column", "username", "--match", "lower-input"}},
		{"cache", "skewed, cache warm", remembering},
	} {
		b.Run(setting.name, func(b *testing.B) {
			var baselineFlags []string
			if setting.name == "lower-input" {
				original.Do("CREATE UNIQUE INDEX as_stored ON users (username)")
				defer original.Do("DROP INDEX as_stored")
				baselineFlags = []string{"-indexed", "username"}
			}
			theirs, ours := warmCopy(b, original), warmCopy(b, original)
			v := ours.Serve(setting.flags...).CatchUp()
			kind := contender{batch: verdict.MaxBatch}
			if setting.name == "cache" {
				kind.skew = skew
				warm(b, v.API+"/v1/check", taken)
			}
			base, _ := bestBaseline(b, theirs.URL, taken, kind, baselineFlags...)
			base.metered = theirs
			full := contender{name: "memory", url: v.API + "/v1/check", batch: kind.batch, skew: kind.skew, metered: ours}
			brief := full
			brief.name, brief.brief = "memory, `brief`", true
			race(b, taken, 0, base, &full, &brief)

			for _, c := range []*contender{base, &full, &brief} {
				cells, title := c.cells(), setting.title+": "+c.name
				speed, cpu := c.over(base), c.microsecondsEach()/base.microsecondsEach()
				share := fmt.Sprintf("%.3f×", cpu)
				figures.row(title, cells[1], cells[2], cells[3], fmt.Sprintf("%.3f", c.microsecondsEach()), times(speed), share)
				if c == &full && setting.name != "lower-input" {
					summary.row(title, cells[1], times(speed), share)
				}
				if c != base && setting.name == "cache" {
					targets.atLeast(title+": speed ÷ the baseline's", speed, 4)
					targets.add(title+": Postgres's CPU ÷ the baseline's", share, "at most 0.05×", cpu <= 0.05)
				}
			}
		})
	}
	show(figures)
	publish(b, "batches", summary)
	targets.print()
}

// microsecondsEach returns the CPU time that the metered cluster spent on each name.
func (c *contender) microsecondsEach() float64 {
	var checks uint64
	for _, r := range c.results {
		checks += r.Checks
	}
	return float64(c.cpu.Microseconds()) / float64(checks)
}

// meter reads the CPU time of c's cluster, if it has one to itself.
func (c *contender) meter(b *testing.B) time.Duration {
	if c.metered == nil {
		return 0
	}
	return postgresCPU(b, c.metered)
}
