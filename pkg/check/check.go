package check

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
)

// Check fills in a result for each of up to verdict.MaxBatch names. An error means
// that Postgres was needed and did not answer, and then no result counts.
func (q *Inquiry) Check(ctx context.Context, names []string, results []verdict.Result) error {
	c := q.checker
	if !q.Quick {
		c.Rest.Asked(len(names))
	}
	s := c.scratch.Get().(*scratch)
	defer c.putScratch(s)
	s.began = time.Time{}
	if !c.InMemory {
		s.began = time.Now()
	}
	err := q.answer(ctx, s, names, results)
	if err != nil {
		err = q.answerUnproven(ctx, s, names, results, err)
	}
	if err != nil {
		c.counts[q.In.Index].fail(len(names), err)
		return err
	}
	answered := c.counts[q.In.Index].count(results)
	if q.Quick {
		c.Rest.Asked(answered) // the rest will be asked again
	}
	if recase := q.tables.InputCase(); recase != nil {
		for i := range results {
			results[i].Normalized = recase(results[i].Normalized)
		}
	}
	return nil
}

func (q *Inquiry) answer(ctx context.Context, s *scratch, names []string, results []verdict.Result) error {
	err := q.tables.Unusable()
	if err == nil {
		err = q.findHolders(ctx, s, names, results)
	}
	if err == nil {
		err = q.reviewRefusals(ctx, s, names, results)
	}
	if err == nil && len(q.In.Lookalikes) > 0 {
		err = q.findLookalikes(ctx, s, results)
	}
	return err
}

// findHolders fills in whether each name is refused by the policy, held by a row, or neither.
func (q *Inquiry) findHolders(ctx context.Context, s *scratch, names []string, results []verdict.Result) error {
	reading, fallback := q.consult(ctx, func(plan *columnkey.Plan) ([]bloom.Hash, []bool) {
		s.plan = plan
		s.keyer.Reset(plan, q.Scope)
		s.hashes, s.names, s.asked = s.hashes[:0], s.names[:0], s.asked[:0]
		for i, name := range names {
			results[i] = verdict.Result{Name: name}
			q.admit(&results[i], s)
		}
		return s.hashesToTest()
	})
	q.Filtered = fallback == verdict.Maybe
	s.reading = reading
	staleness := proof.Milliseconds(reading.Age)
	var primaryOnly bool // a standby may not have this server's own signup yet
	for i := range results {
		r, keys := &results[i], s.names[i]
		if keys.settled {
			continue
		}
		if q.Filtered {
			if !s.mayHold(keys) {
				if r.Source == verdict.Policy {
					continue // no row holds it, so it is nobody's own
				}
				r.Available, r.Status = true, verdict.Available
				r.Source, r.Reason, r.StalenessMS = verdict.Filter, verdict.Absent, staleness
				q.sample(r.Name, reading.Scan, remember.Entry{})
				continue
			}
			if entry, taken := q.recall(r.Name); taken {
				r.Status, r.Source, r.Reason, r.StalenessMS = verdict.Taken, verdict.Cache, verdict.Remembered, staleness
				q.sample(r.Name, reading.Scan, entry)
				continue
			}
		}
		s.asked, primaryOnly = append(s.asked, i), primaryOnly || keys.doubt
	}
	if q.Quick {
		for _, i := range s.asked {
			results[i] = verdict.Result{}
		}
	}
	if q.Quick || len(s.asked) == 0 {
		return nil
	}
	return q.confirm(ctx, s.patience(), results, s.asked, fallback, primaryOnly)
}

// admit applies the policy to r's name, and adds its keys to s. A refused name needs
// them only if it could be the present name of the row left out.
func (q *Inquiry) admit(r *verdict.Result, s *scratch) {
	var broken policy.Rule
	r.Normalized, broken = q.Policy.Apply(r.Name)
	if broken != "" {
		refuse(r, &q.Policy, broken)
	}
	mayBeOwn := q.Exclude != "" || q.Own != "" && q.Own == r.Name
	if broken != "" && (!mayBeOwn || q.In.Kind == config.Key || !policy.Storable(r.Name)) {
		s.names = append(s.names, keyed{settled: true})
		return
	}
	var room [policy.MaxSpellings]string
	s.addKeys(q.Policy.AppendSpellings(room[:0], r.Name, r.Normalized), q.checker.signups)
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
