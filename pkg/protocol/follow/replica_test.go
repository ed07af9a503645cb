package follow

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// event is one commit in the WAL: a name, or else a probe.
type event struct {
	name  string
	at    proof.Instant
	token wire.Token
}

// history is a WAL, a chain cut from it at random, and a node that reads it.
type history struct {
	node   *Node
	tokens *proof.Ledger
	now    proof.Instant
	wal    []event
	sent   int // how much of the WAL the worker has read
	chain  []wire.Message
	loaded []*Replica
}

func (h *history) commit(*rapid.T) {
	h.wal = append(h.wal, event{name: fmt.Sprint("name", len(h.wal)), at: h.now})
	h.now.Mono += time.Millisecond
}

func (h *history) probe(*rapid.T) {
	h.wal = append(h.wal, event{token: h.tokens.Issue(uint64(len(h.wal)), h.now)})
}

func (h *history) publish(events int) {
	m := wire.Message{ID: id(fmt.Sprint(len(h.chain))), Prev: h.last().ID}
	for _, e := range h.wal[h.sent : h.sent+events] {
		if e.name != "" {
			m.Keys = m.Keys.Append([]byte(e.name))
		} else {
			m.Probes = append(m.Probes, wire.Probe{Sources: oneColumn.Sources(), Tokens: []wire.Token{e.token}})
		}
	}
	h.sent += events
	h.chain = append(h.chain, m)
}

func (h *history) last() wire.Link {
	return wire.Link{Seq: uint64(len(h.chain) - 1), ID: h.chain[len(h.chain)-1].ID}
}

func (h *history) rebuild(t *rapid.T) {
	var names []string
	for _, e := range h.wal {
		names = append(names, e.name)
	}
	object := fmt.Sprint(len(h.loaded))
	r, err := h.node.Loaded(object, wire.Header{Coverage: oneColumn, Scan: id(object), After: h.last()}, Contents{Filter: filterOf(names)}, h.now)
	if err != nil {
		t.Fatal(err)
	}
	h.loaded = append(h.loaded, r)
}

// deliver gives r the message that is step places after its last.
func (h *history) deliver(t *rapid.T, r *Replica, step uint64) {
	seq := r.Last().Seq + step
	if seq > h.last().Seq || !h.node.Following(r) {
		return
	}
	if err := h.node.Apply(r, seq, h.chain[seq], h.now); (err == nil) != (step == 1) {
		t.Fatalf("a message %d places on gave %v", step, err)
	}
}

func (h *history) catchUp(t *rapid.T) {
	for _, r := range h.loaded {
		for range h.chain {
			h.deliver(t, r, 1)
		}
	}
}

// check fails if the filter lacks a name that is older than its proof.
func (h *history) check(t *rapid.T) {
	maybe := make([]bool, 1)
	for _, e := range h.wal {
		r := h.node.Lookup(h.now, []bloom.Hash{hash(e.name)}, maybe)
		if e.name != "" && r.State == proof.Proven && h.now.Since(e.at) > r.Age && !maybe[0] {
			t.Fatalf("%s is %s old, but missing under a proof of %s", e.name, h.now.Since(e.at), r.Age)
		}
	}
}

func TestNoBatchingReplayOrLossHidesAName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tokens := proof.NewLedger(sender)
		h := &history{node: NewNode(bound, tokens), tokens: tokens, chain: []wire.Message{{ID: id("0")}}}
		h.rebuild(t)
		t.Repeat(map[string]func(*rapid.T){
			"": h.check, "commit": h.commit, "probe": h.probe, "rebuild": h.rebuild, "catch up": h.catchUp,
			"wait":    func(t *rapid.T) { h.now.Mono += time.Duration(rapid.IntRange(1, 900).Draw(t, "ms")) * time.Millisecond },
			"publish": func(t *rapid.T) { h.publish(rapid.IntRange(0, len(h.wal)-h.sent).Draw(t, "events")) },
			"replay":  func(t *rapid.T) { h.sent = rapid.IntRange(0, h.sent).Draw(t, "from") },
			"deliver": func(t *rapid.T) {
				h.deliver(t, rapid.SampledFrom(h.loaded).Draw(t, "filter"), rapid.Uint64Range(0, 2).Draw(t, "step"))
			},
		})

		// A node that never answered would pass so far.
		if !slices.ContainsFunc(h.loaded, h.node.Following) {
			h.rebuild(t)
		}
		h.probe(t)
		h.publish(len(h.wal) - h.sent)
		h.catchUp(t)
		h.check(t)
		if r := h.node.Lookup(h.now, nil, nil); !r.Within(0) {
			t.Fatalf("a node that has caught up reads %+v", r)
		}
	})
}

func TestOnlyTheLatestWitnessesAreKept(t *testing.T) {
	r, tokens := &Replica{header: wire.Header{Coverage: oneColumn, Position: 1}, witnesses: new(witnesses)}, proof.NewLedger(sender)
	const last = 2*keptWitnesses + 10
	for lsn := uint64(2); lsn <= last; lsn++ {
		r.apply(lsn, wire.Message{Probes: []wire.Probe{{Sources: oneColumn.Sources(), LSN: lsn}}}, tokens)
	}
	oldest, newest := wire.Probe{Sources: oneColumn.Sources(), LSN: last - keptWitnesses + 1}, wire.Probe{Sources: oneColumn.Sources(), LSN: last}
	if len(*r.witnesses) != keptWitnesses || (*r.witnesses)[0] != oldest.Mark() || (*r.witnesses)[keptWitnesses-1] != newest.Mark() {
		t.Errorf("the %d witnesses are not the latest %d", len(*r.witnesses), keptWitnesses)
	}
}

var oneColumn = &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{1}}}}
