package process

import (
	"context"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	refitEvery = time.Second
	// smallFilterBytes is the least that a filter is reckoned to take, so that the
	// size advised before a small one is announced still holds afterwards.
	smallFilterBytes = 1 << 20
)

// boundCache keeps the remembered names, if there are any, within the memory that the
// filters leave. Filters grow and limits change, so it goes on looking while the process runs.
func (p *Process) boundCache() {
	if p.Checks == nil || p.Checks.Cache == nil {
		return
	}
	// A node loads a new filter beside the old one, and a worker also builds it.
	copies := uint64(2)
	if p.streams() {
		copies++
	}
	cache, size, filter := p.Checks.Cache, p.RememberTaken, uint64(smallFilterBytes)
	fit := func() {
		limit := memlimit.Bytes()
		if limit == 0 {
			return
		}
		if worker, _ := p.Roster.Active(); worker.Snapshot != nil {
			filter = max(worker.Snapshot.Header.Geometry.Bytes()+worker.Snapshot.Directory.Bytes, smallFilterBytes)
		}
		earlier := size
		size = cache.Fit(memlimit.ForCache(limit, copies*filter))
		if size != earlier && size < p.RememberTaken {
			p.Log.Warn(cache.Shortfall().String(), "memory", humanize.IBytes(limit))
		}
	}
	fit()
	p.parts = append(p.parts, func(ctx context.Context) error {
		for wait.Sleep(ctx, refitEvery) {
			fit()
		}
		return nil
	})
}
