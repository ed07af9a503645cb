package staleness

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestSoak(t *testing.T) {
	if os.Getenv("VACANCY_SOAK") == "" {
		t.Skip("`make soak` runs this")
	}
	length, err := time.ParseDuration(os.Getenv("VACANCY_SOAK"))
	rig.Must(t, err)
	seed := rig.Seeds(t, 1)[0]
	t.Logf("repeat this schedule with `make soak SEED=%d`", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	families := slices.Concat(fleetFamilies(), postgresFamilies(), []family{cacheFaults(), columnFaults()})
	if allTemporary() {
		families = append(families, handOverFaults())
	}
	faults, processes, links := slices.DeleteFunc(slices.Concat(families...), fault.impossible), processFaults(), linkFaults()
	upheavals := slices.DeleteFunc(slices.Concat(serverFaults(), restoreFaults()), fault.impossible)

	s := newStage(t, layout{rests: true})
	// Pools and buffers fill before the first reading.
	s.suffer(overload(), bound)
	before, end := s.footprint(), time.Now().Add(length)
	s.suffer(restartWhileResting(), bound)
	endLulls := s.lullNowAndThen(rand.New(rand.NewPCG(seed, 1)))
	for time.Now().Before(end) && !t.Failed() {
		f := faults[random.IntN(len(faults))]
		switch random.IntN(10) {
		case 0:
			f = upheavals[random.IntN(len(upheavals))]
		case 1, 2:
			f = together(processes[random.IntN(len(processes))], links[random.IntN(len(links))])
		}
		s.suffer(f, bound+time.Duration(random.Int64N(int64(8*bound))))
	}
	endLulls()
	s.traffic.SweepLulled()
	total, work := results.total(), s.effort()
	t.Logf("%d answers came from the cache and %d had the reason resting; there were %d carries and %d scans",
		total.remembered, total.resting, work.carries, work.scans)
	if total.remembered == 0 || total.resting == 0 || work.carries == 0 && !s.temporary {
		t.Error("the soak must include the cache, resting and carries")
	}

	var after footprint
	rig.Eventually(t, "the footprint to be as it was", func() error {
		after = s.footprint()
		return rig.Expect(after.within(before), fmt.Sprintf("%+v, from %+v", after, before))
	})
	t.Logf("before: %+v", before)
	t.Logf("after:  %+v", after)
}

// together has a link fail during a process's fault.
func together(process, link fault) fault {
	return fault{name: "a process and a link at once", prepare: process.prepare, inject: func(s *stage) func() {
		s.t.Logf("%s, and %s", process.name, link.name)
		healProcess, healLink := process.inject(s), link.inject(s)
		return func() { healLink(); healProcess() }
	}}
}

// footprint is what must not grow. It covers the worker and the node that are
// never restarted, the worker as a standby.
type footprint struct {
	Goroutines, HeapMiB, FilterMiB  [2]int
	StreamKiB, SnapshotsKiB, WALKiB int
	// DirectoryKiB grows with the table, as the filter does. Each process has a copy.
	DirectoryKiB int
}

func (s *stage) footprint() (f footprint) {
	s.lead()
	s.db().Do("CHECKPOINT")
	s.traffic.Sweep()
	for i, v := range []*rig.Vacancy{s.workers[1], s.nodes[1]} {
		rig.Fetch(s.t, http.MethodGet, v.Admin+"/debug/pprof/heap?gc=1", "")
		f.Goroutines[i] = int(v.Metric("go_goroutines"))
		f.HeapMiB[i], f.FilterMiB[i] = int(v.Metric("go_memstats_heap_alloc_bytes"))>>20, int(v.Metric("vacancy_filter_size_bytes"))>>20
	}
	f.StreamKiB = int(rig.Stream(s.t, s.js, deployment).CachedInfo().State.Bytes >> 10)
	f.SnapshotsKiB = int(rig.Stream(s.t, s.js, "OBJ_"+deployment).CachedInfo().State.Bytes >> 10)
	status := s.settle()
	f.WALKiB = int(status.Worker.RetainedWALBytes >> 10)
	for _, n := range status.Nodes {
		f.DirectoryKiB = max(f.DirectoryKiB, int(n.DirectoryBytes>>10))
	}
	return f
}

// within allows for the table's growth, and for the stream between checkpoints.
func (f footprint) within(before footprint) bool {
	for i := range f.Goroutines {
		if f.Goroutines[i] > before.Goroutines[i]+10 || f.HeapMiB[i]-f.FilterMiB[i]-f.DirectoryKiB>>10 > before.HeapMiB[i]+8 {
			return false
		}
	}
	snapshotKiB := (f.FilterMiB[0]+1)<<10 + f.DirectoryKiB
	return f.StreamKiB < 2*snapshotKiB && f.SnapshotsKiB < 2*snapshotKiB && f.WALKiB < 16<<10
}
