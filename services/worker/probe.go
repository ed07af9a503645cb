package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// probesPerBound caps the load on Postgres, however many nodes there are.
	probesPerBound = 10
	maxProbeBytes  = 64 << 10 // ample for bus.MaxNodes tokens
)

// tokenBox holds the tokens that are waiting for a probe. It outlives sessions, so that
// a change to one table does not cost the others a round of tokens.
type tokenBox struct {
	arrived pace.Bell
	mu      sync.Mutex
	waiting map[uint64]wire.Token
}

func newTokenBox() *tokenBox {
	return &tokenBox{arrived: pace.NewBell(), waiting: map[uint64]wire.Token{}}
}

// put keeps a node's latest token, which proves all that its earlier ones would.
func (b *tokenBox) put(t wire.Token) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.waiting[t.Sender]; known || len(b.waiting) < bus.MaxNodes {
		b.waiting[t.Sender] = t
	}
	b.arrived.Ring()
}

func (b *tokenBox) take() []wire.Token {
	b.mu.Lock()
	defer b.mu.Unlock()
	tokens := slices.Collect(maps.Values(b.waiting))
	clear(b.waiting)
	return tokens
}

// putBack returns tokens that no probe has carried, unless their nodes have sent later ones.
func (b *tokenBox) putBack(tokens []wire.Token) {
	for _, t := range append(tokens, b.take()...) {
		b.put(t)
	}
}

// probe writes the tokens that nodes send into the WAL.
func (s *session) probe(ctx context.Context) error {
	var next time.Time
	for s.tokens.arrived.Wait(ctx, time.Minute) && pace.Sleep(ctx, time.Until(next)) {
		tokens := s.tokens.take()
		if len(tokens) == 0 {
			continue
		}
		next = time.Now().Add(s.Bound / probesPerBound)
		if err := s.writeProbe(ctx, tokens); err != nil {
			s.tokens.putBack(tokens)
			return err
		}
	}
	return nil
}

func (s *session) writeProbe(ctx context.Context, tokens []wire.Token) error {
	// After the tokens: the id vouches for all that came before they were sent.
	id, err := s.identify(ctx)
	if err != nil || id == (wire.ID{}) {
		return err
	}
	p := wire.Probe{Source: id, Tokens: tokens}
	if s.source.Tagged() {
		p.Source, p.Sources = wire.ID{}, s.identity.Coverage().Sources()
	}
	if s.Track {
		if p.Cache, p.Caches, err = s.DB.CacheIDs(ctx, s.Watch.Source()); err != nil {
			return err
		}
	}
	if err := s.DB.Probe(ctx, p); err != nil {
		return err
	}
	s.status.update(func(r *wire.WorkerReport) { r.Probes++ })
	return nil
}
