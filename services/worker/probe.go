package worker

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// These cap the load on Postgres, however many nodes there are. A Sync lifts them, and is held to one probe at a time.
	probesPerBound = 10
	longestGap     = time.Second
	// longestSilence keeps a probe within publish.LongestHold, so that a restart finds a witness under any bound.
	longestSilence = 45 * time.Second
	// rollCallTime is how long a probe waits for the tokens of other nodes, unless the bound is tight.
	rollCallTime   = 20 * time.Millisecond
	urgentRollTime = 2 * time.Millisecond
	maxProbeBytes  = 64 << 10 // ample for bus.MaxNodes tokens
)

// tokenBox holds the tokens that are waiting for a probe. It outlives sessions, so that
// a change to one table does not cost the others a round of tokens.
type tokenBox struct {
	arrived wait.Bell
	hurried wait.Bell   // by an urgent one
	urgent  atomic.Bool // one is waiting
	mu      sync.Mutex
	waiting map[uint64]wire.Token
}

func newTokenBox() *tokenBox {
	return &tokenBox{arrived: wait.NewBell(), hurried: wait.NewBell(), waiting: map[uint64]wire.Token{}}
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

// putUrgent is put, for a token that a Sync is waiting for. It does not wait its turn.
func (b *tokenBox) putUrgent(t wire.Token) {
	b.put(t)
	b.urgent.Store(true)
	b.hurried.Ring()
}

func (b *tokenBox) take() []wire.Token {
	b.urgent.Store(false)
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

func (b *tokenBox) count() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting)
}

// probe writes the tokens that nodes send into the WAL. Its first probe is unasked, as is any after a long silence.
func (s *session) probe(ctx context.Context) error {
	var last time.Time
	for tokens := []wire.Token{s.head.greeting}; ctx.Err() == nil; {
		tokens = append(tokens, s.tokens.take()...)
		if err := s.writeProbe(ctx, tokens); err != nil {
			s.tokens.putBack(tokens)
			return err
		}
		last, tokens = time.Now(), nil
		for gap := min(s.Bound/probesPerBound, longestGap); time.Since(last) < gap && !s.tokens.urgent.Load() && ctx.Err() == nil; {
			s.tokens.hurried.Wait(ctx, gap-time.Since(last))
		}
		for s.tokens.count() == 0 && time.Since(last) < longestSilence && ctx.Err() == nil {
			s.tokens.arrived.Wait(ctx, longestSilence-time.Since(last))
		}
		if s.tokens.count() == 0 {
			tokens = []wire.Token{{Nonce: rand.Uint64()}}
		}
		s.callRoll(ctx)
	}
	return nil
}

// callRoll gives the other nodes a moment to send their tokens too, so that one probe serves the fleet.
func (s *session) callRoll(ctx context.Context) {
	nodes := len(slices.DeleteFunc(s.Roster.Nodes(), func(n wire.NodeReport) bool { return !n.HasFilter() }))
	if s.tokens.count() >= nodes {
		return
	}
	patience := urgentRollTime // a Sync has called the roll already
	if !s.tokens.urgent.Load() {
		s.Bus.RollCalls().Send(wire.Token{})
		patience = rollCallTime
	}
	ctx, cancel := context.WithTimeout(ctx, min(patience, s.Bound/50))
	defer cancel()
	for s.tokens.count() < nodes && ctx.Err() == nil {
		s.tokens.arrived.Wait(ctx, rollCallTime)
	}
}

func (s *session) writeProbe(ctx context.Context, tokens []wire.Token) error {
	// After the tokens: the ids vouch for all that came before they were sent.
	identity, err := s.identify(ctx, 0)
	if err != nil || identity.Problem != nil {
		return err
	}
	p := wire.Probe{Sources: s.identity.Coverage().Sources(), Tokens: tokens}
	if s.Track {
		p.Caches = identity.Caches
	}
	if err := slot.Probe(ctx, s.DB, p); err != nil {
		return err
	}
	s.status.update(func(r *wire.WorkerReport) { r.Probes++ })
	return nil
}
