package bench

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	peer "github.com/bits-and-blooms/bloom/v3"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const targetRate = 0.001

func appendName(dst []byte, i int) []byte {
	return strconv.AppendInt(append(dst, "user."...), int64(i), 10)
}

// generated returns a filter at capacity with the first n names.
func generated(b *testing.B, n int) *bloom.Filter {
	geometry, err := bloom.Size(uint64(n), targetRate)
	rig.Must(b, err)
	filter, hashes, name := bloom.New(geometry), make([]bloom.Hash, 0, 4096), []byte(nil)
	for i := range n {
		name = appendName(name[:0], i)
		if hashes = append(hashes, bloom.Sum(name)); len(hashes) == cap(hashes) || i == n-1 {
			filter.Fill(hashes)
			hashes = hashes[:0]
		}
	}
	return filter
}

func BenchmarkFilter(b *testing.B) {
	figures, targets := newTable("Names", "Look-up", "Vacancy, ns", "bits-and-blooms, ns"), newTargets()
	for _, size := range []struct {
		names         int
		single, batch float64
	}{{100_000, 4, 0}, {50_000_000, 2, 8}} {
		ours, theirs := generated(b, size.names), peer.NewWithEstimates(uint(size.names), targetRate)
		var lock sync.RWMutex
		var name []byte
		for i := range size.names {
			name = appendName(name[:0], i)
			theirs.Add(name)
		}
		keys := make([][]byte, 2_000_000)
		for i := range keys {
			if keys[i] = appendName(nil, size.names+i); rand.IntN(10) == 0 {
				keys[i] = appendName(nil, rand.IntN(size.names))
			}
		}
		hashes, maybe := make([]bloom.Hash, verdict.MaxBatch), make([]bool, verdict.MaxBatch)
		ways := []func(batch [][]byte){
			func(batch [][]byte) {
				for i, key := range batch {
					maybe[i] = ours.Has(bloom.Sum(key))
				}
			},
			func(batch [][]byte) {
				for i, key := range batch {
					lock.RLock()
					maybe[i] = theirs.Test(key)
					lock.RUnlock()
				}
			},
			func(batch [][]byte) {
				for i, key := range batch {
					hashes[i] = bloom.Sum(key)
				}
				ours.HasEach(hashes, maybe)
			},
			func(batch [][]byte) {
				lock.RLock()
				defer lock.RUnlock()
				for i, key := range batch {
					maybe[i] = theirs.Test(key)
				}
			},
		}
		runs := make([][]float64, len(ways))
		for range 5 {
			for i, way := range ways {
				runs[i] = append(runs[i], 1e9/float64(len(keys))*seconds(func() {
					for batch := range slices.Chunk(keys, verdict.MaxBatch) {
						way(batch)
					}
				}))
			}
		}
		for i, how := range []string{"singly", "in batches"} {
			mine, other := median(runs[2*i]), median(runs[2*i+1])
			figures.row(whole(float64(size.names)), how, fmt.Sprintf("%.1f", mine), fmt.Sprintf("%.1f", other))
			if target := []float64{size.single, size.batch}[i]; target > 0 {
				targets.atLeast(whole(float64(size.names))+" names, "+how, other/mine, target)
			}
		}
		if size.batch > 0 {
			allocations := testing.AllocsPerRun(10, func() { ways[0](keys[:verdict.MaxBatch]); ways[2](keys[:verdict.MaxBatch]) })
			bits := 8 * float64(ours.Geometry().Bytes()) / float64(size.names)
			targets.add("Allocations", fmt.Sprint(allocations), "0", allocations == 0)
			targets.add("Bits for each name of capacity", fmt.Sprintf("%.2f", bits), "at most 16", bits <= 16)
		}
	}
	show(figures, targets.figures)
	targets.print()
}
