package node

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// markPatience is how long a node waits for a proof later than a mark, unless the bound is tight.
	markPatience = 100 * time.Millisecond
	// markPoll is how often it looks meanwhile, since a filter in Redis tells it nothing unasked.
	markPoll = 2 * time.Millisecond
)

// hear sets the mark for a request, and asks for a proof that is later.
func (p *prover) hear(request wire.Token) {
	p.mu.Lock()
	p.marks.Hear(request, p.now())
	p.mu.Unlock()
	p.bus.UrgentTokens().Send(p.issue())
	p.marked.Ring()
}

// acknowledge answers each request once its mark is in force, until ctx ends.
func (p *prover) acknowledge(ctx context.Context, read func() proof.Reading) {
	for pause := time.Hour; p.marked.Wait(ctx, pause); {
		now := p.now() // first, or a slow reading would seem newer than it is
		reading := read()
		p.mu.Lock()
		due := p.marks.Due(p.ledger, reading, now)
		pause = time.Hour
		if p.marks.Waiting() {
			pause = markPoll
		}
		p.mu.Unlock()
		for _, request := range due {
			p.bus.Synced(request.Sender).Send(wire.Token{Sender: p.sender, Nonce: request.Nonce})
		}
	}
}
