package check

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

// hasher returns the hashes to look up under a plan, and room for the filter's answer about each.
type hasher func(*columnkey.Plan) (hashes []bloom.Hash, maybe []bool)

func noHashes(*columnkey.Plan) ([]bloom.Hash, []bool) { return nil, nil }

// consult asks the filter about one namespace's keys, and always calls hash. It also returns the reason
// to give for names that then go to Postgres, which is Maybe if the filter's "absent" may be believed.
func (c *Checker) consult(ctx context.Context, tables *table.Namespace, bound time.Duration, hash hasher) (proof.Reading, verdict.Reason) {
	return c.consultUnless(ctx, c.Rest.Resting(), tables, bound, hash)
}

// consult is the checker's, but a resting filter may answer once Postgres has failed.
func (q *Inquiry) consult(ctx context.Context, hash hasher) (proof.Reading, verdict.Reason) {
	return q.checker.consultUnless(ctx, q.checker.Rest.Resting() && !q.unproven, q.tables, q.Bound, hash)
}

func (c *Checker) consultUnless(ctx context.Context, resting bool, tables *table.Namespace, bound time.Duration, hash hasher,
) (proof.Reading, verdict.Reason) {
	// A name's keys depend on which columns the filter has, and that is known only once it has
	// answered. So go by the last answer, and ask again in the rare case that this one differs.
	plan := c.Watch.Plan(tables, c.coverage.Load())
	hashes, maybe := hash(plan)
	switch {
	case c.Filter == nil:
		return proof.Reading{}, verdict.NoFilter
	case bound == 0:
		return proof.Reading{}, verdict.Requested
	case resting:
		return proof.Reading{}, verdict.Resting
	}
	reading := c.Filter.Lookup(ctx, hashes, maybe)
	if reading.State == proof.Proven && reading.Coverage != plan.Coverage {
		c.coverage.Store(reading.Coverage)
		plan = c.Watch.Plan(tables, reading.Coverage)
		hashes, maybe = hash(plan)
		reading = c.Filter.Lookup(ctx, hashes, maybe)
	}
	switch {
	case reading.Within(bound) && reading.Coverage == plan.Coverage && plan.Serves():
		return reading, verdict.Maybe
	case reading.State == proof.Loading:
		return reading, verdict.Loading
	case reading.State == proof.Unavailable:
		return reading, verdict.FilterUnavailable
	}
	return reading, verdict.Stale
}

// keysOf returns a hasher for one name's spellings, and where it will put their hashes and the filter's answers.
func keysOf(scope string, spellings ...string) (hasher, *scratch) {
	s := new(scratch)
	return func(plan *columnkey.Plan) ([]bloom.Hash, []bool) {
		s.keyer.Reset(plan, scope)
		s.hashes, _ = s.keyer.AppendHashes(nil, spellings)
		return s.hashesToTest()
	}, s
}
