package bench

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
)

// rate returns how many times a second do runs, given a counter.
func rate(do func(i int)) float64 {
	began, n := time.Now(), 0
	for ; n%64 != 0 || time.Since(began) < round/2; n++ {
		do(n)
	}
	return float64(n) / time.Since(began).Seconds()
}

func BenchmarkLibrary(b *testing.B) {
	db, ctx := filled(b, 1_000_000), b.Context()
	checker, err := vacancy.Open(ctx, vacancy.Config{DatabaseURL: db.URL, Table: "users", Column: "username", RememberTaken: 1000})
	rig.Must(b, err)
	defer checker.Close()
	rig.Must(b, checker.WaitForFilter(ctx))
	conn, names := db.Session(), rig.Names("free.name", 100_000)
	check := func(i int) {
		if _, err := checker.Check(ctx, names[i%len(names)]); err != nil {
			b.Fatal(err)
		}
	}
	query := func(i int) {
		var free bool
		const query = "SELECT NOT EXISTS (SELECT FROM users WHERE lower(username) = $1)"
		if err := conn.QueryRow(ctx, query, names[i%len(names)]).Scan(&free); err != nil {
			b.Fatal(err)
		}
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var ours, theirs, ratios []float64
	for i := range rounds {
		ours, theirs = append(ours, rate(check)), append(theirs, rate(query))
		ratios = append(ratios, ours[i]/theirs[i])
	}
	figures, targets := newTable("", "Checks/s", "Each, µs"), newTargets()
	figures.row("One pgx query for each check", whole(median(theirs)), fmt.Sprintf("%.2f", 1e6/median(theirs)))
	figures.row("The library", whole(median(ours)), fmt.Sprintf("%.2f", 1e6/median(ours)))
	targets.atLeast("The library ÷ pgx", median(ratios), 100)
	allocations := testing.AllocsPerRun(10_000, func() { check(0) })
	targets.add("Allocations for a free name", fmt.Sprint(allocations), "0", allocations == 0)
	taken := rig.Value[string](db, "SELECT username FROM users LIMIT 1")
	recall := func() error {
		result, err := checker.Check(ctx, taken)
		if err != nil || result.Source == vacancy.FromCache {
			return err
		}
		return errors.New("not remembered")
	}
	rig.Eventually(b, "a name to be remembered", recall)
	allocations = testing.AllocsPerRun(10_000, func() { rig.Must(b, recall()) })
	targets.add("Allocations for a remembered name", fmt.Sprint(allocations), "0", allocations == 0)
	show(figures)
	publish(b, "library", targets.figures)
	targets.print()
}
