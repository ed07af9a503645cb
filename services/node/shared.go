package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/sharedfilter"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/redisfilter"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	watchEvery = 100 * time.Millisecond
	// insertTime outlasts the insert that follows a signup's Add.
	insertTime = 15 * time.Second
)

// Shared is a node that reads the filter in Redis.
type Shared struct {
	Config
	// Writer, if set before Run, is this process's candidate for the lease.
	Writer *Writer

	redis     *redisfilter.Reader
	timeout   time.Duration
	prover    *prover
	changed   wait.Bell
	questions chan question
	gathering sync.Mutex

	view   *sharedfilter.View
	outage atomic.Pointer[error] // while set, no request waits for Redis

	ledgerMu sync.RWMutex
}

// NewShared returns a node on which a check waits at most timeout for Redis.
func NewShared(c Config, store *redisfilter.Store, timeout time.Duration) *Shared {
	s := &Shared{Config: c, timeout: timeout, questions: make(chan question, sharedQueue), changed: wait.NewBell()}
	s.prover = c.newProver(&s.ledgerMu)
	s.redis, s.view = store.Reader(s.prover.sender), sharedfilter.NewView(c.subject(), s.prover.ledger)
	return s
}

func (s *Shared) read(ctx context.Context, hashes []bloom.Hash, maybe []bool) (reading proof.Reading, _ error) {
	// A client that hangs up is no sign of an outage.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.timeout)
	defer cancel()
	answer, err := s.redis.Lookup(ctx, hashes, maybe)
	now := s.prover.now()
	defer func() { s.prover.observe(now, reading) }()
	if errors.Is(err, redisfilter.ErrMissing) {
		return s.view.Missing(), nil
	}
	if err != nil {
		s.outage.Store(&err)
		return proof.Reading{State: proof.Unavailable}, err
	}
	s.ledgerMu.RLock()
	defer s.ledgerMu.RUnlock()
	return s.view.Judge(answer.ID, &answer.Header, answer.Token, now), nil
}

// Add puts a name where every server sees it at once.
func (s *Shared) Add(ctx context.Context, h bloom.Hash) error {
	if err := s.outage.Load(); err != nil {
		return *err
	}
	// A signup has nothing to fall back on, so it waits longer than a check.
	ctx, cancel := context.WithTimeout(ctx, max(s.timeout, time.Second))
	defer cancel()
	return s.redis.Signup(ctx, h, s.Bound+insertTime)
}

// Condemn takes a filter out of service: here at once, and soon everywhere.
func (s *Shared) Condemn(build wire.ID) { s.view.Condemn(build) }

// Changed rings when a report should not wait its turn.
func (s *Shared) Changed() wait.Bell { return s.changed }

// Run sends tokens and watches Redis until ctx ends.
func (s *Shared) Run(ctx context.Context) error {
	var parts sync.WaitGroup
	defer parts.Wait()
	if err := s.prover.start(ctx, &parts, func() proof.Reading { return s.Lookup(ctx, nil, nil) }); err != nil {
		return err
	}
	for range sharedTrips {
		parts.Go(func() { s.answerQuestions(ctx) })
	}
	if s.Writer != nil {
		parts.Go(func() { s.Writer.run(ctx, s.changed) })
	}
	var last proof.Reading
	var scan wire.ID
	var generation uint64
	turns := redisPace(watchEvery)
	for failed := false; turns.wait(ctx, failed); {
		s.view.Expect(s.subject())
		reading, err := s.read(ctx, nil, nil)
		failed = err != nil
		if !failed {
			s.outage.Store(nil)
		}
		if s.view.Condemned(reading.Scan) {
			_ = s.redis.Condemn(ctx, reading.Scan) // the next round tries again
		}
		// A new filter is swapped in once it holds a token of ours.
		if a := s.announced(); a != nil && (a.Header.Scan != scan || a.Header.Generation != generation) {
			scan, generation = a.Header.Scan, a.Header.Generation
			s.prover.early.Ring()
		}
		if reading.Scan != last.Scan || reading.Within(s.Bound) != last.Within(s.Bound) {
			s.changed.Ring()
		}
		last = reading
	}
	return nil
}

// Report describes the filter as this process finds it.
func (s *Shared) Report(ctx context.Context) wire.NodeReport {
	report := wire.NodeReport{BoundMS: s.Bound.Milliseconds()}
	var heldUp cure.Fault
	if s.Writer != nil {
		heldUp = s.Writer.describe(&report)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	state, err := s.redis.State(ctx)
	if err != nil {
		report.Reason, report.Detail = wire.Unavailable, cmp.Or(cure.FaultOf(s.redis.Ping(ctx)), wire.Unavailable.Fault(err.Error()))
		return report
	}
	announced := s.announced()
	if state.Exists() {
		density, _ := s.redis.Measure(ctx, state.Build) // a failure shows in the next report
		report.Generation, report.Capacity, report.Names, report.Bytes = state.Header.Generation, state.Header.Capacity, state.Names, state.Bytes
		report.Fill, report.ExpectedRate = density.Fill, density.FalsePositiveRate
		report.Refusal = cmp.Or(state.Refusal(announced), report.Refusal)
	}
	reading := s.Lookup(ctx, nil, nil)
	if reading.State == proof.Proven {
		report.StalenessMS = new(proof.Milliseconds(reading.Age))
	}
	report.Fresh = reading.Within(s.Bound)
	if report.Fresh {
		report.Detail = heldUp
		return report
	}
	report.Reason, report.Detail = s.whyStale(state, announced, reading)
	if state.Writer == "" && report.Detail.IsZero() {
		report.Detail = cure.Fault{Cause: "no process is writing to Redis", Cure: "run one with the node role"}
	}
	report.Detail = cmp.Or(heldUp, report.Detail)
	return report
}

func (s *Shared) whyStale(state redisfilter.State, announced *wire.Announcement, reading proof.Reading) (wire.StaleReason, cure.Fault) {
	if err := s.outage.Load(); err != nil {
		return wire.Unavailable, wire.Unavailable.Fault(fmt.Sprintf("Redis did not answer within --redis-timeout %s: %v", s.timeout, *err))
	}
	return s.view.WhyStale(state.Stored, announced, reading)
}
