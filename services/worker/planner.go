package worker

import (
	"context"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

// gatherFor lets requests made together share a scan.
const gatherFor = 100 * time.Millisecond

// planner shares a chain.Planner between reviews and requests. It outlives keepers, and so do requests and backoff.
type planner struct {
	epoch time.Time

	mu      sync.Mutex
	plan    chain.Planner
	askedAt time.Time
}

func (p *planner) newChain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.NewChain(time.Since(p.epoch))
}

func (p *planner) ask(r wire.RebuildRequest, facts chain.Facts) (generation uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.askedAt = time.Now()
	return p.plan.Ask(r, facts)
}

// gather waits for any request that may follow the last.
func (p *planner) gather(ctx context.Context) {
	p.mu.Lock()
	wait := gatherFor - time.Since(p.askedAt)
	p.mu.Unlock()
	pace.Sleep(ctx, wait)
}

func (p *planner) next(facts chain.Facts) chain.Step {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.plan.Next(facts, time.Since(p.epoch))
}

func (p *planner) ended(o chain.Order, succeeded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.Ended(o, succeeded, time.Since(p.epoch))
}
