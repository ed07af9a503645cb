package lookup

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/postgres/standby"
)

var errTroubled = errors.New("the namespace's look-ups are failing on the primary")

// Standby answers look-ups from the server at the look-up URL.
type Standby struct {
	*coalescer
	primary *Primary
	server  *standby.Server
}

// Via returns a Standby with as many connections as p. It needs its own Run, and no Close.
func (p *Primary) Via(server *standby.Server) *Standby {
	s := &Standby{newCoalescer(p.watch, p.shared.queue.conns), p, server}
	s.serve = s.answer
	return s
}

// Run serves look-ups until ctx ends.
func (s *Standby) Run(ctx context.Context) error {
	var workers sync.WaitGroup
	s.start(ctx, &workers)
	workers.Wait()
	return nil
}

// Statements returns how many statements have been sent.
func (s *Standby) Statements() uint64 { return s.statements.Load() }

// Ask answers q, or fails within the time that the caller has left.
func (s *Standby) Ask(ctx context.Context, left time.Duration, q Question) (Answer, error) {
	if s.primary.inTrouble(q.Namespace) {
		return Answer{}, errTroubled
	}
	return s.ask(ctx, left, q)
}

func (s *Standby) answer(ctx context.Context, parts [][]*request, _ *reviewer) {
	described := s.watch.Deployment()
	err := s.send(ctx, parts)
	for _, part := range parts {
		if err != nil {
			finish(part, err)
		} else {
			s.finishUnlessSuperseded(ctx, part, described.Namespace(part[0].Namespace))
		}
	}
}

func (s *Standby) send(ctx context.Context, parts [][]*request) error {
	statements, err := s.compose(parts)
	if err != nil || statements.Len() == 0 {
		return err
	}
	if err := s.watch.ReadCatalogs(ctx); err != nil {
		return err
	}
	age, err := s.server.Send(ctx, statements)
	for _, r := range slices.Concat(parts...) {
		r.answer.Age = age
	}
	return err
}
