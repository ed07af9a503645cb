package bench

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

// scaled is what one size of table costs.
type scaled struct{ rebuild, copy, filterMB, servingMB, swappingMB float64 }

func measureScale(b *testing.B, rows int) (s scaled) {
	db := filled(b, rows)
	fleet := db.Fleet(rig.NewNATS(b).URL, 1, 1)
	node := fleet.Nodes[0]
	peakMB(b, node)
	fleet.Workers[0].Command("bench", "--url", node.API, "--duration", "5s").Want(0)
	s.servingMB, s.filterMB = peakMB(b, node), node.Metric("vacancy_filter_size_bytes")/1e6

	var rebuilds, copies []float64
	for range 3 {
		rebuilds = append(rebuilds, seconds(func() { node.Command("rebuild").Want(0) }))
		copies = append(copies, seconds(func() {
			rig.Must(b, exec.Command(filepath.Join(db.Cluster.Bin, "psql"), db.URL, "-Xc", "COPY users (username) TO STDOUT").Run())
		}))
	}
	s.rebuild, s.copy, s.swappingMB = median(rebuilds), median(copies), peakMB(b, node)
	return s
}

func BenchmarkScale(b *testing.B) {
	figures := newTable("Names", "Rebuild, s", "psql's COPY, s", "Filter, MB", "Node's peak under load, MB", "Its peak in swaps, MB")
	var sizes []scaled
	for _, rows := range []int{1_000_000, 10_000_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			s := measureScale(b, rows)
			sizes = append(sizes, s)
			figures.row(whole(float64(rows)), fmt.Sprintf("%.2f", s.rebuild), fmt.Sprintf("%.2f", s.copy),
				fmt.Sprintf("%.1f", s.filterMB), whole(s.servingMB), whole(s.swappingMB))
		})
	}
	small, large, targets := sizes[0], sizes[1], newTargets()
	targets.atMost("Rebuild of 10 million ÷ COPY", large.rebuild/large.copy, 1.4)
	targets.atMost("Rebuild time, for 10 times the names", large.rebuild/small.rebuild, 10)
	targets.atMost("Memory, for 10 times the names", large.swappingMB/small.swappingMB, 10)
	serving := max(small.servingMB-small.filterMB, large.servingMB-large.filterMB)
	swapping := max(small.swappingMB-2*small.filterMB, large.swappingMB-2*large.filterMB)
	targets.add("Memory beyond the filter", whole(serving)+" MB", "at most 60 MB", serving <= 60)
	targets.add("Memory beyond two filters, in a swap", whole(swapping)+" MB", "at most 60 MB", swapping <= 60)
	show(targets.figures)
	publish(b, "scale", figures)
	targets.print()
}

// The table stays empty, so a stored key shows as "maybe", and then as free.
func BenchmarkHuge(b *testing.B) {
	const names, asked = 500_000_000, 200_000
	filter := generated(b, names)
	fleet := filled(b, 1).Fleet(rig.NewNATS(b).URL, 1, 1)
	node, bus := fleet.Nodes[0], fleet.Bus(b)
	fleet.Workers[0].Terminate()
	a, err := bus.Announced(b.Context())
	rig.Must(b, err)
	a.Object, a.Header.Geometry, a.Header.Names, a.Header.Capacity = rand.Text(), filter.Geometry(), names, names
	a.Header.Generation++
	rand.Read(a.Header.Scan[:])
	rig.Must(b, bus.Store(b.Context(), a.Object, a.Header, filter))
	rig.Must(b, bus.Announce(b.Context(), *a))
	loading := seconds(func() {
		fleet.Workers[0].Start()
		node.AwaitStatus("the swap", func(s admin.Status) bool { return s.Nodes[0].Names == names })
		awaitLong(b, node)
	})
	maybes := func(first, stride int) (count int) {
		keys := make([]string, asked)
		for i := range keys {
			keys[i] = string(appendName(nil, first+i*stride))
		}
		for batch := range slices.Chunk(keys, verdict.MaxBatch) {
			results, err := node.AskAll(batch)
			rig.Must(b, err)
			count += len(slices.DeleteFunc(results, func(r verdict.Result) bool { return r.Reason != verdict.Maybe }))
		}
		return count
	}
	missed, falsePositives := asked-maybes(0, names/asked), maybes(names, 1)
	figures := newTable("Filter", "Loaded in", "Node's peak memory", "Stored keys missed", "False positives")
	bytes := float64(filter.Geometry().Bytes())
	figures.row(fmt.Sprintf("%s MB, or %.2f × 2³² bits", whole(bytes/1e6), 8*bytes/(1<<32)),
		fmt.Sprintf("%.0f s", loading), whole(peakMB(b, node))+" MB",
		fmt.Sprintf("%d of %s", missed, whole(asked)), fmt.Sprintf("%.3f%%", 100*float64(falsePositives)/asked))
	show(figures)
	if missed > 0 {
		b.Error("the filter lost names")
	}
}
