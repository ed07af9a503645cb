package process

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/wait"
)

// spareDatabase adds the parts that keep down what the process costs Postgres. filter may be nil.
func (p *Process) spareDatabase(filter check.Filter) {
	p.parts = append(p.parts, p.hearWorker)
	if rest := p.Rest; rest != nil {
		p.parts = append(p.parts, func(ctx context.Context) error {
			return rest.Run(ctx, func(ctx context.Context) error { return p.wake(ctx, filter) })
		})
	}
}

// hearWorker lets another process's readings of the catalogs serve this one, until ctx ends.
func (p *Process) hearWorker(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-p.Roster.WorkerReported():
		}
		// Only another process's reading counts. This process's worker reports the digest that this process last
		// read, so hearing that would stop the catalogs from ever being read again.
		if active, _ := p.Roster.Active(); active.ID != p.ID {
			p.Watch.Hear(active.Catalogs)
		}
	}
}

// wake reads the source id again, since the last reading may be half a minute old. It then gives the
// node's next token time to come back, so that waking does not show as a fallback.
func (p *Process) wake(ctx context.Context, filter check.Filter) error {
	if err := p.Watch.Look(ctx); err != nil || filter == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, min(p.MaxStaleness, time.Second))
	defer cancel()
	for ok := true; ok && !filter.Lookup(ctx, nil, nil).Within(p.MaxStaleness); {
		ok = wait.Sleep(ctx, 5*time.Millisecond)
	}
	return nil
}
