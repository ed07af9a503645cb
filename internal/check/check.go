package check

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/internal/lowercase"
	"github.com/vacancy/vacancy/internal/remember"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/verdict"
)

// leastPatience is the time that Postgres gets however long the filter took, so
// that a long --redis-timeout does not make a slow answer a 503.
const leastPatience = 400 * time.Millisecond

// scratch is a check's working space, with an element for each name.
type scratch struct {
	hashes []bloom.Hash
	maybe  []bool
	doubt  []bool // the filter's "absent" would prove nothing
	asked  []int  // the positions of those that go to Postgres
}

func (s *scratch) resize(n int) {
	if cap(s.hashes) < n {
		*s = scratch{make([]bloom.Hash, n), make([]bool, n), make([]bool, n), make([]int, n)}
	}
	s.hashes, s.maybe, s.doubt, s.asked = s.hashes[:n], s.maybe[:n], s.doubt[:n], s.asked[:0]
}

// Check fills in a result for each of up to verdict.MaxBatch names. An error means
// that Postgres was needed and did not answer, and then no result counts.
func (q *Inquiry) Check(ctx context.Context, names []string, results []verdict.Result) error {
	c, counts := q.checker, &q.checker.counts[q.In.Index]
	s := c.scratch.Get().(*scratch)
	defer c.scratch.Put(s)
	s.resize(len(names))
	for i, name := range names {
		results[i] = verdict.Result{Name: name}
		s.hashes[i], s.doubt[i] = q.admit(&results[i])
	}

	var began time.Time
	if !c.InMemory {
		began = time.Now()
	}
	reading, fallback := c.consult(ctx, s.hashes, s.maybe, q.Bound)
	staleness := reading.Milliseconds()
	var primaryOnly bool // a replica may not have this server's own signup yet
	var absent, remembered, refused uint64
	for i := range results {
		r := &results[i]
		if r.Source == verdict.Policy {
			refused++
			continue
		}
		if fallback == verdict.Maybe {
			if !s.maybe[i] && !s.doubt[i] {
				absent++
				r.Available, r.Status = true, verdict.Available
				r.Source, r.Reason, r.StalenessMS = verdict.Filter, verdict.Absent, staleness
				q.sample(r.Normalized, reading.Scan, remember.Entry{})
				continue
			}
			if entry, taken := q.recall(r.Name); taken {
				remembered++
				r.Status, r.Source, r.Reason, r.StalenessMS = verdict.Taken, verdict.Cache, verdict.Remembered, staleness
				q.sample(r.Name, reading.Scan, entry)
				continue
			}
		}
		s.asked, primaryOnly = append(s.asked, i), primaryOnly || s.doubt[i]
		r.Source, r.Reason = verdict.Postgres, fallback
	}
	if len(s.asked) > 0 {
		left := lookup.Patience
		if !began.IsZero() {
			left = max(leastPatience, left-time.Since(began))
		}
		if err := q.confirm(ctx, left, results, s.asked, primaryOnly); err != nil {
			counts.unanswered.Add(uint64(len(names)))
			return err
		}
	}
	counts.add(verdict.Absent, absent)
	counts.add(verdict.Remembered, remembered)
	counts.add(verdict.Refused, refused)
	counts.add(fallback, uint64(len(s.asked)))
	if q.source.LowersInput() {
		for i := range results {
			results[i].Normalized = lowercase.Full(results[i].Normalized)
		}
	}
	return nil
}

// admit applies the policy to r's name, and returns its hash unless r is now refused.
func (q *Inquiry) admit(r *verdict.Result) (h bloom.Hash, doubt bool) {
	var broken policy.Rule
	if r.Normalized, broken = q.Policy.Apply(r.Name); broken != "" {
		refuse(r, &q.Policy, broken)
		return 0, true
	}
	h, known := namekey.Hash(r.Normalized)
	if r.Name != r.Normalized {
		typed, typedKnown := namekey.Hash(r.Name)
		known = known && typedKnown && typed == h
	}
	// Signups before the filter: a name leaves the one only once any proof
	// within the bound covers it.
	return h, !known || q.checker.signups.has(h)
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
func (c *Checker) consult(ctx context.Context, hashes []bloom.Hash, maybe []bool, bound time.Duration) (proof.Reading, verdict.Reason) {
	switch {
	case c.Filter == nil:
		return proof.Reading{}, verdict.NoFilter
	case bound == 0:
		return proof.Reading{}, verdict.Requested
	}
	switch reading := c.Filter.Lookup(ctx, hashes, maybe); {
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
