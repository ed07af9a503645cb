package standby

import (
	"errors"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/proof"
)

func TestAServerIsAsOldAsTheLatestNoteThatItHasReached(t *testing.T) {
	var n notes
	var now time.Duration
	see := func(started int64, timeline uint32, position uint64) sighting {
		now += time.Second
		return sighting{lineage{1, 5, timeline}, started, started != 1, position, proof.Instant{Mono: now}}
	}
	want := func(s sighting, age time.Duration, reason error) {
		t.Helper()
		if got, err := n.age(s); got != age || !errors.Is(err, reason) {
			t.Errorf("at %s: got %s, %v; want %s, %v", now, got, err, age, reason)
		}
	}
	n.note(see(1, 1, 100))
	want(see(2, 1, 100), 0, Starting)
	n.note(see(1, 1, 200))
	want(see(2, 1, 99), 0, Lagging)
	want(see(2, 1, 199), 4*time.Second, nil)
	want(see(2, 1, 200), 3*time.Second, nil)
	want(see(1, 1, 0), 0, nil)
	want(see(2, 2, 200), 0, WrongServer)
	promoted := see(2, 1, 200)
	promoted.inRecovery = false
	want(promoted, 0, WrongServer)

	// A standby of a copy, which has written more than the primary.
	want(see(3, 1, 900), 0, Starting)
	n.note(see(1, 1, 300))
	n.note(see(1, 1, 1000))
	want(see(3, 1, 1000), 0, Forked)
}
