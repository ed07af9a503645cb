package server

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/vacancy/vacancy/pkg/wait"
)

// gcHeadroom is how much garbage may gather between collections.
const gcHeadroom = 12 << 20

// governGC keeps the headroom fixed, unless GOGC is set. By default it would be
// the size of the live heap: a second copy of a large filter, and next to nothing
// beside a small one. A filter holds no pointers, so collecting often is cheap.
func governGC(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	collected := wait.NewBell()
	for ctx.Err() == nil {
		// The runtime takes a share of the live heap, so each collection outdates the
		// setting. Any collection frees this object, which is too large to share a block.
		runtime.AddCleanup(new([32]byte), wait.Bell.Ring, collected)
		metrics.Read(samples)
		live, scanned := max(samples[0].Value.Uint64(), 4<<20), samples[1].Value.Uint64()
		debug.SetGCPercent(int(max(1, 100*max(gcHeadroom, scanned)/live)))
		collected.Wait(ctx, math.MaxInt64)
	}
	return nil
}
