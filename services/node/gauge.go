package node

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/vacancy/vacancy/internal/postgres/rest"
	"github.com/vacancy/vacancy/internal/protocol/cadence"
	"github.com/vacancy/vacancy/internal/report/lag"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/wire"
)

// gauge times a filter's proofs: it reports their lag, and sends the tokens that renew them.
type gauge struct {
	rest  *rest.Switch
	epoch time.Time
	early pace.Bell // asks for a token at once

	mu     sync.Mutex
	lag    lag.Gauge
	tokens cadence.Tokens
	latest proof.Reading
}

// gauged is a Filter that has one.
type gauged interface{ lagGauge() *gauge }

func (m *Memory) lagGauge() *gauge { return m.gauge }
func (s *Shared) lagGauge() *gauge { return s.gauge }

func (c Config) newGauge(epoch time.Time) *gauge {
	return &gauge{rest: c.Watch.Rest, epoch: epoch, early: pace.NewBell(), lag: lag.Gauge{Bound: c.Bound}, tokens: cadence.Tokens{Bound: c.Bound}}
}

func (g *gauge) observe(now proof.Instant, r proof.Reading) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.tokens.Observe(now.Mono, r)
	if g.latest = r; g.rest.Resting() {
		r = g.tokens.Resting(now.Mono, r)
	}
	g.lag.Observe(now.Mono, r)
}

// describe fills in a report. One that goes to the fleet ends a period.
func (g *gauge) describe(report *wire.NodeReport, toFleet bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Since(g.epoch)
	report.Resting = g.rest.Resting()
	if report.Resting && report.Reason == wire.Lagging && g.tokens.Resting(now, g.latest).Within(g.tokens.Bound) {
		report.Fresh, report.Reason, report.Detail = true, "", ""
	}
	g.lag.Describe(now, report)
	if report.LagMS != nil {
		report.CurrentLagMS = new(max(*report.LagMS, g.tokens.Lag(now).Milliseconds()))
	}
	if report.Resting {
		report.WorstMS = nil
	}
	if toFleet {
		g.lag.Reset()
	}
}

// answerRollCalls sends a token early whenever it can share another node's probe, until ctx ends.
func (g *gauge) answerRollCalls(ctx context.Context, b *bus.Bus) error {
	return b.OnRollCall(ctx, func() {
		if _, joins := g.due(); joins {
			g.early.Ring()
		}
	})
}

// sendTokens asks for proofs until ctx ends. issue must record its token as sent at the time that it is given.
func (g *gauge) sendTokens(ctx context.Context, b *bus.Bus, issue func(nonce uint64, now proof.Instant) wire.Token) {
	for ctx.Err() == nil {
		now := proof.At(time.Now(), g.epoch)
		g.mu.Lock()
		g.tokens.Sent(now.Mono)
		g.mu.Unlock()
		b.SendToken(issue(rand.Uint64(), now))
		g.awaitTurn(ctx)
	}
}

// awaitTurn returns when a token is due or asked for. When one is due moves as proofs arrive and the node wakes.
func (g *gauge) awaitTurn(ctx context.Context) {
	const reconsiderEvery = 100 * time.Millisecond
	for wait, _ := g.due(); wait > 0; wait, _ = g.due() {
		select {
		case <-ctx.Done():
			return
		case <-g.early:
			return
		case <-time.After(min(wait, reconsiderEvery)):
		}
	}
}

func (g *gauge) due() (wait time.Duration, joins bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, resting := time.Since(g.epoch), g.rest.Period(0)
	return g.tokens.Due(now, resting), g.tokens.Joins(now, resting)
}
