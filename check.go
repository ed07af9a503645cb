package vacancy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// Result is the answer about one name.
type Result struct {
	Name       string // as it was asked
	Normalized string // as it would be stored
	Available  bool
	Status     Status
	Source     Source
	// Reason is why that source answered, such as "absent" or "stale", or the
	// rule that the name breaks, such as "too_long".
	Reason string
	// Detail puts a broken rule into words.
	Detail string
	// Staleness is how old the answer's knowledge may be.
	Staleness time.Duration
	// Resembles is the stored name that a Lookalike imitates.
	Resembles string
}

// Status is what was found.
type Status = verdict.Status

// The statuses.
const (
	Available = verdict.Available
	Taken     = verdict.Taken
	Held      = verdict.Held
	Lookalike = verdict.Lookalike
	Reserved  = verdict.Reserved
	Invalid   = verdict.Invalid
)

// Source is who answered.
type Source = verdict.Source

// The sources.
const (
	FromFilter   = verdict.Filter
	FromCache    = verdict.Cache
	FromPostgres = verdict.Postgres
	FromPolicy   = verdict.Policy
)

// Option changes one check.
type Option struct {
	question check.Question
	bounded  bool
}

// Scope names the tenant, for a table with a ScopeColumn.
func Scope(tenant string) Option { return Option{question: check.Question{Scope: tenant}} }

// Namespace chooses one of Config.Namespaces.
func Namespace(name string) Option { return Option{question: check.Question{Namespace: name}} }

// Exclude leaves out the row with this value in IDColumn, so that a user's own name is available to them.
func Exclude(id string) Option { return Option{question: check.Question{Exclude: id}} }

// Own gives the caller's present name, which you take from your own records. It leaves that row out, as Exclude does, but needs no id.
func Own(name string) Option { return Option{question: check.Question{Own: name}} }

// Stored says that the names are in the table already. Each that imitates another is then a Lookalike, and not Taken.
func Stored() Option { return Option{question: check.Question{Stored: true}} }

// MaxStaleness tightens the bound, and never loosens it. 0 always asks Postgres.
func MaxStaleness(bound time.Duration) Option { return Option{check.Question{Bound: bound}, true} }

// StaleIfError accepts, while Postgres does not answer, a filter of up to this age for names that it lacks. Such an answer
// has the Reason "unproven", and may be wrong about anything committed since.
func StaleIfError(age time.Duration) Option {
	return Option{question: check.Question{StaleIfError: age}}
}

// Check reports whether name is free. A name that is taken, reserved or invalid is
// a Result, and not an error. It waits at most 2 seconds for Postgres.
func (c *Checker) Check(ctx context.Context, name string, options ...Option) (Result, error) {
	q, err := c.begin(ctx, options)
	if err != nil {
		return Result{}, err
	}
	var found [1]verdict.Result
	if err := q.Check(ctx, []string{name}, found[:]); err != nil {
		return Result{}, failure(ErrUnavailable, err)
	}
	return resultOf(&found[0]), nil
}

// Has reports whether the table holds a key. False means that it did not, at some moment within the bound. With an
// error, it returns true: a caller that overlooks the error is never told that a key is absent.
func (c *Checker) Has(ctx context.Context, key string, options ...Option) (bool, error) {
	r, err := c.Check(ctx, key, options...)
	if err == nil && r.Source == FromPolicy {
		err = fmt.Errorf("%w: %s", ErrInvalid, r.Detail)
	}
	return !r.Available && r.Status != Lookalike, err
}

// CheckAll is Check for any number of names, which share their queries. It answers
// for all, in order, or for none.
func (c *Checker) CheckAll(ctx context.Context, names []string, options ...Option) ([]Result, error) {
	q, err := c.begin(ctx, options)
	if err != nil {
		return nil, err
	}
	results, found := make([]Result, 0, len(names)), make([]verdict.Result, min(len(names), verdict.MaxBatch))
	for batch := range slices.Chunk(names, verdict.MaxBatch) {
		if err := q.Check(ctx, batch, found[:len(batch)]); err != nil {
			return nil, failure(ErrUnavailable, err)
		}
		for i := range batch {
			results = append(results, resultOf(&found[i]))
		}
	}
	return results, nil
}

// Sync returns once no check that begins later, on any node of the fleet, can miss a commit that returned before the call.
// That usually takes milliseconds, and at most the bound.
func (c *Checker) Sync(ctx context.Context) error {
	if c.closed.Load() {
		return ErrClosed
	}
	if err := c.process.Sync(ctx); err != nil {
		return failure(ErrUnavailable, err)
	}
	return nil
}

func (c *Checker) begin(ctx context.Context, options []Option) (check.Inquiry, error) {
	if c.closed.Load() {
		return check.Inquiry{}, ErrClosed
	}
	q := check.Question{Bound: c.process.Checks.Bound, Authorized: true} // the program holds the database's own password
	for _, o := range options {
		q.Namespace = cmp.Or(o.question.Namespace, q.Namespace)
		q.Scope, q.Exclude = cmp.Or(o.question.Scope, q.Scope), cmp.Or(o.question.Exclude, q.Exclude)
		q.Own, q.Stored = cmp.Or(o.question.Own, q.Own), q.Stored || o.question.Stored
		q.StaleIfError = cmp.Or(o.question.StaleIfError, q.StaleIfError)
		if o.bounded {
			q.Bound = o.question.Bound
		}
	}
	inquiry, err := c.process.Checks.Begin(ctx, q)
	if err != nil {
		err = failure(ErrOption, err)
	}
	return inquiry, err
}

func resultOf(r *verdict.Result) Result {
	staleness := time.Duration(r.StalenessMS) * time.Millisecond
	return Result{r.Name, r.Normalized, r.Available, r.Status, r.Source, string(r.Reason), r.Detail, staleness, r.Resembles}
}
