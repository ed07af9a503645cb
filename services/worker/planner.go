package worker

import (
	"context"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// gatherFor lets requests made together share a scan.
const gatherFor = 100 * time.Millisecond

// planner shares a publish.Planner between reviews and requests. It outlives snapshotters, and so do requests and backoff.
type planner struct {
	epoch time.Time

	mu      sync.Mutex
	plan    publish.Planner
	askedAt time.Time
}

func (p *planner) newChain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.NewChain(time.Since(p.epoch))
}

func (p *planner) ask(r wire.RebuildRequest, facts publish.Facts) (generation uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.askedAt = time.Now()
	return p.plan.Ask(r, facts)
}

// gather waits for any request that may follow the last.
func (p *planner) gather(ctx context.Context) {
	p.mu.Lock()
	pause := gatherFor - time.Since(p.askedAt)
	p.mu.Unlock()
	wait.Sleep(ctx, pause)
}

func (p *planner) next(facts publish.Facts) publish.Step {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.plan.Next(facts, time.Since(p.epoch))
}

func (p *planner) ended(o publish.Order, succeeded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.plan.Ended(o, succeeded, time.Since(p.epoch))
}
