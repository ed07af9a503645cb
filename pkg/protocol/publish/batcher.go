// Package publish holds the worker's decisions, with no I/O, clock or goroutines:
// what goes into each message, which WAL position may be confirmed, and when a
// rebuild or checkpoint is due. Its guarantee: between any two messages of one
// chain, no commit is left out.
package publish

import (
	"cmp"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// maxBatchBytes keeps a message well under NATS's default payload limit of 1 MiB.
	maxBatchBytes = 256 << 10
	probeBytes    = 34
	tokenBytes    = 19
	changeBytes   = 15
	trackingBytes = 28 // of a probe
	idBytes       = 17
)

// Batcher turns one replication connection's events into messages. After any
// failure to publish it must be thrown away, with the connection.
type Batcher struct {
	server    wire.ID
	chain     wire.ID
	last      wire.Link
	confirmed uint64
	probedAt  uint64 // the LSN of the newest probe that has been published
	limit     int    // of a batch; 0 means maxBatchBytes
	tracking  bool

	pending    wire.Message
	probeBytes int
	position   uint64
	inside     bool // between the first and last event of a transaction or streamed block
}

// Resume returns the batcher of a worker that has just taken the slot, whose
// confirmed position it is given. tail is the stream's last message, if it has
// a readable one, and lastSeq the last sequence that the stream has used.
//
// The chain goes on only if the slot will replay everything after tail.
func Resume(server wire.ID, confirmed, lastSeq uint64, tail *wire.Message) (b *Batcher, continued bool) {
	b = &Batcher{server: server, last: wire.Link{Seq: lastSeq}, confirmed: confirmed, position: confirmed}
	continued = tail != nil && tail.Server == server && confirmed <= tail.Position
	if continued {
		b.last.ID, b.chain = tail.ID, tail.Chain
	}
	return b, continued
}

// LimitBytes keeps messages within n bytes. A batch is full at half of that, which
// leaves room for the row or probe that filled it: in 64 KiB, for the largest.
func (b *Batcher) LimitBytes(n int) { b.limit = min(max(n/2, 1), maxBatchBytes) }

// Key adds the key that a row has been given.
func (b *Batcher) Key(key []byte) { b.pending.Keys = b.pending.Keys.Append(key) }

// Spelling adds an entry for the directory.
func (b *Batcher) Spelling(entry []byte) { b.pending.Spellings = b.pending.Spellings.Append(entry) }

// Open has the session's first message list the source ids of the keyed columns that it forwards, and of those that it spells.
func (b *Batcher) Open(forwards []wire.ID, spells ...wire.ID) {
	b.pending.Opens, b.pending.Forwards, b.pending.Spells = true, forwards, spells
}

// Delete counts a deleted row.
func (b *Batcher) Delete() { b.pending.Deleted++ }

// Track promises that, after the next message, Change is told of every update and
// delete. The next message itself is left untracked, so that nodes empty their caches: one backend's
// crash rewinds transaction ids, while the source id and the chain go on.
func (b *Batcher) Track() { b.tracking = true }

// Change adds an update or delete.
func (b *Batcher) Change(bucket uint32, xid uint64) {
	b.pending.Changes = append(b.pending.Changes, wire.Change{Bucket: bucket, XID: xid})
}

// LoseChange notes an update or delete of a row that cannot be identified.
func (b *Batcher) LoseChange() { b.pending.Tracked = false }

// Probe adds a probe read from the WAL.
func (b *Batcher) Probe(p wire.Probe) {
	b.pending.Probes = append(b.pending.Probes, p)
	b.probeBytes += probeBytes + trackingBytes + tokenBytes*len(p.Tokens) + idBytes*(len(p.Sources)+len(p.Caches))
}

// Enter marks the start of a transaction or of a streamed block.
func (b *Batcher) Enter() { b.inside = true }

// Leave marks the end of a streamed block.
func (b *Batcher) Leave() { b.inside = false }

// Commit marks the end of a transaction.
func (b *Batcher) Commit(end uint64) {
	b.inside = false
	b.position = max(b.position, end)
}

// Keepalive notes how far the server has read. Without these an idle table
// would pin WAL, and Postgres could not shut down.
func (b *Batcher) Keepalive(position uint64) {
	if !b.inside {
		b.position = max(b.position, position)
	}
}

// Full reports whether the caller must Take before it adds more.
func (b *Batcher) Full() bool {
	return len(b.pending.Keys)+len(b.pending.Spellings)+changeBytes*len(b.pending.Changes)+b.probeBytes >= cmp.Or(b.limit, maxBatchBytes)
}

// Urgent reports whether nodes are waiting for something pending.
func (b *Batcher) Urgent() bool {
	return len(b.pending.Keys)+len(b.pending.Changes)+len(b.pending.Probes) > 0
}

// Ripe is Urgent, unless more of the same transaction is sure to follow at once.
func (b *Batcher) Ripe() bool { return b.Urgent() && (!b.inside || b.Full()) }

// Behind reports whether a message now would record anything new.
func (b *Batcher) Behind() bool {
	return b.Urgent() || b.pending.Deleted > 0 || b.position > b.confirmed
}

// Take returns the next message, to be published only if the stream's last
// sequence is still lastSeq. Acked must follow before the next Take.
func (b *Batcher) Take(id wire.ID) (m wire.Message, lastSeq uint64) {
	if b.chain == (wire.ID{}) {
		b.chain = id
	}
	m = b.pending
	m.Chain = b.chain
	m.ID, m.Prev, m.Server, m.Position = id, b.last.ID, b.server, b.position
	b.pending, b.probeBytes = wire.Message{Tracked: b.tracking}, 0
	return m, b.last.Seq
}

// Acked records that the stream has stored m at seq.
func (b *Batcher) Acked(m wire.Message, seq uint64) {
	b.last, b.confirmed = wire.Link{Seq: seq, ID: m.ID}, m.Position
	for _, p := range m.Probes {
		b.probedAt = max(b.probedAt, p.LSN)
	}
}

// Last returns the last acknowledged message.
func (b *Batcher) Last() wire.Link { return b.last }

// Joins reports whether m, found in the stream at l's sequence, is the message
// that l names and a part of this chain.
func (b *Batcher) Joins(l wire.Link, m *wire.Message) bool {
	return m != nil && m.ID == l.ID && m.Chain == b.chain
}

// Confirmed returns the position that acknowledged messages cover. Postgres must keep any WAL past it.
func (b *Batcher) Confirmed() uint64 { return b.confirmed }
