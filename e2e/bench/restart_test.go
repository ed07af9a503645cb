package bench

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/admin"
)

func BenchmarkRestart(b *testing.B) {
	db := filled(b, 10_000_000)
	fleet := db.Fleet(rig.NewNATS(b).URL, 1, 1)
	worker, node := fleet.Workers[0], fleet.Nodes[0]
	var rebuilds []float64
	for range 3 {
		rebuilds = append(rebuilds, seconds(func() { node.Command("rebuild").Want(0) }))
	}
	rebuild := median(rebuilds)

	figures, targets := newTable("", "Postgres is down, s", "Then until the node is fresh, s", "Scans"), newTargets()
	figures.row("A rebuild", "", fmt.Sprintf("%.2f", rebuild), "1")
	for _, stop := range []struct {
		name   string
		signal syscall.Signal
	}{{"A restart", syscall.SIGINT}, {"A crash", syscall.SIGQUIT}} {
		var downs, waits []float64
		var scans uint64
		for range 3 {
			fleet.Settle()
			node.CatchUp()
			before := worker.Status().Worker
			downs = append(downs, seconds(func() {
				rig.Must(b, db.Cluster.Stop(stop.signal))
				rig.Must(b, db.Cluster.Start(b.Context()))
			}))
			waits = append(waits, seconds(func() { node.CatchUp() }))
			after := worker.AwaitStatus("the worker to report a carry or a scan", func(s admin.Status) bool {
				return s.Worker.Carries+s.Worker.Scans > before.Carries+before.Scans
			}).Worker
			scans += after.Scans - before.Scans
		}
		figures.row(stop.name, fmt.Sprintf("%.2f", median(downs)), fmt.Sprintf("%.2f", median(waits)), fmt.Sprintf("%d in %d", scans, len(waits)))
		targets.atMost(stop.name+" ÷ a rebuild", median(waits)/rebuild, 0.3)
		if scans > 0 {
			b.Errorf("%s was followed by a scan %d times in %d", stop.name, scans, len(waits))
		}
	}
	show(figures)
	publish(b, "restart", targets.figures)
	targets.print()
}
