package standby

import (
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

const (
	// keptNotes covers several bounds.
	keptNotes = 32
	// keptStandbys limits each list of standbys. One that is forgotten is vetted again.
	keptStandbys = 32
)

// lineage is what a standby shares with its primary. WAL positions can be compared only within one lineage.
type lineage struct {
	system             int64
	database, timeline uint32
}

// identity is one run of one server, on one timeline.
type identity struct {
	lineage
	started int64 // the server's start time, in microseconds
}

// note is one reading of the primary. Every commit that had returned by the time asked lies at or before position.
type note struct {
	identity
	position uint64
	asked    proof.Instant // taken before the primary was asked
}

// sighting is what one transaction saw of the server at the look-up URL.
type sighting struct {
	identity
	inRecovery bool          // as the transaction ended
	promoted   bool          // the transaction began in recovery, and ended out of it
	position   uint64        // how far a standby had replayed as the transaction began
	answered   proof.Instant // taken after the server had answered
}

// notes dates other servers by the primary's positions. It has no I/O or clock.
//
// A standby is believed only once it has been vetted: the primary, read after the standby, was at least as far along.
// One that is ahead instead has WAL from some other server, so its position says nothing about the primary's commits.
type notes struct {
	primary  []note     // oldest first
	unvetted []sighting // at most one of each standby, waiting for a later note
	vetted   []identity
	forked   bool // a standby has failed its vetting
}

// add keeps a new note, and vets each standby that was sighted before it.
func (n *notes) add(latest note) {
	n.primary = appendCapped(n.primary, latest, keptNotes)
	var waiting []sighting
	for _, s := range n.unvetted {
		switch {
		case s.answered.Mono > latest.asked.Mono:
			waiting = append(waiting, s)
		case s.lineage != latest.lineage:
			// This note says nothing about that standby, which age refuses for its lineage.
		case s.position > latest.position:
			n.forked = true
		case !slices.Contains(n.vetted, s.identity):
			n.vetted = appendCapped(n.vetted, s.identity, keptStandbys)
		}
	}
	n.unvetted = waiting
}

// awaitVetting has the next note vet a standby. Those that have passed are vetted again, since one can fork at any time.
func (n *notes) awaitVetting(s sighting) {
	waiting := slices.ContainsFunc(n.unvetted, func(other sighting) bool { return other.identity == s.identity })
	if s.inRecovery && !waiting && len(n.unvetted) < keptStandbys {
		n.unvetted = append(n.unvetted, s)
	}
}

// age returns how old the knowledge of the sighted server may be, or the Reason why that cannot be said.
// Only the primary itself has an age of zero.
func (n *notes) age(s sighting) (time.Duration, error) {
	if len(n.primary) == 0 {
		return 0, Starting
	}
	primary := n.primary[len(n.primary)-1]
	switch {
	case n.forked:
		return 0, Forked
	case s.system != primary.system || s.database != primary.database:
		return 0, WrongServer
	case s.timeline == unknownTimeline:
		return 0, NotStreaming
	case s.timeline != primary.timeline:
		return 0, WrongServer
	case s.inRecovery:
		return n.standbyAge(s)
	case s.started != primary.started:
		return 0, WrongServer // a copy of the primary, which takes writes of its own
	case s.promoted:
		return 0, Starting // it is the primary now, but may have answered while it was still behind
	}
	return 0, nil
}

// standbyAge is the time since the newest note whose position the standby had reached.
func (n *notes) standbyAge(s sighting) (time.Duration, error) {
	if !slices.Contains(n.vetted, s.identity) {
		return 0, Starting
	}
	for _, note := range slices.Backward(n.primary) {
		if note.lineage == s.lineage && note.position <= s.position {
			return max(time.Nanosecond, s.answered.Since(note.asked)), nil
		}
	}
	return 0, Lagging
}

// appendCapped appends item, and drops the oldest items to stay within limit.
func appendCapped[T any](list []T, item T, limit int) []T {
	list = append(list, item)
	return list[max(0, len(list)-limit):]
}
