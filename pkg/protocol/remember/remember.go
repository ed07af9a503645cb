// Package remember decides when a name that Postgres called taken still is, with no
// I/O, clock or goroutines. Its guarantee: if Answers is true after a proof has been
// read, the row had not been freed at the time of that proof.
//
// A delete carries only a row's identity, and can be streamed while queries still
// see the row. So nothing is evicted. Instead, an entry answers only if its statement
// could see every change to its row that this node has met, or could have missed.
package remember

import (
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Buckets is how many parts rows are divided into.
const Buckets = 1 << 20

// Separator comes between the parts of an identity: the OID of the table (the root,
// for a partition), and then the text of each key column, in order of name.
const Separator = 0x1f

// Bucket returns the bucket of a row's identity.
func Bucket(identity []byte) uint32 { return uint32(xxh3.Hash(identity) % Buckets) }

// Entry is what is kept of a statement that found a name taken.
type Entry struct {
	Era    uint64 // from before the statement began
	Xmin   uint64 // every transaction below it had ended for the statement
	Bucket uint32
}

// Era is the time between two emptyings. The zero Era means that nothing can be stored.
type Era struct {
	Number uint64
	caches []wire.ID // the cache id of each namespace
}

// Entry returns the entry for a statement that was built under cacheID, and began in e.
func (e Era) Entry(cacheID wire.ID, xmin uint64, bucket uint32) Entry {
	if !slices.Contains(e.caches, cacheID) {
		return Entry{}
	}
	return Entry{e.Number, xmin, bucket}
}

type state struct {
	Era
	// floor is above the id of every change from before this era. 0 is not yet known.
	floor   atomic.Uint64
	highest []atomic.Uint64 // transaction id, by bucket
}

// Guard follows the messages that the serving filter is given. Era and Answers may
// be called at any time; the caller serialises the rest. A nil Guard does nothing.
type Guard struct {
	state     atomic.Pointer[state] // nil while empty
	untracked atomic.Int64          // messages in a row
	eras      uint64
	caches    []wire.ID
	emptied   proof.Instant
}

// Era returns the present era.
func (g *Guard) Era() Era {
	if s := g.state.Load(); s != nil {
		return s.Era
	}
	return Era{}
}

// Answers reports whether e may answer. The caller must have read its proof first.
func (g *Guard) Answers(e Entry) bool {
	s := g.state.Load()
	if s == nil || s.Number != e.Era {
		return false
	}
	floor := s.floor.Load()
	return floor != 0 && e.Xmin > max(floor, s.highest[e.Bucket%Buckets].Load())
}

// Untracked reports whether the worker keeps sending messages without their changes.
// The first message of each session is such a one, and means nothing by itself.
func (g *Guard) Untracked() bool { return g.untracked.Load() > 2 }

// Empty voids every entry, and every statement under way.
func (g *Guard) Empty(now proof.Instant) {
	if g != nil {
		g.state.Store(nil)
		g.emptied = now
	}
}

// Apply takes a message, which must then be applied to the filter that h describes.
func (g *Guard) Apply(m wire.Message, h wire.Header, tokens *proof.Ledger, now proof.Instant) {
	if g == nil {
		return
	}
	if !m.Tracked {
		g.untracked.Add(1)
		g.Empty(now)
		return
	}
	g.untracked.Store(0)
	for _, p := range m.Probes {
		if p.Vouches(h) && !slices.Equal(p.Caches, g.caches) {
			g.caches = p.Caches
			g.Empty(now)
		}
	}
	if len(g.caches) == 0 {
		return // the first cache id will empty it anyway
	}
	s := g.state.Load()
	if s == nil {
		g.eras++
		s = &state{Era: Era{g.eras, g.caches}, highest: make([]atomic.Uint64, Buckets)}
		g.state.Store(s)
	}
	for _, c := range m.Changes {
		if highest := &s.highest[c.Bucket%Buckets]; c.XID > highest.Load() {
			highest.Store(c.XID)
		}
	}
	for _, p := range m.Probes {
		for _, t := range p.Tokens {
			if sent, ours := tokens.Date(t); ours && p.Vouches(h) && sent.Mono > g.emptied.Mono {
				s.floor.CompareAndSwap(0, p.XID)
			}
		}
	}
}
