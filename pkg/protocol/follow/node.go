package follow

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// A load can fail for passing reasons, so a node asks for a rebuild only
	// after several tries. It goes on trying, more slowly, meanwhile.
	loadTries   = 3
	loadRetry   = 500 * time.Millisecond
	refuseRetry = 10 * time.Second
)

// Node decides which filter answers and which snapshot to load. Lookup and Add
// may be called at any time; the caller serialises every other method.
type Node struct {
	bound  time.Duration
	tokens *proof.Ledger
	guard  *remember.Guard // nil unless taken names are remembered

	serving   atomic.Pointer[Replica]
	candidate *Replica // loaded aside, and catching up

	subject   string
	announced *wire.Announcement
	condemned wire.ID
	failed    failedLoad
	provers   map[uint64]proof.Instant // when each sender was last seen in a probe
}

// failedLoad records why one snapshot has been of no use.
type failedLoad struct {
	wire.Refusal
	tries int
	at    proof.Instant
}

// NewNode returns a node with no filter, which dates proofs from tokens.
func NewNode(bound time.Duration, tokens *proof.Ledger) *Node {
	return &Node{bound: bound, tokens: tokens, provers: map[uint64]proof.Instant{}}
}

// Remember has g follow whichever filter is serving.
func (n *Node) Remember(g *remember.Guard) { n.guard = g }

// Lookup sets maybe[i] for each hash that the filter may hold, and says what
// the other answers are worth.
func (n *Node) Lookup(now proof.Instant, hashes []bloom.Hash, maybe []bool) proof.Reading {
	r := n.serving.Load()
	if r == nil {
		return proof.Reading{}
	}
	// Proof first: read later, it could vouch for bits that we did not see.
	reading := r.reading(now, n.tokens)
	r.Filter.HasEach(hashes, maybe)
	return reading
}

// Add puts a name in the serving filter ahead of the stream.
func (n *Node) Add(h bloom.Hash) {
	r := n.serving.Load()
	if r == nil {
		return
	}
	isNew := r.Filter.Add(h)
	if isNew {
		r.early.Add(1)
	}
}

// Expect sets the subject that this node's own configuration describes.
func (n *Node) Expect(subject string) {
	n.subject = subject
	if n.candidate != nil && n.candidate.header.Subject != subject {
		n.candidate = nil
	}
	if r := n.serving.Load(); r != nil && r.header.Subject != subject {
		n.serving.Store(nil)
	}
}

// Announce records the snapshot that the active worker names.
func (n *Node) Announce(a wire.Announcement) { n.announced = &a }

// Wanted returns the snapshot that the node should load now, if any. To keep
// memory to two filters, it gives up a candidate that has been superseded.
func (n *Node) Wanted(now proof.Instant) (object string, ok bool) {
	a := n.announced
	if a == nil || a.Header.Subject != n.subject || a.Header.Scan == n.condemned {
		return "", false
	}
	for _, r := range []*Replica{n.serving.Load(), n.candidate} {
		if r != nil && r.scan == a.Header.Scan && !r.stopped() {
			return "", false // joined, so checkpoints are of no interest
		}
	}
	if t := n.failed; t.Object == a.Object {
		wait := loadRetry
		if t.tries >= loadTries {
			wait = refuseRetry
		}
		if now.Since(t.at) < wait {
			return "", false
		}
	}
	n.candidate = nil
	return a.Object, true
}

// Loaded takes a snapshot as the candidate. The caller then feeds it the chain
// for as long as Following is true.
func (n *Node) Loaded(object string, h wire.Header, c Contents, now proof.Instant) (*Replica, error) {
	if h.Subject != n.subject {
		return nil, fmt.Errorf("%w: it describes %s, not %s", wire.ErrUnreadable, h.Subject, n.subject)
	}
	if h.Scan == n.condemned {
		return nil, fmt.Errorf("%w: its scan is known to lack names", wire.ErrUnreadable)
	}
	r := &Replica{object: object, scan: h.Scan, Contents: c, header: h, witnesses: new(witnesses), first: h.After.Seq, since: now}
	r.covers.Store(h.Coverage)
	n.candidate = r
	n.promote(now)
	return r, nil
}

