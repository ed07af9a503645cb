package api

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// The audit asks about one name at a time, so at most 100 a second.
	auditGap   = 10 * time.Millisecond
	auditQueue = 64
	// auditPatience is how many bounds a suspect may wait for a later proof.
	auditPatience = 5
)

// audit asks Postgres about a sample of the names that the filter called free,
// off the request path. Nothing in the protocol should ever let it find one; it
// is there for what the protocol does not foresee, such as bad memory.
type audit struct {
	server *Server
	queue  chan answered
}

type answered struct {
	name, scope string
	scan        wire.ID
}

func newAudit(s *Server) *audit { return &audit{server: s, queue: make(chan answered, auditQueue)} }

func (a *audit) sample(name, scope string, scan wire.ID) {
	if rand.Float64() >= a.server.AuditRate {
		return
	}
	select {
	case a.queue <- answered{name, scope, scan}:
	default:
	}
}

func (a *audit) run(ctx context.Context) error {
	for pace.Sleep(ctx, auditGap) {
		select {
		case <-ctx.Done():
		case answer := <-a.queue:
			a.review(ctx, answer)
		}
	}
	return nil
}

func (a *audit) review(ctx context.Context, answer answered) {
	s := a.server
	taken, err := s.Lookups.Taken(ctx, []string{answer.name}, answer.scope)
	if err != nil {
		return
	}
	s.counts.audited.Add(1)
	if taken[0] && a.lacks(ctx, answer) {
		s.counts.auditMisses.Add(1)
		s.Log.Error("the filter lacks a stored name, and is out of service until a rebuild", "scan", answer.scan)
		s.Filter.Condemn(answer.scan)
	}
}

// lacks tells a true miss from a name taken since. The row has been seen, so the
// same filter must hold it by the time that it has a later proof.
func (a *audit) lacks(ctx context.Context, answer answered) bool {
	s, seen := a.server, time.Now()
	h, _ := namekey.Hash(answer.name)
	maybe := make([]bool, 1)
	for waited := time.Duration(0); waited < auditPatience*s.Bound; waited = time.Since(seen) {
		reading := s.Filter.Lookup(ctx, []bloom.Hash{h}, maybe)
		if reading.Scan != answer.scan || maybe[0] {
			return false
		}
		if reading.Within(waited) {
			return true
		}
		if !pace.Sleep(ctx, s.Bound/10) {
			break
		}
	}
	return false
}
