package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

func BenchmarkFleet(b *testing.B) {
	db := filled(b, 100_000)
	fleet := db.Fleet(rig.NewNATS(b).URL, 2, 1)
	var takeovers []float64
	for i := range 6 {
		active := fleet.Workers[i%2]
		takeovers = append(takeovers, seconds(func() {
			active.Kill()
			fleet.Nodes[0].CatchUp()
		}))
		active.Start()
		fleet.Settle()
	}

	figures := newTable("API nodes", "Probes/s", "WAL, bytes/s")
	var most float64
	for _, nodes := range []int{1, 5, 20} {
		for len(fleet.Nodes) < nodes {
			fleet.AddNode()
		}
		fleet.Settle()
		probes, wal := fleet.Workers[0].Metric("vacancy_probes_total"), walWritten(db)
		elapsed := seconds(func() { time.Sleep(10 * time.Second) })
		rate := (fleet.Workers[0].Metric("vacancy_probes_total") - probes) / elapsed
		most = max(most, rate)
		figures.row(fmt.Sprint(nodes), fmt.Sprintf("%.1f", rate), whole((walWritten(db)-wal)/elapsed))
	}
	targets, slowest := newTargets(), slices.Max(takeovers)
	// A window can catch one probe more than its share.
	targets.add("Probes a second, at most", fmt.Sprintf("%.1f", most), "10 for each bound", most <= 10.1)
	targets.add("From kill -9 of the worker to a fresh node, slowest of 6", fmt.Sprintf("%.2f s", slowest), "at most 3 s", slowest <= 3)
	show(figures, targets.figures)
	targets.print()
}
