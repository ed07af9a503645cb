package check

import (
	"context"
	"slices"
	"time"

	"github.com/vacancy/vacancy/internal/protocol/columnkey"
	"github.com/vacancy/vacancy/internal/protocol/remember"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/lookup"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/verdict"
)

// leastPatience is the time that Postgres gets however long the filter took, so
// that a long --redis-timeout does not make a slow answer a 503.
const leastPatience = 400 * time.Millisecond

// scratch is a check's working space.
type scratch struct {
	keyer columnkey.Keyer
	// A name has any number of keys, and the filter proves it absent only if it lacks them all.
	hashes []bloom.Hash
	maybe  []bool // for each of hashes
	names  []keyed
	asked  []int // the positions of the names that go to Postgres
}

// keyed says where a name's keys are among the hashes.
type keyed struct {
	from, to int
	settled  bool // by the policy, so it has no keys
	doubt    bool // the filter's "absent" would prove nothing
}

// Check fills in a result for each of up to verdict.MaxBatch names. An error means
// that Postgres was needed and did not answer, and then no result counts.
func (q *Inquiry) Check(ctx context.Context, names []string, results []verdict.Result) error {
	c, counts := q.checker, &q.checker.counts[q.In.Index]
	c.Watch.Rest.Asked(len(names))
	if err := q.source.Unusable(); err != nil {
		counts.unanswered.Add(uint64(len(names)))
		return err
	}
	s := c.scratch.Get().(*scratch)
	defer c.scratch.Put(s)
	var began time.Time
	if !c.InMemory {
		began = time.Now()
	}
	reading, fallback := c.consult(ctx, q.source, q.Bound, func(plan *columnkey.Plan) ([]bloom.Hash, []bool) {
		s.keyer.Reset(plan, q.Scope)
		s.hashes, s.names, s.asked = s.hashes[:0], s.names[:0], s.asked[:0]
		for i, name := range names {
			results[i] = verdict.Result{Name: name}
			q.admit(&results[i], s)
		}
		s.maybe = slices.Grow(s.maybe[:0], len(s.hashes))[:len(s.hashes)]
		return s.hashes, s.maybe
	})
	staleness := reading.Milliseconds()
	var primaryOnly bool // a standby may not have this server's own signup yet
	var absent, remembered, confirmed uint64
	for i := range results {
		r, keys := &results[i], s.names[i]
		if keys.settled {
			continue
		}
		if fallback == verdict.Maybe {
			if !keys.doubt && !slices.Contains(s.maybe[keys.from:keys.to], true) {
				if r.Source == verdict.Policy {
					continue // no row holds it, so it is nobody's own
				}
				absent++
				r.Available, r.Status = true, verdict.Available
				r.Source, r.Reason, r.StalenessMS = verdict.Filter, verdict.Absent, staleness
				q.sample(r.Name, reading.Scan, remember.Entry{})
				continue
			}
			if entry, taken := q.recall(r.Name); taken {
				remembered++
				r.Status, r.Source, r.Reason, r.StalenessMS = verdict.Taken, verdict.Cache, verdict.Remembered, staleness
				q.sample(r.Name, reading.Scan, entry)
				continue
			}
		}
		s.asked, primaryOnly = append(s.asked, i), primaryOnly || keys.doubt
	}
	if len(s.asked) > 0 {
		left := lookup.Patience
		if !began.IsZero() {
			left = max(leastPatience, left-time.Since(began))
		}
		if err := q.confirm(ctx, left, results, s.asked, fallback, primaryOnly); err != nil {
			counts.unanswered.Add(uint64(len(names)))
			return err
		}
	}
	for _, i := range s.asked {
		if results[i].Source == verdict.Postgres {
			confirmed++
		}
	}
	counts.add(verdict.Absent, absent)
	counts.add(verdict.Remembered, remembered)
	counts.add(verdict.Refused, uint64(len(names))-absent-remembered-confirmed)
	counts.add(fallback, confirmed)
	if q.source.LowersInput() {
		for i := range results {
			results[i].Normalized = q.source.Lowered(results[i].Normalized)
		}
	}
	return nil
}

// admit applies the policy to r's name, and adds its keys to s. A refused name needs
// them only if it could be the present name of the row left out.
func (q *Inquiry) admit(r *verdict.Result, s *scratch) {
	var broken policy.Rule
	r.Normalized, broken = q.Policy.Apply(r.Name)
	if broken != "" {
		refuse(r, &q.Policy, broken)
	}
	keys := keyed{from: len(s.hashes), settled: broken != "" && (q.Exclude == "" || !policy.Storable(r.Name))}
	if !keys.settled {
		var room [policy.MaxSpellings]string
		var known bool
		spellings := q.Policy.AppendSpellings(room[:0], r.Name, r.Normalized)
		s.hashes, known = s.keyer.AppendHashes(s.hashes, spellings)
		// Look at this server's recent signups before the filter. A signup stays in that list
		// until every usable proof covers it, so in this order one of the two always has it.
		keys.doubt = !known || q.checker.signups.hasAny(spellings)
	}
	keys.to = len(s.hashes)
	s.names = append(s.names, keys)
}

func refuse(r *verdict.Result, rules *policy.Policy, broken policy.Rule) {
	r.Status, r.Source, r.Reason, r.Detail = verdict.Invalid, verdict.Policy, verdict.Reason(broken), rules.Explain(broken)
	if broken == policy.Reserved {
		r.Status = verdict.Reserved
	}
	// Normalising can make a name 11 times as long. A refused name will not be stored, so
	// the reply need not grow by it.
	if len(r.Normalized) > 2*len(r.Name) {
		r.Normalized = ""
	}
}
