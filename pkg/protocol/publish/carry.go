package publish

import (
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// After a restart or failover, the server might be a restore that holds a row which was deleted before
// the scan. A witness rules that out: a probe from after the scan, which the filter has applied and the
// new server's slot sends again. The two servers then share their history up to that probe, and the slot
// sends all that follows it. Comparing positions would prove nothing, since a slot that was made anew or
// advanced on a restored server can stand anywhere.
//
// The slot sends all that follows only if all of it was written under wal_level = logical. A server with a
// logical slot does not start under less, but as a standby it may replay such WAL from another primary.
// Postgres 16 and later then invalidate the slot, and refuse to decode past the change. Postgres 15 skips
// those rows in silence. So there the timeline is a part of each State, and a promotion leaves nothing to carry.

const (
	// LongestHold and MostHeldBytes limit how far confirmations stay behind for the sake of a witness.
	LongestHold   = time.Minute
	MostHeldBytes = 64 << 20
)

// Confirmable is Confirmed, but held back so that the slot would send the newest published
// probe again. held is the time since that probe was published.
func (b *Batcher) Confirmable(held time.Duration) uint64 {
	if b.probedAt == 0 || b.confirmed <= b.probedAt || held > LongestHold || b.confirmed-b.probedAt > MostHeldBytes {
		return b.confirmed
	}
	return b.probedAt
}

// Opening is how a session began.
type Opening struct {
	First wire.Link // the session's first message
	// Resent has the Mark of each probe from an earlier session that the slot has sent again.
	Resent []wire.ID
	// Complete is set once the session's own first probe is back, after which no more will be.
	Complete bool
}

// Carry returns the header under which an old filter serves the chain that o opens, if there is
// a witness. applied has the Mark of each probe after its scan that has vouched for that filter.
// The caller must raise the generation.
func Carry(old, wanted wire.Header, applied []wire.ID, o Opening) (_ wire.Header, ok bool) {
	witnessed := slices.ContainsFunc(o.Resent, func(mark wire.ID) bool { return slices.Contains(applied, mark) })
	carried, ok := Renewed(old, wanted)
	carried.After = o.First
	return carried, ok && witnessed
}

// Renewed returns old under wanted's ids, less any columns whose catalogs have changed. It is ok only if
// something is left, and the server's run is all that sets it apart. Without a witness it proves nothing.
func Renewed(old, wanted wire.Header) (_ wire.Header, ok bool) {
	if old.Subject != wanted.Subject || old.Server == wanted.Server {
		return old, false
	}
	kept := &wire.Coverage{}
	for _, c := range wanted.Coverage.Columns {
		if was := slices.IndexFunc(old.Coverage.Columns, func(was wire.Column) bool { return was.State == c.State }); was >= 0 {
			c.Spelled = c.Spelled && old.Coverage.Columns[was].Spelled
			kept.Columns = append(kept.Columns, c)
		}
	}
	old.Server, old.Coverage = wanted.Server, kept
	return old, slices.ContainsFunc(kept.Columns, func(c wire.Column) bool { return !c.Absent })
}
