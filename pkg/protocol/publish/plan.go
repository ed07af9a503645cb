package publish

import (
	"fmt"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// MinCapacity is the fewest names that a filter is sized for.
const MinCapacity = 100_000

const (
	// A deleted name costs only a query, so it takes many to be worth a scan.
	minDeleted   = 1000
	deletedShare = 5 // one name in so many
	// Tables of keys delete many rows, and deleted keys are seldom asked about, so it takes more of those.
	minDeletedKeys = MinCapacity / deletedShare
	// A checkpoint is due when replaying would cost about as much as loading.
	minCheckpointBytes = 1 << 20
	// A directory this small is not worth a scan, however many of its names are gone.
	minSpelledBytes = 4 << 20

	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Minute
)

// Facts is what the worker can see of the announced snapshot.
type Facts struct {
	// Wanted has the server and the keyed columns that it would scan now.
	Wanted         wire.Header
	ConfiguredRate float64
	Announced      *wire.Announcement
	// Inherited is the choice in an announcement of format 1, which applies until there is another.
	Inherited wire.Choice
	Stored    bool // the announced object exists
	Joins     bool // the stream leads, unbroken, from its message to the worker's last
	// Own is the header of the worker's own filter, if that is following the
	// chain, and OwnRate its false-positive rate by its set bits.
	Own     *wire.Header
	OwnRate float64
	// OwnSpelledBytes is the size of that filter's directory.
	OwnSpelledBytes uint64
	// ReplayBytes is how much a new node would have to read after loading.
	ReplayBytes uint64
	Nodes       []wire.NodeReport

	Scan    ScanState
	Opening Opening
	// Stranded is the worker's own filter, if its chain has broken.
	Stranded *follow.Stranded
}

// RebuildCause returns why the announced snapshot will not do, or "".
func (f Facts) RebuildCause() string {
	a := f.Announced
	switch {
	case a == nil:
		return "there is no snapshot yet"
	case a.Header.Subject != f.Wanted.Subject:
		return "the subject changed: the snapshot describes " + a.Header.Subject
	case f.lacks(a.Header) != "":
		return "the source changed: the snapshot does not cover " + f.lacks(a.Header)
	case !f.Stored:
		return "the snapshot is gone from the object store"
	case !f.Joins:
		return "the chain is broken: the stream no longer leads on from the snapshot"
	case a.Directory.Object != "" && a.Directory.Form != lookalike.Form():
		return "the directory of spellings was made with other Unicode tables"
	case a.ConfiguredRate != f.ConfiguredRate:
		return "the false-positive rate setting changed"
	}
	for _, n := range f.Nodes {
		if n.Refusal != nil && n.Refusal.Object == a.Object {
			return fmt.Sprintf("node %s cannot use the snapshot: %s", n.ID, n.Refusal.Cause)
		}
	}
	switch {
	case !f.ownIsAnnounced():
		return ""
	case f.lacks(*f.Own) != "":
		return "the source changed: the stream has had a gap in " + f.lacks(*f.Own)
	case f.OwnRate >= 2*f.Own.Rate:
		return fmt.Sprintf("growth: the false-positive rate is %.2g, against a target of %g", f.OwnRate, f.Own.Rate)
	case f.OwnSpelledBytes >= 2*max(f.Own.SpelledBytes, minSpelledBytes):
		return "growth: the directory of spellings has doubled"
	case f.Own.Deleted >= max(minDeleted, f.Own.Names/deletedShare) && (f.Own.Deleted >= minDeletedKeys || !f.Own.Coverage.HasKeys()):
		return fmt.Sprintf("deletes: %d rows deleted since the last scan", f.Own.Deleted)
	}
	return ""
}

// lacks names a wanted column that h does not cover, or returns "". Surplus columns are no reason to scan.
func (f Facts) lacks(h wire.Header) string {
	for _, c := range f.Wanted.Coverage.Columns {
		if !h.Coverage.Has(c.Source) {
			return c.String()
		}
		if c.Spelled && !slices.Contains(h.Coverage.Spelled(), c.Source) {
			return "the spellings of " + c.String()
		}
	}
	return ""
}

func (f Facts) ownIsAnnounced() bool {
	return f.Own != nil && f.Announced != nil && f.Own.Scan == f.Announced.Header.Scan
}

// CheckpointDue reports whether the worker should store its own filter.
func (f Facts) CheckpointDue() bool {
	return f.ownIsAnnounced() && f.Joins && f.Own.After.Seq > f.Announced.Header.After.Seq &&
		f.ReplayBytes >= max(minCheckpointBytes, (f.Own.Geometry.Bytes()+f.OwnSpelledBytes)/2)
}

// Settled reports whether the last rebuild has done its job on every node that
// can use it. Only that ends a run of backoff: a node that refuses every
// snapshot must not cause one scan after another.
func (f Facts) Settled() bool { return f.Swapped() && f.RebuildCause() == "" }

// Swapped reports whether every node that can use the announced snapshot holds
// its generation.
func (f Facts) Swapped() bool {
	for _, n := range f.Nodes {
		canLoad := n.HasFilter() && n.Reason != wire.WrongSubject && n.Reason != wire.TooLarge
		if canLoad && (f.Announced == nil || n.Generation != f.Announced.Header.Generation) {
			return false
		}
	}
	return true
}

// Chosen returns the operator's choices that still apply.
func (f Facts) Chosen() wire.RebuildRequest {
	choice := f.Inherited
	if f.Announced != nil {
		choice = f.Announced.Choice
	}
	if choice.ConfiguredRate != f.ConfiguredRate {
		choice.Chosen.Rate = 0
	}
	return choice.Chosen
}

// Generation returns the highest generation known to anyone.
func (f Facts) Generation() uint64 {
	var generation uint64
	if f.Announced != nil {
		generation = f.Announced.Header.Generation
	}
	for _, n := range f.Nodes {
		generation = max(generation, n.Generation)
	}
	return generation
}

// Keep returns the oldest stream sequence that a snapshot or a live node still
// needs. It is never below floor, so a stuck node cannot pin the stream.
func (f Facts) Keep(floor uint64) uint64 {
	keep := f.Announced.Header.After.Seq
	floor = min(floor, keep)
	for _, n := range f.Nodes {
		if n.Reading != "" && n.Reading != f.Announced.Object {
			return floor
		}
		if n.Cursor != 0 {
			keep = min(keep, n.Cursor)
		}
	}
	return max(keep, floor)
}

// KeepUnjoined is Keep for a stream that no snapshot joins. No new node can start
// from it and the rebuild may be long in coming, so once it is large its older
// half goes. The rest is for nodes that are still following.
func KeepUnjoined(first, last, bytes uint64) uint64 {
	if bytes < minCheckpointBytes {
		return first
	}
	return first + (last-first+1)/2
}

// Capacity returns how many names to size a filter for.
func Capacity(rows, chosen uint64) uint64 {
	return max(rows+rows/4, chosen, MinCapacity)
}

// ExpectedNames returns about how many names a scan would find, or 0 if there is no telling.
func (f Facts) ExpectedNames() uint64 {
	if f.Own == nil || f.Own.Subject != f.Wanted.Subject {
		return 0
	}
	return f.Own.Names - min(f.Own.Names, f.Own.Deleted)
}

// Suits reports whether a capacity is within a twentieth of that for so many rows.
func Suits(capacity, rows, chosen uint64) bool {
	right := Capacity(rows, chosen)
	return max(capacity, right)-min(capacity, right) <= right/20
}

// Backoff returns how long to rest after so many rebuilds that settled nothing.
func Backoff(unsettled int) time.Duration {
	if unsettled == 0 {
		return 0
	}
	return min(firstBackoff<<min(unsettled-1, 20), maxBackoff)
}
