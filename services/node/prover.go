package node

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/fleet/lag"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/protocol/cadence"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/rounds"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// prover sends the tokens that renew a filter's proof, and times them.
type prover struct {
	bus   *bus.Bus
	rest  *idle.Switch
	epoch time.Time
	early wait.Bell // asks for a token at once

	sender   uint64
	ledger   *proof.Ledger
	ledgerMu sync.Locker // held by whoever reads the ledger

	mu     sync.Mutex
	lag    lag.Gauge
	tokens cadence.Tokens
	latest proof.Reading
	marks  rounds.Marks
	// marked rings when a mark may have become due.
	marked wait.Bell
}

func (m *Memory) proofs() *prover { return m.prover }
func (s *Shared) proofs() *prover { return s.prover }

func (c Config) newProver(ledgerMu sync.Locker) *prover {
	sender := rand.Uint64()
	return &prover{
		bus: c.Bus, rest: c.Rest, epoch: time.Now(), early: wait.NewBell(),
		sender: sender, ledger: proof.NewLedger(sender), ledgerMu: ledgerMu,
		lag: lag.Gauge{Bound: c.Bound}, tokens: cadence.Tokens{Bound: c.Bound},
		marks: rounds.Marks{Patience: min(c.Bound/4, markPatience)}, marked: wait.NewBell(),
	}
}

func (p *prover) now() proof.Instant { return proof.At(time.Now(), p.epoch) }

func (p *prover) observe(now proof.Instant, r proof.Reading) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tokens.Observe(now.Mono, r)
	p.latest = r
	if p.rest.Resting() {
		r = p.tokens.Resting(now.Mono, r)
	}
	p.lag.Observe(now.Mono, r)
}

// describe fills in a report. One that goes to the fleet ends a period.
func (p *prover) describe(report *wire.NodeReport, toFleet bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Since(p.epoch)
	report.Resting = p.rest.Resting()
	if report.Resting && report.Reason == wire.Lagging && p.tokens.Resting(now, p.latest).Within(p.tokens.Bound) {
		report.Fresh, report.Reason, report.Detail = true, "", cure.Fault{}
	}
	p.lag.Describe(now, report)
	if last, known := p.tokens.LastLag(); known {
		report.LagMS, report.CurrentLagMS = new(proof.Milliseconds(last)), new(proof.Milliseconds(p.tokens.Lag(now)))
	}
	if report.Resting {
		report.WorstMS = nil
	}
	if toFleet {
		p.lag.Reset()
	}
}

// start sends tokens until ctx ends, from a goroutine that it adds to parts. It sends one
// early whenever that can share another node's probe. It also answers requests for a Sync, by the readings that read gives.
func (p *prover) start(ctx context.Context, parts *sync.WaitGroup, read func() proof.Reading) error {
	err := p.bus.RollCalls().Listen(ctx, func(wire.Token) {
		if _, joins := p.due(); joins {
			p.early.Ring()
		}
	})
	if err := cmp.Or(err, p.bus.Syncs().Listen(ctx, p.hear)); err != nil {
		return err
	}
	parts.Go(func() { p.acknowledge(ctx, read) })
	parts.Go(func() {
		for ctx.Err() == nil {
			p.bus.Tokens().Send(p.issue())
			p.awaitTurn(ctx)
		}
	})
	return nil
}

// issue returns a token that is about to be sent.
func (p *prover) issue() wire.Token {
	now := p.now()
	p.mu.Lock()
	p.tokens.Sent(now.Mono)
	p.mu.Unlock()
	p.ledgerMu.Lock()
	defer p.ledgerMu.Unlock()
	return p.ledger.Issue(rand.Uint64(), now)
}

// awaitTurn returns when a token is due or asked for. When one is due moves as proofs arrive and the node wakes.
func (p *prover) awaitTurn(ctx context.Context) {
	const reconsiderEvery = 100 * time.Millisecond
	for wait, _ := p.due(); wait > 0; wait, _ = p.due() {
		select {
		case <-ctx.Done():
			return
		case <-p.early:
			return
		case <-time.After(min(wait, reconsiderEvery)):
		}
	}
}

func (p *prover) due() (wait time.Duration, joins bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, resting := time.Since(p.epoch), p.rest.Period(0)
	return p.tokens.Due(now, resting), p.tokens.Joins(now, resting)
}
