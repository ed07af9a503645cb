// Package api answers "is this name free?" over HTTP. "Available" comes from a
// filter only while its proof is within the bound, and "taken" only ever from
// Postgres. When neither can answer, the answer is an error.
package api

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/internal/lowercase"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/pkg/wire"
)

// leastPatience is the time that Postgres gets however long the filter took, so
// that a long --redis-timeout does not make a slow answer a 503.
const leastPatience = 400 * time.Millisecond

// Filter is a set of names that can prove how fresh it is.
type Filter interface {
	// Lookup sets maybe[i] for each hash that it may hold.
	Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading
	// Add puts a name in ahead of the stream.
	Add(ctx context.Context, h bloom.Hash) error
	// Condemn takes out of service a filter that lacks a stored name.
	Condemn(scan wire.ID)
}

// counters are the server's answers since it started.
type counters struct {
	byReason                   map[verdict.Reason]*atomic.Uint64
	falsePositives, unanswered atomic.Uint64
	audited, auditMisses       atomic.Uint64
}

func newCounters() *counters {
	c := &counters{byReason: map[verdict.Reason]*atomic.Uint64{}}
	for _, reason := range verdict.Reasons() {
		c.byReason[reason] = new(atomic.Uint64)
	}
	return c
}

// Checks returns the server's counts.
func (s *Server) Checks() wire.Checks {
	checks := wire.Checks{
		ByReason:       map[string]uint64{},
		FalsePositives: s.counts.falsePositives.Load(), Unanswered: s.counts.unanswered.Load(),
		Audited: s.counts.audited.Load(), AuditMisses: s.counts.auditMisses.Load(),
		Statements: s.Lookups.Statements(),
	}
	for reason, count := range s.counts.byReason {
		checks.ByReason[string(reason)] = count.Load()
	}
	return checks
}

// check answers for every name, or for none.
func (s *Server) check(ctx context.Context, names []string, scope string, bound time.Duration) ([]verdict.Result, error) {
	began := time.Since(s.epoch)
	results := make([]verdict.Result, len(names))
	hashes := make([]bloom.Hash, len(names))
	// doubt marks names of which the filter's "absent" would prove nothing.
	flags := make([]bool, 2*len(names))
	maybe, doubt := flags[:len(names)], flags[len(names):]
	described := s.Watch.Source()
	rules := s.Policy.Fit(described.Width())
	for i, name := range names {
		r := &results[i]
		var broken policy.Rule
		r.Name = name
		if r.Normalized, broken = rules.Apply(name); broken != "" {
			refuse(r, &rules, broken)
			continue
		}
		h, known := namekey.Hash(r.Normalized)
		if name != r.Normalized {
			typed, typedKnown := namekey.Hash(name)
			known = known && typedKnown && typed == h
		}
		// Signups before the filter: a name leaves the one only once any proof
		// within the bound covers it.
		hashes[i], doubt[i] = h, !known || s.signups.has(h)
	}

	reading, fallback := s.consult(ctx, hashes, maybe, bound)
	var ask []string
	var absent, refused, asked uint64
	for i := range results {
		switch r := &results[i]; {
		case r.Source == verdict.Policy:
			refused++
		case fallback == verdict.Maybe && !maybe[i] && !doubt[i]:
			absent++
			r.Available, r.Status = true, verdict.Available
			r.Source, r.Reason, r.StalenessMS = verdict.Filter, verdict.Absent, reading.Milliseconds()
			s.audit.sample(r.Normalized, scope, reading.Scan)
		default:
			r.Source, r.Reason = verdict.Postgres, fallback
			ask, asked = appendSpellings(ask, r), asked+1
		}
	}
	if len(ask) > 0 {
		left := max(leastPatience, lookup.Patience-(time.Since(s.epoch)-began))
		if err := s.confirm(ctx, left, results, ask, scope, fallback); err != nil {
			s.counts.unanswered.Add(uint64(len(names)))
			return nil, web.Unavailable("Postgres could not be asked, and the filter cannot answer", err)
		}
	}
	s.count(verdict.Absent, absent)
	s.count(verdict.Refused, refused)
	s.count(fallback, asked)
	if described.LowersInput() {
		for i := range results {
			results[i].Normalized = lowercase.Full(results[i].Normalized)
		}
	}
	return results, nil
}

func (s *Server) count(reason verdict.Reason, n uint64) {
	if n > 0 {
		s.counts.byReason[reason].Add(n)
	}
}

// appendSpellings appends the spellings under which a row may hold r's name.
// Trimming and normalising add to the one typed, and never replace it: the column
// holds whatever the application put there.
func appendSpellings(spellings []string, r *verdict.Result) []string {
	spellings = append(spellings, r.Normalized)
	trimmed := strings.TrimSpace(r.Name)
	if trimmed != r.Normalized {
		spellings = append(spellings, trimmed)
	}
	if r.Name != trimmed && r.Name != r.Normalized {
		spellings = append(spellings, r.Name)
	}
	return spellings
}

func refuse(r *verdict.Result, rules *policy.Policy, broken policy.Rule) {
	r.Status, r.Source, r.Reason, r.Detail = verdict.Invalid, verdict.Policy, verdict.Reason(broken), rules.Explain(broken)
	if broken == policy.Reserved {
		r.Status = verdict.Reserved
	}
	// Normalising can multiply a name by 11, and nothing will be stored under this one.
	if len(r.Normalized) > 2*len(r.Name) {
		r.Normalized = ""
	}
}

// consult looks hashes up, and returns the reason to give for those that go to
// Postgres. It is Maybe exactly when the filter's "absent" may be believed.
func (s *Server) consult(ctx context.Context, hashes []bloom.Hash, maybe []bool, bound time.Duration) (proof.Reading, verdict.Reason) {
	switch {
	case s.Filter == nil:
		return proof.Reading{}, verdict.NoFilter
	case bound == 0:
		return proof.Reading{}, verdict.Requested
	}
	switch reading := s.Filter.Lookup(ctx, hashes, maybe); {
	case reading.Within(bound):
		return reading, verdict.Maybe
	case reading.State == proof.Loading:
		return reading, verdict.Loading
	case reading.State == proof.Unavailable:
		return reading, verdict.FilterUnavailable
	default:
		return reading, verdict.Stale
	}
}

// confirm fills in the results that await Postgres, whose spellings are ask.
func (s *Server) confirm(ctx context.Context, left time.Duration, results []verdict.Result, ask []string, scope string, reason verdict.Reason) error {
	taken, err := s.Lookups.TakenWithin(ctx, left, ask, scope)
	if err != nil {
		return err
	}
	for i := range results {
		r := &results[i]
		if r.Source != verdict.Postgres {
			continue
		}
		var room [3]string
		spellings := len(appendSpellings(room[:0], r))
		if r.Status = verdict.Taken; !slices.Contains(taken[:spellings], true) {
			r.Available, r.Status = true, verdict.Available
			if reason == verdict.Maybe {
				s.counts.falsePositives.Add(1)
			}
		}
		taken = taken[spellings:]
	}
	return nil
}
