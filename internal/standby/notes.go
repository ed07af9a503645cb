package standby

import (
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/proof"
)

// Reason says why the server at the URL may not answer.
type Reason string

// The reasons.
const (
	Starting    Reason = "starting"     // it has yet to be compared with the primary
	Failing     Reason = "failing"      // it, or the primary's position, cannot be read
	Lagging     Reason = "lagging"      // it is further behind than the bound
	WrongServer Reason = "wrong_server" // it is not the primary, nor a standby on its timeline
	Forked      Reason = "forked"       // it has WAL that the primary has not written
)

// Error explains r, with its cure.
func (r Reason) Error() string {
	switch r {
	case Lagging:
		return "the replica is further behind than the bound"
	case WrongServer:
		return "it leads to neither the primary's database nor a standby on its timeline: mend --lookup-url"
	case Forked:
		return "it has WAL that the primary never wrote: mend --lookup-url, and restart"
	}
	return "it has yet to be compared with the primary"
}

// keptNotes covers several bounds.
const keptNotes = 32

// lineage is what a standby shares with its primary.
type lineage struct {
	system             int64
	database, timeline uint32
}

// sighting is one reading of a server.
type sighting struct {
	lineage
	started    int64 // which tells one run of one server from another
	inRecovery bool
	// position is how far the server has replayed or, for the primary's notes, written.
	position uint64
	// at is before the reading for a note, and after it for any other.
	at proof.Instant
}

// notes dates other servers by the primary's positions. It has no I/O or clock.
type notes struct {
	primary []sighting // oldest first
	// unvetted holds a sighting of each standby, which the next note must not be behind.
	unvetted []sighting
	vetted   []int64 // by started
	forked   bool
}

func (n *notes) note(primary sighting) {
	n.primary = append(n.primary[max(0, len(n.primary)+1-keptNotes):], primary)
	n.unvetted = slices.DeleteFunc(n.unvetted, func(s sighting) bool {
		if s.at.Mono > primary.at.Mono {
			return false
		}
		if s.lineage == primary.lineage && s.position > primary.position {
			n.forked = true
		} else if s.lineage == primary.lineage && !slices.Contains(n.vetted, s.started) {
			n.vetted = append(n.vetted[max(0, len(n.vetted)+1-keptNotes):], s.started)
		}
		return true
	})
}

// age returns how old s's knowledge is, or a Reason. No note later than s is needed to say so.
func (n *notes) age(s sighting) (time.Duration, error) {
	if s.inRecovery && len(n.unvetted) < keptNotes && !slices.ContainsFunc(n.unvetted, func(u sighting) bool { return u.started == s.started }) {
		n.unvetted = append(n.unvetted, s)
	}
	if len(n.primary) == 0 {
		return 0, Starting
	}
	switch latest := n.primary[len(n.primary)-1]; {
	case n.forked:
		return 0, Forked
	case s.lineage != latest.lineage, !s.inRecovery && s.started != latest.started:
		return 0, WrongServer
	case !s.inRecovery:
		return 0, nil // the primary itself, through a pooler
	case !slices.Contains(n.vetted, s.started):
		return 0, Starting
	}
	for _, note := range slices.Backward(n.primary) {
		if note.lineage == s.lineage && note.position <= s.position {
			return max(1, s.at.Since(note.at)), nil
		}
	}
	return 0, Lagging
}
