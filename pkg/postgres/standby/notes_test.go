package standby

import (
	"errors"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

// The servers of a story, by their start times.
const first, second, third = 1, 2, 3

// story drives notes with a clock on which every reading takes a second.
type story struct {
	*testing.T
	notes notes
	now   time.Duration
}

func (s *story) tick() proof.Instant {
	s.now += time.Second
	return proof.Instant{Mono: s.now}
}

func on(server int64, timeline uint32) identity {
	return identity{lineage{system: 1, database: 5, timeline: timeline}, server}
}

func standbyAt(id identity, position uint64) sighting {
	return sighting{identity: id, inRecovery: true, position: position}
}

func (s *story) note(id identity, position uint64) { s.notes.add(note{id, position, s.tick()}) }

func (s *story) want(seen sighting, age time.Duration, reason error) {
	s.Helper()
	seen.answered = s.tick()
	s.notes.awaitVetting(seen)
	got, err := s.notes.age(seen)
	if got != age || !errors.Is(err, reason) {
		s.Errorf("at %s: got %s, %v; want %s, %v", s.now, got, err, age, reason)
	}
}

// vetted begins a story in which the first server is the primary, and the second a standby that has been vetted.
func vetted(t *testing.T) *story {
	s := &story{T: t}
	s.note(on(first, 1), 100)
	s.want(standbyAt(on(second, 1), 100), 0, Starting)
	s.note(on(first, 1), 200)
	return s
}

func TestAServerIsAsOldAsTheLatestNoteThatItHasReached(t *testing.T) {
	s := vetted(t)
	s.want(standbyAt(on(second, 1), 99), 0, Lagging)
	s.want(standbyAt(on(second, 1), 199), 4*time.Second, nil)
	s.want(standbyAt(on(second, 1), 200), 3*time.Second, nil)
	s.want(sighting{identity: on(first, 1)}, 0, nil)
}

func TestAServerThatHasLeftThePrimaryIsRefusedWhateverItsPosition(t *testing.T) {
	s := vetted(t)
	s.want(standbyAt(on(second, 2), 200), 0, WrongServer)
	s.want(standbyAt(on(second, unknownTimeline), 900), 0, NotStreaming)
	s.want(sighting{identity: on(second, 2)}, 0, WrongServer)
	s.want(sighting{identity: on(third, 1)}, 0, WrongServer)

	// None of that is held against the URL.
	s.note(on(first, 1), 300)
	s.want(standbyAt(on(second, 1), 300), time.Second, nil)
}

func TestAStandbyThatIsAheadOfALaterNoteEndsAllTrust(t *testing.T) {
	s := vetted(t)
	s.want(standbyAt(on(third, 1), 900), 0, Starting)
	s.note(on(first, 1), 300)
	s.note(on(first, 1), 1000)
	s.want(standbyAt(on(third, 1), 1000), 0, Forked)
	s.want(standbyAt(on(second, 1), 1000), 0, Forked)
}

func TestAfterAFailoverAStandbyIsJudgedByTheNewPrimaryAlone(t *testing.T) {
	s := vetted(t)
	s.want(standbyAt(on(second, 2), 250), 0, WrongServer)
	s.note(on(third, 2), 260)
	s.want(standbyAt(on(second, 1), 260), 0, WrongServer)
	s.want(standbyAt(on(second, 2), 250), 0, Lagging)
	s.want(standbyAt(on(second, 2), 260), 3*time.Second, nil)

	s.want(sighting{identity: on(third, 2), promoted: true}, 0, Starting)
	s.want(sighting{identity: on(third, 2)}, 0, nil)
}
