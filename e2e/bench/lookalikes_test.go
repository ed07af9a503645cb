package bench

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/users"
)

// realistic fills the table with a million names such as pablo_berg17, and returns 10,000 more like them that are free.
func realistic(b *testing.B) (*rig.Database, []string) {
	db := filled(b, 1)
	db.Do("TRUNCATE users RESTART IDENTITY")
	seen := map[string]bool{}
	var names []string
	// No two differ only in their separator.
	for name := range users.Generate(4_000_000) {
		if joined := strings.NewReplacer(".", "", "_", "", "-", "").Replace(name); !seen[joined] {
			seen[joined], names = true, append(names, name)
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(names), reflect.Swapper(names))
	db.Insert(names[:1_000_000]...)
	db.Do("VACUUM (ANALYZE) users")
	db.Do("CHECKPOINT")
	return db, names[1_000_000:][:10_000]
}

func BenchmarkLookalikes(b *testing.B) {
	db, free := realistic(b)
	serve := func(name string, flags ...string) *contender {
		server := db.Serve(append(flags, "--name", name, "--table", "users", "--column", "username")...)
		awaitLong(b, server)
		return &contender{name: name, server: server, url: server.API + "/v1/check"}
	}
	const rules = "--lookalikes=letters,separators"
	plain, both, protecting := serve("plain"), serve("both", rules), serve("protecting", rules, "--protect", "id <= 5000")
	raceFor(b, 3*rounds, round/2, shuffledNames(db), 0, plain, both, protecting)
	figures, targets := newFigures("", plain, both, protecting), newTargets()
	targets.atLeast("Both rules ÷ plain checks", both.over(plain), 0.95)
	targets.atLeast("With `protect` ÷ plain checks", protecting.over(plain), 0.85)

	share := costingAStatement(b, both.server, free)
	targets.add("Free names such as `"+free[0]+"` that cost a statement", fmt.Sprintf("%.2f%%", share), "at most 0.3%", share <= 0.3)
	targets.figures.row("The same, with `protect`", fmt.Sprintf("%.0f%%", costingAStatement(b, protecting.server, free)))

	proven, unproven := worstName(b, protecting.server), worstName(b, protecting.server, "max_staleness=0")
	targets.add("CPU for the worst name of 255 characters", fmt.Sprintf("%.2f ms", proven), "at most 0.2 ms", proven <= 0.2)
	targets.add("The same, with no proof", fmt.Sprintf("%.1f ms", unproven), "at most 10 ms", unproven <= 10)

	spelled := rig.Value[float64](db, "SELECT sum(octet_length(username))::float8 FROM users")
	beyond := (float64(both.server.Status().Nodes[0].DirectoryBytes) - spelled) / 1e6
	targets.add("The directory's bytes, beyond each name's own", fmt.Sprintf("%.1f", beyond), "at most 24", beyond <= 24)
	var ratios []float64
	for range 5 {
		rebuild := func(c *contender) float64 { return seconds(func() { c.server.Command("rebuild").Want(0) }) }
		ratios = append(ratios, rebuild(both)/rebuild(plain))
	}
	targets.atMost("A rebuild ÷ one with no directory", median(ratios), 2)
	show(figures)
	publish(b, "lookalikes", targets.figures)
	targets.print()
}

// costingAStatement returns the percentage of names that the filter does not answer for.
func costingAStatement(b *testing.B, v *rig.Vacancy, names []string) float64 {
	var asked int
	for batch := range slices.Chunk(names, verdict.MaxBatch) {
		results, err := v.CatchUp().AskAll(batch)
		rig.Must(b, err)
		asked += len(slices.DeleteFunc(results, func(r verdict.Result) bool { return r.Source == verdict.Filter }))
	}
	return 100 * float64(asked) / float64(len(names))
}

// worstName returns the most milliseconds of the server's CPU that a check of some awkward name takes.
func worstName(b *testing.B, v *rig.Vacancy, query ...string) (worst float64) {
	for _, part := range []string{"\u01d6\u1ec7l", "\ufdfa", "l1", "a-", "\u0418\u03bd\uac01I"} {
		name := string([]rune(strings.Repeat(part, 255))[:255])
		before, checks := v.Metric("process_cpu_seconds_total"), 0
		for began := time.Now(); time.Since(began) < time.Second; checks += 10 {
			_, err := v.AskAll(slices.Repeat([]string{name}, 10), query...)
			rig.Must(b, err)
		}
		each := 1000 * (v.Metric("process_cpu_seconds_total") - before) / float64(checks)
		b.Logf("%+q %v: %.3f ms", part, query, each)
		worst = max(worst, each)
	}
	return worst
}