// LoadFailed records that a snapshot could not be loaded.
func (n *Node) LoadFailed(object string, err error, now proof.Instant) {
	tries := 1
	if errors.Is(err, wire.ErrUnreadable) {
		tries = loadTries
	} else if n.failed.Object == object {
		tries += n.failed.tries
	}
	n.failed = failedLoad{wire.Refusal{Object: object, Cause: err.Error()}, tries, now}
}

// Following reports whether r still has a use for messages.
func (n *Node) Following(r *Replica) bool {
	return (r == n.candidate || r == n.serving.Load()) && !r.stopped()
}

// Apply gives r the message at seq. An error means that r is broken.
func (n *Node) Apply(r *Replica, seq uint64, m wire.Message, now proof.Instant) error {
	if !n.Following(r) {
		return nil
	}
	if err := m.Follows(r.header.After, seq); err != nil {
		n.Break(r, err, now)
		return err
	}
	// Changes before tokens, as with names.
	if r == n.serving.Load() {
		n.guard.Apply(m, r.header, n.tokens, now)
	}
	n.noteProvers(m, now)
	r.apply(seq, m, n.tokens)
	n.promote(now)
	return nil
}

// Break stops r, which may have missed a message. The proof that it already
// has stays true, and runs out by itself.
func (n *Node) Break(r *Replica, cause error, now proof.Instant) {
	if !n.Following(r) {
		return
	}
	r.fault, r.detail = wire.ChainBroken, cause.Error()
	if r == n.candidate {
		n.candidate = nil
	} else {
		n.guard.Empty(now)
	}
	if n.candidate != nil {
		return // the candidate's fate decides what happens next
	}
	// Replaying from the same snapshot would meet the same break.
	n.failed = failedLoad{wire.Refusal{Object: r.object, Cause: "the chain is broken: " + r.detail}, loadTries, now}
}

// Condemn takes a filter that lacks a stored name out of service for good,
// along with every checkpoint of the same scan.
func (n *Node) Condemn(scan wire.ID) {
	n.condemned = scan
	if n.candidate != nil && n.candidate.scan == scan {
		n.candidate = nil
	}
	if r := n.serving.Load(); r != nil && r.scan == scan {
		r.voided.Store(true)
		r.fault, r.detail = wire.Damaged, ""
	}
}

// promote swaps the candidate in once that costs no freshness. It waits for half
// the bound, because a proof about to expire would send checks to Postgres.
func (n *Node) promote(now proof.Instant) {
	c, old := n.candidate, n.serving.Load()
	if c == nil {
		return
	}
	// A candidate that has lost every column will never have a proof, so it is swapped in at once.
	// The worker starts the rebuild that is needed only when its own node is serving that filter.
	exhausted := c.header.Coverage.Empty()
	if exhausted || old == nil || old.asOf.Load() == nil ||
		c.provenSince(*old.asOf.Load()) || c.reading(now, n.tokens).Within(n.bound/2) {
		n.guard.Empty(now) // c may start past changes that the old filter had not read
		if old != nil && !old.stopped() && old.chain == c.chain && old.Last().Seq >= c.first {
			c.since = old.since
		}
		n.serving.Store(c)
		n.candidate = nil
	}
}

// Held returns the size in bytes of the serving filter and its directory, or 0.
func (n *Node) Held() uint64 {
	if r := n.serving.Load(); r != nil {
		return r.Filter.Geometry().Bytes() + r.Directory.Bytes()
	}
	return 0
}

// Release gives up the serving filter, to make room for another.
func (n *Node) Release(now proof.Instant) {
	n.guard.Empty(now)
	n.serving.Store(nil)
}

// Checkpoint returns the serving filter and a header that it satisfies, now
// and as further names are added, unless it has left the chain.
func (n *Node) Checkpoint() (wire.Header, Contents, bool) {
	r := n.serving.Load()
	if r == nil || r.stopped() {
		return wire.Header{}, Contents{}, false
	}
	return r.describe(), r.Contents, true
}

// Stranded is a filter whose chain has ended, as it does when Postgres restarts.
type Stranded struct {
	Header wire.Header
	Contents
	// Witnesses has the marks of the latest probes after its scan that have vouched for it.
	Witnesses []wire.ID
}

// Stranded returns the serving filter, if its chain has broken and it has not been condemned.
func (n *Node) Stranded() (Stranded, bool) {
	r := n.serving.Load()
	if r == nil || r.fault != wire.ChainBroken {
		return Stranded{}, false
	}
	return Stranded{r.describe(), r.Contents, *r.witnesses}, true
}
