package node

import (
	"context"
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

func (q question) Size() int { return len(q.hashes) }

// Lookup sets maybe[i] for each hash that the filter may hold.
func (s *Shared) Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	if len(hashes) == 0 || len(hashes) > smallLookup || s.outage.Load() != nil {
		return s.readUnlessDown(ctx, hashes, maybe)
	}
	// A copy, since the caller may leave before the question is asked.
	if q := (question{slices.Clone(hashes), make(chan answer, 1)}); s.questions.Offer(q) {
		select {
		case a := <-q.reply:
			copy(maybe, a.maybe)
			return a.reading
		case <-ctx.Done():
		}
	}
	return proof.Reading{State: proof.Unavailable}
}

func (s *Shared) readUnlessDown(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	if s.outage.Load() != nil {
		return proof.Reading{State: proof.Unavailable}
	}
	reading, _ := s.read(ctx, hashes, maybe) // it is in s.outage
	return reading
}

func (s *Shared) answerQuestions(ctx context.Context) {
	for ctx.Err() == nil {
		batch := s.questions.Gather(ctx, sharedNames)
		var hashes []bloom.Hash
		for _, q := range batch {
			hashes = append(hashes, q.hashes...)
		}
		if len(hashes) == 0 {
			continue
		}
		maybe := make([]bool, len(hashes))
		reading := s.readUnlessDown(ctx, hashes, maybe)
		for _, q := range batch {
			q.reply <- answer{reading, maybe[:q.Size()]}
			maybe = maybe[q.Size():]
		}
	}
}
