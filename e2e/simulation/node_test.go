package simulation

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/rounds"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

type node struct {
	core     *follow.Node
	tokens   *proof.Ledger
	replicas []*follow.Replica

	guard   *remember.Guard // nil if it has no cache
	entries map[string]remember.Entry
	asking  lookup

	// A node's monotonic clock may stop, or its wall clock be set back. With
	// both at once, no machine could tell the time.
	suspends bool
	skew     proof.Instant
	provenAt proofs

	sender uint64
	marks  rounds.Marks
	call   *call // its Sync that is under way, if any
}

func (w *world) newNode(suspends bool) node {
	sender := w.Uint64()
	tokens := proof.NewLedger(sender)
	n := node{core: follow.NewNode(bound, tokens), tokens: tokens, suspends: suspends, sender: sender, marks: rounds.Marks{Patience: markPatience}}
	if w.remembers && suspends {
		n.guard, n.entries = &remember.Guard{}, map[string]remember.Entry{}
		n.core.Remember(n.guard)
	}
	return n
}

func (w *world) clock(n *node) proof.Instant {
	return proof.Instant{Mono: w.now + n.skew.Mono, Wall: w.now + n.skew.Wall}
}

func (w *world) disturbClock(n *node) {
	switch jump := time.Duration(w.IntN(3000)) * time.Millisecond; {
	case w.IntN(3) == 0:
		n.skew.Wall += jump
	case n.suspends:
		w.now += jump
		n.skew.Mono -= jump
	default:
		n.skew.Wall -= jump
	}
}

func (w *world) reports() (reports []wire.NodeReport) {
	for i := range w.nodes {
		reports = append(reports, w.nodes[i].core.Report(w.clock(&w.nodes[i])))
	}
	return append(reports, w.writerReports()...)
}

func (w *world) sendToken(n *node) {
	w.nats.tokens = append(w.nats.tokens, n.tokens.Issue(w.Uint64(), w.clock(n)))
}

func (w *world) load(n *node) {
	if w.nats.announced != nil {
		n.core.Expect(subject)
		n.core.Announce(*w.nats.announced)
	}
	object, wanted := n.core.Wanted(w.clock(n))
	if !wanted {
		return
	}
	data := w.nats.objects[object]
	h, f, err := wire.ReadSnapshot(bytes.NewReader(data), uint64(len(data)))
	if err != nil {
		n.core.LoadFailed(object, err, w.clock(n))
		return
	}
	r, err := n.core.Loaded(object, h, follow.Contents{Filter: f}, w.clock(n))
	n.replicas, w.broken = append(n.replicas, r), err
}

// deliver gives each replica its next message.
func (w *world) deliver(n *node) {
	n.replicas = slices.DeleteFunc(n.replicas, func(r *follow.Replica) bool { return !n.core.Following(r) })
	for _, r := range n.replicas {
		if seq, m, err := w.nats.after(r.Last()); m != nil {
			_ = n.core.Apply(r, seq, *m, w.clock(n)) // the core records a break
		} else if err != nil {
			n.core.Break(r, err, w.clock(n))
		}
	}
}

// misdeliver repeats a message, or brings one early.
func (w *world) misdeliver(n *node) {
	for _, r := range n.replicas {
		seq := r.Last().Seq + uint64(w.IntN(6)) - 2
		if m := w.nats.message(seq); m != nil {
			_ = n.core.Apply(r, seq, *m, w.clock(n))
		}
	}
}

func (w *world) judge(n *node) {
	w.hold(&n.provenAt, func(hashes []bloom.Hash, maybe []bool) proof.Reading { return n.core.Lookup(w.clock(n), hashes, maybe) })
}

// hold is the promise for each column that the filter claims, held to the age that it claims.
func (w *world) hold(provenAt *proofs, lookup func([]bloom.Hash, []bool) proof.Reading) {
	reading := lookup(nil, nil)
	if !reading.Within(bound) {
		return
	}
	w.answers++
	covered := w.covered(reading.Coverage)
	for column := range covered {
		if covered[column] {
			provenAt[column] = w.now - reading.Age
		}
	}
	if covered != w.fleet.has {
		w.partial++
	}
	hashes, maybe := make([]bloom.Hash, len(w.db.rows)), make([]bool, len(w.db.rows))
	for i, r := range w.db.rows {
		hashes[i] = w.hashOf(r)
	}
	lookup(hashes, maybe)
	for i, r := range w.db.rows {
		if age, column := w.now-r.returned, w.db.columnOf[r.table]; covered[column] && !maybe[i] && (age > reading.Age || r.returned < w.sync.upTo) {
			w.broken = fmt.Errorf("%s was available in column %d %s after its commit, under a proof of age %s, and %s after a Sync was called",
				r.name, column, age, reading.Age, w.now-w.sync.upTo)
		}
	}
}
