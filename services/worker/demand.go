package worker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// gatherFor lets requests made together share a scan.
	gatherFor = 100 * time.Millisecond
	// minRest parts a scan that no one asked for from the one before.
	minRest = time.Second
	// forgiveAfter ends a run of backoff that some stuck node keeps from settling.
	forgiveAfter = 10 * time.Minute
)

// demand decides when to scan. It outlives keepers, and with it requests and
// backoff.
type demand struct {
	mu        sync.Mutex
	known     uint64 // the highest generation seen or begun
	wanted    uint64 // the generation promised to requests, or 0
	asked     wire.RebuildRequest
	askedAt   time.Time
	failures  int // of scans for that request
	unsettled int
	endedAt   time.Time
}

// order is one scan to make.
type order struct {
	generation uint64
	cause      string
	chosen     wire.RebuildRequest
}

// ask records a request, and returns the generation that will meet it.
func (d *demand) ask(r wire.RebuildRequest, known uint64) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known = max(d.known, known)
	d.wanted, d.asked, d.askedAt = d.known+1, overlay(d.asked, r), time.Now()
	d.unsettled, d.failures = 0, 0
	return d.wanted
}

func overlay(base, over wire.RebuildRequest) wire.RebuildRequest {
	return wire.RebuildRequest{Capacity: cmp.Or(over.Capacity, base.Capacity), Rate: cmp.Or(over.Rate, base.Rate)}
}

func (d *demand) gather(ctx context.Context) {
	d.mu.Lock()
	wait := gatherFor - time.Since(d.askedAt)
	d.mu.Unlock()
	pace.Sleep(ctx, wait)
}

// next returns the scan that is due now, which the caller must make and then call
// ended. If there is none, its cause is empty, and backoff is how much longer a
// needed scan is held back.
func (d *demand) next(facts chain.Facts) (o order, backoff time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	rested := time.Since(d.endedAt)
	if d.wanted == 0 && facts.Settled() || rested > forgiveAfter {
		d.unsettled = 0
	}
	cause, rest := facts.RebuildCause(), max(minRest, chain.Backoff(d.unsettled))
	if d.wanted != 0 {
		cause, rest = "requested", chain.Backoff(d.unsettled)
	}
	if cause == "" || facts.Source == (wire.ID{}) || facts.Wanted != nil && len(facts.Wanted.Columns) == 0 {
		return order{}, 0
	}
	if rested < rest {
		return order{}, rest - rested
	}
	d.known = max(d.known, facts.Generation()) + 1
	d.unsettled++
	return order{generation: d.known, cause: cause, chosen: overlay(facts.Chosen(), d.asked)}, 0
}

// carry returns the generation for a filter that is carried over a restart. It refuses
// while a request is waiting, since that has been promised a scan.
func (d *demand) carry(facts chain.Facts) (generation uint64, allowed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted != 0 {
		return 0, false
	}
	d.known = max(d.known, facts.Generation()) + 1
	return d.known, true
}

func (d *demand) ended(o order, succeeded bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.endedAt = time.Now()
	if o.generation < d.wanted {
		return
	}
	if d.failures++; succeeded || d.failures >= wire.RebuildTries {
		d.wanted, d.asked = 0, wire.RebuildRequest{}
	}
}
