package loadgen

import (
	"math"
	"time"
)

// growth is the ratio of one bucket to the last, and so the error in a quantile.
const growth = 1.01

// Histogram counts durations from a microsecond to some minutes, in fixed space.
type Histogram struct {
	buckets [2000]uint64
	count   uint64
}

// Add counts d.
func (h *Histogram) Add(d time.Duration) {
	microseconds := max(1, float64(d)/float64(time.Microsecond))
	h.buckets[min(int(math.Round(math.Log(microseconds)/math.Log(growth))), len(h.buckets)-1)]++
	h.count++
}

// MS returns a quantile in milliseconds, or 0 if nothing was counted.
func (h *Histogram) MS(quantile float64) float64 {
	var seen uint64
	for i, n := range h.buckets {
		seen += n
		if n > 0 && float64(seen) >= quantile*float64(h.count) {
			return math.Pow(growth, float64(i)) / 1000
		}
	}
	return 0
}
