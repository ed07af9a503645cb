package node

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/rounds"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// longestTurn is how long a round may keep the next from beginning.
const longestTurn = 80 * time.Millisecond

// Syncer lets a caller wait until every node knows of its commits.
type Syncer struct {
	Config
	// Reader is the node that reads the chain in this process. It is nil if there is none, and then every call takes the bound.
	Reader *Memory
	// UsesLookupURL is set if this process may ask a standby. So may the others, and such a node need appear in no probe.
	UsesLookupURL bool

	mu        sync.Mutex
	next      *round            // of the calls that have to wait for one to begin, or nil
	under     map[uint64]*round // those that have begun, by number
	restUntil time.Duration     // on the monotonic clock
}

type round struct {
	rounds.Round
	calls int
	done  chan struct{}
}

// Sync returns once no check that begins later, on any node, can miss a commit that returned before the call.
func (s *Syncer) Sync(ctx context.Context) error {
	// A little more, since another machine's clock may run slower.
	bound := time.NewTimer(s.Bound + s.Bound/100)
	defer bound.Stop()
	if err := s.checkFleet(); err != nil {
		return err
	}
	select {
	case <-s.join():
	case <-bound.C:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// checkFleet fails if it hears of a node for which waiting could be in vain.
func (s *Syncer) checkFleet() error {
	for _, n := range s.Roster.Nodes() {
		switch {
		case !n.AnswersChecks():
		case n.BoundMS != s.Bound.Milliseconds():
			return cure.With(fmt.Errorf("node %s has another bound than this one", n.ID), "give every process the same --max-staleness")
		case (n.Lookups != nil) != s.UsesLookupURL:
			return cure.With(fmt.Errorf("only one of node %s and this one has a --lookup-url", n.ID), "give it to every API node, or to none")
		}
	}
	return nil
}

// join returns what the next round to begin will close. It is nil if no round could end early.
func (s *Syncer) join() chan struct{} {
	if s.Reader == nil || s.UsesLookupURL {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = &round{done: make(chan struct{})}
		s.Reader.probed.Ring()
	}
	s.next.calls++
	return s.next.done
}

// Run begins and ends rounds until ctx ends.
func (s *Syncer) Run(ctx context.Context) error {
	if s.Reader == nil {
		return nil
	}
	s.under = map[uint64]*round{}
	err := s.Bus.Synced(s.Reader.prover.sender).Listen(ctx, func(acknowledgement wire.Token) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if r := s.under[acknowledgement.Nonce]; r != nil {
			r.Acknowledge(acknowledgement.Sender)
			s.Reader.probed.Ring()
		}
	})
	for pause := time.Hour; err == nil && s.Reader.probed.Wait(ctx, pause); {
		pause = s.review()
	}
	return err
}

// review ends the rounds that are done, and begins the next if its turn has come. It returns how long the next review can wait.
func (s *Syncer) review() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, pause := s.Reader.now(), time.Duration(0)
	for number, r := range s.under {
		switch age := now.Mono - r.Began.Mono; {
		case age > s.Bound: // its callers have their own timers
			delete(s.under, number)
		case r.Done(s.Reader.provers(r.Began)):
			close(r.done)
			delete(s.under, number)
			// A round costs every process some work, so the next waits longer the more calls shared this one, and
			// more then share that. After a round of one call, this time has already come.
			s.restUntil = r.Began.Mono + min(time.Duration(2*r.calls-1)*age, longestTurn)
		default:
			pause = max(pause, longestTurn-age)
		}
	}
	pause = max(pause, s.restUntil-now.Mono)
	if s.next != nil && pause > 0 {
		return pause
	}
	if s.next != nil {
		request := wire.Token{Sender: s.Reader.prover.sender, Nonce: rand.Uint64()}
		s.next.Began = now
		s.under[request.Nonce], s.next = s.next, nil
		s.Bus.Syncs().Send(request)
	}
	return time.Hour
}

func (m *Memory) provers(at proof.Instant) ([]uint64, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.core.Provers(at)
}
