package simulation

import (
	"reflect"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/rounds"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const markPatience = 30 * time.Millisecond

// syncing is what is in flight for every Sync.
type syncing struct {
	upTo     time.Duration // no filter may lack a commit from before this, since a Sync that was called then has returned
	early    int
	requests [3][]wire.Token // on their way to each node, and to the reader of Redis
	acks     []wire.Token

	readerMarks rounds.Marks
	readerOf    *proof.Ledger // whose marks those are
}

// call is one Sync.
type call struct {
	rounds.Round
	number uint64
	at     time.Duration
}

// stepSync has one part of the protocol take its next step.
func (w *world) stepSync(n *node) {
	s, at := &w.sync, 0
	if n == &w.nodes[1] {
		at = 1
	}
	switch w.IntN(4) {
	case 0:
		w.answerSync(&s.requests[at], &n.marks, n.tokens, n.core.Lookup(w.clock(n), nil, nil), w.clock(n))
	case 1:
		if s.readerOf != w.reader.tokens { // it has restarted
			s.readerMarks, s.readerOf = rounds.Marks{Patience: markPatience}, w.reader.tokens
		}
		w.answerSync(&s.requests[2], &s.readerMarks, w.reader.tokens, proof.Reading{}, w.trueClock())
	default:
		w.callSync(n)
	}
}

func (w *world) answerSync(inbox *[]wire.Token, marks *rounds.Marks, tokens *proof.Ledger, reading proof.Reading, now proof.Instant) {
	sender := func() uint64 { return tokens.Issue(w.Uint64(), now).Sender }
	for _, request := range marks.Due(tokens, reading, now) {
		w.sync.acks = append(w.sync.acks, wire.Token{Sender: sender(), Nonce: request.Nonce})
	}
	for _, request := range *inbox {
		marks.Hear(request, now)
		w.nats.tokens = append(w.nats.tokens, tokens.Issue(w.Uint64(), now))
	}
	*inbox = nil
}

func (w *world) callSync(n *node) {
	s := &w.sync
	if n.call == nil {
		if w.IntN(8) > 0 {
			return
		}
		n.call = &call{rounds.Round{Began: w.clock(n)}, w.Uint64(), w.now}
		for i := range s.requests {
			s.requests[i] = append(s.requests[i], wire.Token{Sender: n.sender, Nonce: n.call.number})
		}
		return
	}
	s.acks = slices.DeleteFunc(s.acks, func(ack wire.Token) bool {
		if ack.Nonce == n.call.number {
			n.call.Acknowledge(ack.Sender)
		}
		return ack.Nonce == n.call.number
	})
	switch {
	case w.clock(n).Mono-n.call.Began.Mono > bound:
	case n.call.Done(n.core.Provers(n.call.Began)):
		s.early++
	default:
		return
	}
	s.upTo, n.call = max(s.upTo, n.call.at), nil
}

// scrambleSyncs loses, repeats and reorders requests and acknowledgements.
func (w *world) scrambleSyncs() {
	for _, list := range []*[]wire.Token{&w.sync.requests[0], &w.sync.requests[1], &w.sync.requests[2], &w.sync.acks} {
		*list = append(*list, *list...)
		w.Shuffle(len(*list), reflect.Swapper(*list))
		*list = (*list)[:w.IntN(len(*list)+1)]
	}
}
