package memlimit

import (
	"runtime/debug"
	"testing"

	"github.com/vacancy/vacancy/pkg/cure"
)

const mib = 1 << 20

func TestACacheGetsHalfOfWhatFiltersLeave(t *testing.T) {
	for _, c := range []struct{ limit, filters, want uint64 }{
		{1088 * mib, 0, 512 * mib},
		{1088 * mib, 1000 * mib, 12 * mib},
		{1088 * mib, 2000 * mib, 0},
		{32 * mib, 0, 4 * mib}, // a small process still has a quarter of its limit for both
	} {
		if got := ForCache(c.limit, c.filters); got != c.want {
			t.Errorf("%+v got %d", c, got)
		}
	}
}

func TestAFilterThatWouldPassGosLimitIsRefused(t *testing.T) {
	before := debug.SetMemoryLimit(128 * mib)
	defer debug.SetMemoryLimit(before)
	if err := Check(64 * mib); err != nil {
		t.Errorf("a filter that just fits got %v", err)
	}
	if err := Check(64*mib + 1); cure.Of(err) == "" {
		t.Errorf("a filter too large got %v, with no cure", err)
	}
}
