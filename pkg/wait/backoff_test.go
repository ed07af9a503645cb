package wait

import (
	"testing"
	"time"
)

func TestWaitsDoubleWithJitterUntilReset(t *testing.T) {
	b, seen := Backoff{First: time.Second, Most: 5 * time.Second}, map[time.Duration]bool{}
	for range 10 {
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			wait, limit := b.Next(), seconds*time.Second
			if seen[wait] = true; wait < limit/2 || wait > limit {
				t.Fatalf("waited %s under a limit of %s", wait, limit)
			}
		}
		b.Reset()
	}
	if len(seen) < 40 {
		t.Errorf("only %d different waits", len(seen))
	}
}
