// Package follow holds a filter node's decisions, with no I/O, clock or
// goroutines. Its guarantee: when Lookup returns a proven age, the filter that
// answered held every name committed longer ago than that.
package follow

import (
	"sync/atomic"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Contents are what a snapshot holds. Directory is nil if there are no spellings.
type Contents struct {
	Filter    *bloom.Filter
	Directory *directory.Directory
}

// Replica is one filter, its place in the chain and its own proof.
type Replica struct {
	object string
	scan   wire.ID
	Contents
	asOf   atomic.Pointer[proof.Instant]
	covers atomic.Pointer[wire.Coverage] // the header's, for readers that hold no lock
	voided atomic.Bool
	early  atomic.Uint64 // names added ahead of the stream, which finds their bits set

	header    wire.Header // After, Names, Deleted and Coverage follow the stream
	fault     wire.StaleReason
	detail    string
	witnesses *witnesses

	first uint64        // the sequence that it was loaded at
	chain wire.ID       // of its last message
	since proof.Instant // from when the node has read every probe, by this replica or those before it
}

// witnesses has the marks of the latest probes after a filter's scan that have vouched for it, oldest first.
type witnesses []wire.ID

func (w *witnesses) add(p wire.Probe) { *w = append((*w)[max(0, len(*w)+1-keptWitnesses):], p.Mark()) }

// keptWitnesses reach back for minutes, which is further than a standby's copy of the slot should lag.
const keptWitnesses = 4096

// Last returns the last message that r has applied.
func (r *Replica) Last() wire.Link { return r.header.After }

// describe returns r's header as of now.
func (r *Replica) describe() wire.Header {
	h := r.header
	h.Names += r.early.Load()
	return h
}

// stopped reports whether r will never take another message.
func (r *Replica) stopped() bool {
	return r.fault == wire.ChainBroken || r.fault == wire.Damaged
}

func (r *Replica) apply(seq uint64, m wire.Message, tokens *proof.Ledger) {
	// Drops and names before tokens: a proof must not be seen ahead of what it proves.
	r.header.Coverage = r.header.Coverage.After(m)
	r.covers.Store(r.header.Coverage)
	for key := range m.Keys.All() {
		isNew := r.Filter.Add(bloom.Sum(key))
		if isNew {
			r.header.Names++
		}
	}
	r.Directory.Add(m.Spellings)
	r.header.Deleted += m.Deleted
	r.header.After, r.chain = wire.Link{Seq: seq, ID: m.ID}, m.Chain
	for _, p := range m.Probes {
		if !p.Vouches(r.header) {
			r.fault, r.detail = wire.SourceChanged, ""
			continue
		}
		r.fault, r.detail = "", ""
		if p.LSN > r.header.Position {
			r.witnesses.add(p)
		}
		for _, t := range p.Tokens {
			if at, ok := tokens.Date(t); ok && !r.provenSince(at) {
				r.asOf.Store(&at)
			}
		}
	}
}

func (r *Replica) provenSince(at proof.Instant) bool {
	asOf := r.asOf.Load()
	return asOf != nil && asOf.Mono >= at.Mono
}

func (r *Replica) reading(now proof.Instant, tokens *proof.Ledger) proof.Reading {
	asOf := r.asOf.Load()
	// After the proof, which may be later than a drop.
	reading := proof.Reading{Scan: r.scan, Coverage: r.covers.Load(), Directory: r.Directory}
	switch {
	case r.voided.Load(), asOf != nil && tokens.Voided(*asOf):
		reading.State = proof.Void
	case asOf != nil:
		reading.State, reading.Age = proof.Proven, max(0, now.Since(*asOf))
	}
	return reading
}
