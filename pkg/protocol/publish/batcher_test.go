package publish

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestChainContinuesOnlyIfTheSlotReplaysAllAfterTheTail(t *testing.T) {
	origin, next := wire.ID{1}, wire.ID{9}
	tail := &wire.Message{ID: wire.ID{2}, Chain: wire.ID{3}, Server: origin, Position: 100}
	for _, c := range []struct {
		name      string
		origin    wire.ID
		confirmed uint64
		tail      *wire.Message
		want      bool
	}{
		{"slot at the tail", origin, 100, tail, true},
		{"slot behind the tail", origin, 60, tail, true},
		{"stream lost an acknowledged message", origin, 101, tail, false},
		{"another origin", wire.ID{4}, 100, tail, false},
		{"no readable tail", origin, 100, nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, continued := Resume(c.origin, c.confirmed, 41, c.tail)
			m, lastSeq := b.Take(next)
			prev, chain := wire.ID{}, next
			if c.want {
				prev, chain = tail.ID, tail.Chain
			}
			if continued != c.want || m.Prev != prev || m.Chain != chain {
				t.Errorf("continued %t, after %s in chain %s", continued, m.Prev, m.Chain)
			}
			if lastSeq != 41 || m.Server != c.origin || m.Position != c.confirmed {
				t.Errorf("expects sequence %d, with origin %s at %d", lastSeq, m.Server, m.Position)
			}
			if joins := b.Joins(wire.Link{Seq: 41, ID: tail.ID}, tail); joins != c.want {
				t.Errorf("a snapshot at the old tail joins: %t", joins)
			}
		})
	}
}

func TestOnlyAnAcknowledgedBoundaryIsConfirmed(t *testing.T) {
	b, _ := Resume(wire.ID{1}, 100, 0, nil)
	for i, step := range []struct {
		name   string
		events func()
		want   uint64
	}{
		{"mid-transaction chunk", func() { b.Enter(); b.Key([]byte("alice")) }, 100},
		{"keepalive inside a transaction", func() { b.Keepalive(150) }, 100},
		{"commit", func() { b.Commit(200) }, 200},
		{"keepalive between transactions", func() { b.Keepalive(300) }, 300},
		{"older keepalive and commit", func() { b.Keepalive(250); b.Commit(260) }, 300},
		{"commit, then part of the next", func() { b.Enter(); b.Commit(400); b.Enter(); b.Keepalive(450) }, 400},
		{"keepalive after a streamed block", func() { b.Leave(); b.Keepalive(500) }, 500},
	} {
		before, last := b.Confirmed(), b.Last()
		step.events()
		m, lastSeq := b.Take(wire.ID{byte(i + 1)})
		if b.Confirmed() != before {
			t.Errorf("%s: confirmed %d before the acknowledgement", step.name, b.Confirmed())
		}
		if m.Prev != last.ID || lastSeq != uint64(i) {
			t.Errorf("%s: follows %s at %d, want %+v", step.name, m.Prev, lastSeq, last)
		}
		b.Acked(m, lastSeq+1)
		if m.Position != step.want || b.Confirmed() != step.want {
			t.Errorf("%s: recorded %d and confirmed %d, want %d", step.name, m.Position, b.Confirmed(), step.want)
		}
	}
}

func TestCommitDuringAPublishWaitsForTheNextMessage(t *testing.T) {
	b, _ := Resume(wire.ID{1}, 100, 0, nil)
	b.Key([]byte("alice"))
	first, _ := b.Take(wire.ID{2})
	b.Key([]byte("bob"))
	b.Commit(200)
	b.Acked(first, 1)
	if b.Confirmed() != 100 {
		t.Errorf("confirmed %d while bob is unpublished", b.Confirmed())
	}
	second, _ := b.Take(wire.ID{3})
	if string(first.Keys) != "\x05alice" || string(second.Keys) != "\x03bob" || second.Position != 200 {
		t.Errorf("keys %q, then %q at %d", first.Keys, second.Keys, second.Position)
	}
}

func TestLostOrReusedSequenceDoesNotJoin(t *testing.T) {
	b, _ := Resume(wire.ID{1}, 0, 0, nil)
	m, _ := b.Take(wire.ID{2})
	b.Acked(m, 1)
	other := wire.Message{ID: wire.ID{3}, Chain: m.Chain}
	got := []bool{b.Joins(b.Last(), &m), b.Joins(b.Last(), nil), b.Joins(b.Last(), &other)}
	if !slices.Equal(got, []bool{true, false, false}) {
		t.Errorf("the same, no and another message join: %v", got)
	}
}

func TestOnlyNamesAndProbesAreUrgent(t *testing.T) {
	for name, c := range map[string]struct {
		event          func(*Batcher)
		urgent, behind bool
	}{
		"nothing new": {func(b *Batcher) { b.Keepalive(100) }, false, false},
		"keepalive":   {func(b *Batcher) { b.Keepalive(101) }, false, true},
		"delete":      {(*Batcher).Delete, false, true},
		"empty key":   {func(b *Batcher) { b.Key([]byte(" ")) }, true, true},
		"probe":       {func(b *Batcher) { b.Probe(wire.Probe{}) }, true, true},
	} {
		b, _ := Resume(wire.ID{1}, 100, 0, nil)
		if c.event(b); b.Urgent() != c.urgent || b.Behind() != c.behind {
			t.Errorf("%s: urgent %t, behind %t", name, b.Urgent(), b.Behind())
		}
	}
}

func TestFullBatchFitsInANATSPayload(t *testing.T) {
	const payloadLimit = 1 << 20
	token := wire.Token{Sender: math.MaxUint64, Nonce: math.MaxUint64}
	for name, add := range map[string]func(*Batcher){
		"long names":   func(b *Batcher) { b.Key(bytes.Repeat([]byte("x"), columnkey.MaxBytes)) },
		"empty names":  func(b *Batcher) { b.Key(nil) },
		"empty probes": func(b *Batcher) { b.Probe(wire.Probe{}) },
		"large probes": func(b *Batcher) { b.Probe(wire.Probe{Tokens: slices.Repeat([]wire.Token{token}, 1024)}) },
	} {
		b, _ := Resume(wire.ID{1}, 0, 0, nil)
		for i := 0; i < payloadLimit && !b.Full(); i++ {
			add(b)
		}
		m, _ := b.Take(wire.ID{2})
		data := wire.Encode(m)
		if _, err := wire.Decode[wire.Message](data); err != nil || len(data) > payloadLimit/2 {
			t.Errorf("%s: a message of %d bytes, %v", name, len(data), err)
		}
		if b.Full() || b.Urgent() {
			t.Errorf("%s: Take left something behind", name)
		}
	}
}
