package check

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// readyCache returns a cache whose guard has a floor, and an entry that it lets answer.
func readyCache(size int) (*Cache, remember.Entry) {
	guard, tokens, now := &remember.Guard{}, proof.NewLedger(1), proof.Instant{Mono: 1}
	probe := wire.Probe{Sources: []wire.ID{{9}}, Caches: []wire.ID{{1}}, XID: 1, Tokens: []wire.Token{tokens.Issue(1, now)}}
	guard.Apply(wire.Message{Tracked: true, Probes: []wire.Probe{probe}}, wire.Header{Coverage: &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{9}}}}}, tokens, proof.Instant{})
	return NewCache(size, guard, nil), guard.Era().Entry(probe.Caches[0], 2, 0)
}

func TestAFloodOfNamesAskedOnceLeavesThePopularOnes(t *testing.T) {
	const size, popular = 1000, 200
	cache, entry := readyCache(size)
	ask := func(name string) bool {
		_, hit := cache.get(cacheKey{name: name})
		if !hit {
			cache.put(cacheKey{name: name}, entry)
		}
		return hit
	}
	var hits int
	for round := range 30 {
		hits = 0
		for i := range popular {
			if ask(fmt.Sprint("popular", i)) {
				hits++
			}
		}
		// Each flood is enough to empty a cache that kept only the most recent.
		for i := 0; round >= 5 && i < 2*size; i++ {
			ask(fmt.Sprint("flood", round, ".", i))
		}
	}
	if cache.store.Load().CleanUp(); hits < popular*9/10 || cache.store.Load().EstimatedSize() > size {
		t.Errorf("%d of %d popular names are left, among %d", hits, popular, cache.store.Load().EstimatedSize())
	}
	long := strings.Repeat(" ", maxKeyBytes) + "a"
	if ask(long); ask(long) {
		t.Error("a name over the limit was kept")
	}
}

func TestACacheTooLargeForItsMemoryKeepsWithinItAndNamesTheSizeThatFits(t *testing.T) {
	const bytes = 1 << 20
	for _, length := range []int{8, maxKeyBytes} {
		cache, entry := readyCache(10_000_000)
		cache.put(cacheKey{name: "earlier"}, entry)
		fits := cache.Fit(bytes)
		for i := range 2 * fits {
			cache.put(cacheKey{name: fmt.Sprintf("%0*d", length, i)}, entry)
		}
		cache.Fit(bytes) // which must not empty it again
		cache.store.Load().CleanUp()
		held := cache.store.Load().EstimatedSize()
		if used := held * (entryBytes + length); held > fits || used > bytes || used < bytes/2 {
			t.Errorf("%d names of %d bytes take %d bytes, where %d were said to fit in %d", held, length, used, fits, bytes)
		}
		if !strings.Contains(cache.Shortfall().String(), fmt.Sprint(fits, " names")) {
			t.Errorf("%q does not name %d", cache.Shortfall().String(), fits)
		}
		advised, _ := readyCache(fits)
		if advised.Fit(bytes); advised.Shortfall().String() != "" {
			t.Errorf("the size that was advised does not fit: %s", advised.Shortfall().String())
		}
	}
}

func BenchmarkBytesForEachEntry(b *testing.B) {
	const size = 100_000
	heap := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	cache, entry := readyCache(size)
	before := heap()
	for i := range 2 * size {
		cache.put(cacheKey{name: fmt.Sprintf("%016d", i)}, entry)
	}
	b.ReportMetric((heap()-before)/size, "B/entry")
	runtime.KeepAlive(cache)
}
