package node

import (
	"context"
	"runtime"
	"slices"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

// Small look-ups in Redis share round trips. Each starts after they all arrived.
const (
	sharedTrips = 4   // in flight at once
	smallLookup = 100 // names; a larger one has its own
	sharedNames = 500
	sharedQueue = 10_000
)

type question struct {
	hashes []bloom.Hash
	reply  chan answer
}

type answer struct {
	reading proof.Reading
	maybe   []bool
}

// Lookup sets maybe[i] for each hash that the filter may hold.
func (s *Shared) Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	if len(hashes) == 0 || len(hashes) > smallLookup || s.outage.Load() != nil {
		return s.readUnlessDown(ctx, hashes, maybe)
	}
	q := question{slices.Clone(hashes), make(chan answer, 1)} // a copy, since the caller may leave before it is asked
	select {
	case s.questions <- q:
	default:
		return proof.Reading{State: proof.Unavailable}
	}
	select {
	case a := <-q.reply:
		copy(maybe, a.maybe)
		return a.reading
	case <-ctx.Done():
		return proof.Reading{State: proof.Unavailable}
	}
}

func (s *Shared) readUnlessDown(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	if s.outage.Load() != nil {
		return proof.Reading{State: proof.Unavailable}
	}
	reading, _ := s.read(ctx, hashes, maybe) // it is in s.outage
	return reading
}

func (s *Shared) answerQuestions(ctx context.Context) {
	for batch, hashes := s.gather(ctx); len(batch) > 0; batch, hashes = s.gather(ctx) {
		maybe := make([]bool, len(hashes))
		reading := s.readUnlessDown(ctx, hashes, maybe)
		for _, q := range batch {
			q.reply <- answer{reading, maybe[:len(q.hashes)]}
			maybe = maybe[len(q.hashes):]
		}
	}
}

// gather waits for a question, and then takes those that are waiting too. It returns none once ctx has ended.
func (s *Shared) gather(ctx context.Context) (batch []question, hashes []bloom.Hash) {
	// One at a time, or idle callers would each take a single question.
	s.gathering.Lock()
	defer s.gathering.Unlock()
	select {
	case <-ctx.Done():
		return nil, nil
	case first := <-s.questions:
		batch, hashes = []question{first}, first.hashes
	}
	runtime.Gosched() // goroutines that are ready to run get to join
	for len(hashes) < sharedNames && len(s.questions) > 0 {
		q := <-s.questions
		batch, hashes = append(batch, q), append(hashes, q.hashes...)
	}
	return batch, hashes
}
