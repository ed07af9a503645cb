package idle

import (
	"testing"
	"time"
)

// ticksUntil feeds m an even rate until quiet is as wanted, for at most a minute.
func ticksUntil(m *meter, rate float64, quiet bool) time.Duration {
	var owed float64
	for elapsed := tick; elapsed < time.Minute; elapsed += tick {
		owed += rate * tick.Seconds()
		names := uint64(owed)
		if owed -= float64(names); m.quiet(names) == quiet {
			return elapsed
		}
	}
	return time.Minute
}

func TestAProcessRestsAfterTenQuietSecondsAndWakesWithinHalfOfOne(t *testing.T) {
	for _, below := range []float64{5, 20, 50, 1000} {
		m := &meter{below: int(below)}
		if took := ticksUntil(m, below/2, true); took != 10*time.Second {
			t.Errorf("at half of %g a second, it rested after %s", below, took)
		}
		if took := ticksUntil(m, below/2, false); took != time.Minute {
			t.Errorf("at half of %g a second, it woke after %s", below, took)
		}
		if took := ticksUntil(m, below*1.1, false); took > 450*time.Millisecond {
			t.Errorf("just above %g a second, it woke only after %s", below, took)
		}
		if took := ticksUntil(m, below*1.1, true); took != time.Minute {
			t.Errorf("just above %g a second, it rested after %s", below, took)
		}
	}
}

func TestOneNameWakesNothingAndOneBatchDoes(t *testing.T) {
	m := &meter{below: 1}
	ticksUntil(m, 0, true)
	if !m.quiet(1) {
		t.Error("one name woke it")
	}
	if m.quiet(100) {
		t.Error("a batch did not wake it")
	}
}
