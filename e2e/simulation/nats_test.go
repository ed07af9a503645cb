package simulation

import (
	"errors"
	"slices"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// broker is NATS, which may lose, repeat or forget anything.
type broker struct {
	stream    []*wire.Message // by sequence, less one; nil where one is gone
	tokens    []wire.Token
	objects   map[string][]byte
	announced *wire.Announcement
}

func (b *broker) lastSeq() uint64 { return uint64(len(b.stream)) }

func (b *broker) message(seq uint64) *wire.Message {
	if seq == 0 || seq > b.lastSeq() {
		return nil
	}
	return b.stream[seq-1]
}

// after returns the message that a follower at last gets next, if there is one. It
// steps over holes in silence.
func (b *broker) after(last wire.Link) (uint64, *wire.Message, error) {
	seq := last.Seq + 1
	for seq < b.lastSeq() && b.message(seq) == nil {
		seq++
	}
	if b.lastSeq() < last.Seq {
		return 0, nil, errors.New("the stream has shrunk")
	}
	return seq, b.message(seq), nil
}

// loseTail forgets acknowledged messages, whose sequences will be used again.
func (w *world) loseTail() { w.nats.stream = w.nats.stream[:max(0, len(w.nats.stream)-1-w.IntN(6))] }

func (w *world) loseMiddle() {
	if at := len(w.nats.stream) - 1 - w.IntN(6); at >= 0 {
		w.nats.stream[at] = nil
	}
}

func (w *world) purge() { clear(w.nats.stream) }

func (w *world) scrambleTokens() {
	tokens := slices.Concat(w.nats.tokens, w.nats.tokens)
	w.Shuffle(len(tokens), func(i, j int) { tokens[i], tokens[j] = tokens[j], tokens[i] })
	w.nats.tokens = tokens[:w.IntN(len(tokens)+1)]
}
