package publish

import (
	"cmp"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// minRest parts a scan that no one asked for from the one before.
	minRest = time.Second
	// forgiveAfter ends a run of backoff that some stuck node keeps from settling.
	forgiveAfter = 10 * time.Minute
	// witnessPatience is how long a new chain waits for a witness, and for the worker's own node to reach the end of the old one.
	witnessPatience = 10 * time.Second
)

// ScanState says how far a rebuild has got.
type ScanState int

// The states, in order.
const (
	NoScan ScanState = iota
	Scanning
	Scanned
)

// Action is what the worker does after a review.
type Action int

// The actions. Before any of the first three, the worker removes from NATS what no one needs.
const (
	Idle         Action = iota
	StartScan           // as the Step's Order says, and then call Ended
	Checkpoint          // store its own filter
	AnnounceScan        // which has ended
	AwaitWitness        // review again at once
	CarryOver           // store the stranded filter under the Step's Carried header
)

// Step is an Action with its details.
type Step struct {
	Action  Action
	Order   Order
	Carried wire.Header
	// Backoff is how much longer a needed scan is held back.
	Backoff time.Duration
}

// Order is one scan to make.
type Order struct {
	Generation uint64
	Cause      string
	Chosen     wire.RebuildRequest
}

// Planner decides how the worker keeps a usable snapshot announced. It goes by the facts that a review finds, and
// never by events, so there is nothing for it to miss. Times are on one monotonic clock. The caller serialises its methods.
type Planner struct {
	known     uint64 // the highest generation seen or begun
	promised  uint64 // the generation promised to requests, or 0
	asked     wire.RebuildRequest
	failures  int // of scans for that request
	unsettled int // scans in a row that have not done their job
	endedAt   time.Duration
	carryBy   time.Duration // after which a restart of Postgres costs a scan
}

// NewChain notes that the worker has taken up another chain, or other columns.
func (p *Planner) NewChain(now time.Duration) { p.carryBy = now + witnessPatience }

// Ask records an operator's request, and returns the generation that will meet it.
func (p *Planner) Ask(r wire.RebuildRequest, f Facts) uint64 {
	p.known = max(p.known, f.Generation())
	p.promised, p.asked = p.known+1, Overlay(p.asked, r)
	p.unsettled, p.failures = 0, 0
	return p.promised
}

// Overlay returns base, with any choice that over makes in place of its own.
func Overlay(base, over wire.RebuildRequest) wire.RebuildRequest {
	return wire.RebuildRequest{Capacity: cmp.Or(over.Capacity, base.Capacity), Rate: cmp.Or(over.Rate, base.Rate)}
}

// Next returns what to do about some facts.
func (p *Planner) Next(f Facts, now time.Duration) Step {
	if f.Scan == Scanned {
		return Step{Action: AnnounceScan}
	}
	step := p.carry(f, now)
	if step.Action == Idle && f.Scan == NoScan {
		step = p.scan(f, now)
	}
	if step.Action == Idle && f.CheckpointDue() {
		step.Action = Checkpoint
	}
	return step
}

// carry looks for a witness that the filter from before a restart is complete.
func (p *Planner) carry(f Facts, now time.Duration) Step {
	if f.Announced == nil || now >= p.carryBy {
		return Step{}
	}
	if _, restarted := Renewed(f.Announced.Header, f.Wanted); !restarted {
		return Step{}
	}
	if f.Stranded == nil {
		return Step{Action: AwaitWitness}
	}
	header, witnessed := Carry(f.Stranded.Header, f.Wanted, f.Stranded.Witnesses, f.Opening)
	witnessed = witnessed && header.Scan == f.Announced.Header.Scan
	if !witnessed && !f.Opening.Complete {
		return Step{Action: AwaitWitness}
	}
	p.carryBy = 0
	// A request that is waiting has been promised a scan.
	if !witnessed || p.promised != 0 {
		return Step{}
	}
	header.Generation = p.nextGeneration(f)
	return Step{Action: CarryOver, Carried: header}
}

func (p *Planner) scan(f Facts, now time.Duration) Step {
	rested := now - p.endedAt
	if p.promised == 0 && f.Settled() || rested > forgiveAfter {
		p.unsettled = 0
	}
	cause, rest := f.RebuildCause(), max(minRest, Backoff(p.unsettled))
	if p.promised != 0 {
		cause, rest = "requested", Backoff(p.unsettled)
	}
	switch {
	case cause == "" || f.Wanted.Coverage.Empty():
		return Step{}
	case p.endedAt != 0 && rested < rest:
		return Step{Backoff: rest - rested}
	}
	p.unsettled++
	return Step{Action: StartScan, Order: Order{p.nextGeneration(f), cause, Overlay(f.Chosen(), p.asked)}}
}

func (p *Planner) nextGeneration(f Facts) uint64 {
	p.known = max(p.known, f.Generation()) + 1
	return p.known
}

// Ended records the end of a scan.
func (p *Planner) Ended(o Order, succeeded bool, now time.Duration) {
	p.endedAt = now
	if o.Generation < p.promised {
		return
	}
	p.failures++
	if succeeded || p.failures >= wire.RebuildTries {
		p.promised, p.asked = 0, wire.RebuildRequest{}
	}
}
