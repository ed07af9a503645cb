// Package check answers "is this name free?": policy, filter, cache, Postgres.
// The filter and the cache answer only under a proof within the bound. When
// neither they nor Postgres can answer, the answer is an error. It knows no HTTP.
package check

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Filter is a set of names that can prove how fresh it is.
type Filter interface {
	// Lookup sets maybe[i] for each hash that it may hold.
	Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading
	// Add puts a name in ahead of the stream.
	Add(ctx context.Context, h bloom.Hash) error
	// Condemn takes out of service a filter that lacks a stored name.
	Condemn(scan wire.ID)
}

// Config is a checker's settings and what it works with.
type Config struct {
	Bound      time.Duration
	Namespaces *namespace.Set
	DB         *primary.DB
	Watch      *watch.Watch
	Rest       *idle.Switch // nil never rests
	Lookups    *lookup.Primary
	Elsewhere  *Elsewhere // nil asks only the primary
	Filter     Filter     // nil sends every check to Postgres
	Cache      *Cache     // nil remembers nothing
	// InMemory says that the filter answers at once, so that a check need not time it.
	InMemory bool
	// AuditRate is the share of the filter's answers to check again.
	AuditRate float64
	Log       *slog.Logger
}

// Checker is safe for concurrent use.
type Checker struct {
	Config
	counts               []counters // by namespace
	audited, auditMisses atomic.Uint64
	coverage             atomic.Pointer[wire.Coverage] // of the filter that last answered
	signups              *signups
	started              time.Time
	scanned              []scanned // by namespace
	audits               chan answered
	trials               trials
	scratch              sync.Pool // of *scratch
}

// New returns a checker. Its audit needs Run, and its look-alikes KeepDirectories.
func New(config Config) *Checker {
	c := &Checker{
		Config: config, counts: newCounters(len(config.Namespaces.All)),
		started: time.Now(), scanned: make([]scanned, len(config.Namespaces.All)),
		signups: newSignups(config.Bound), audits: make(chan answered, auditQueue),
	}
	c.scratch.New = func() any { return new(scratch) }
	return c
}

// Question is what a caller asks beside its names.
type Question struct {
	Namespace, Scope string
	// Exclude is the id of a row to leave out.
	Exclude string
	// Own is the present name of a row to leave out.
	Own string
	// Stored says that the names are in the table already, and asks which of them imitate another.
	Stored bool
	// Quick asks Postgres nothing. A name that would need it gets a result with no Status.
	Quick bool
	// Bound tightens the checker's own. 0 always asks Postgres.
	Bound time.Duration
	// StaleIfError is the age of proof that will do for an absent name, if Postgres does not answer.
	StaleIfError time.Duration
	// Authorized says that the caller may ask about private namespaces.
	Authorized bool
}

// ErrUnauthorized refuses a question about a private namespace.
var ErrUnauthorized = errors.New("this namespace needs a token that the server accepts, unless it is given public = true")

// Inquiry is a valid Question, with the rules that apply to it now.
type Inquiry struct {
	Question
	In *namespace.Namespace
	// Policy is fitted to the width of the columns.
	Policy policy.Policy
	// Filtered says that Check found a fresh filter.
	Filtered bool
	// Unfiltered counts the spellings of look-alikes that Check has sent to Postgres for want of a fresh filter.
	Unfiltered int

	checker  *Checker
	tables   *table.Namespace
	unproven bool    // Postgres has failed, and Bound is now StaleIfError
	own      *ownRow // nil until Postgres has been asked about Own
}

// Begin refuses a question that is the caller's mistake.
func (c *Checker) Begin(ctx context.Context, q Question) (Inquiry, error) {
	if q.Bound < 0 {
		return Inquiry{}, errors.New("the staleness bound is negative")
	}
	if q.StaleIfError < 0 || q.StaleIfError > MostStale {
		return Inquiry{}, errors.New("stale_if_error must be from 0 to 24h")
	}
	q.Bound = min(q.Bound, c.Bound)
	in, err := c.Namespaces.Find(q.Namespace)
	if err != nil {
		return Inquiry{}, err
	}
	if in.Private() && !q.Authorized {
		return Inquiry{}, ErrUnauthorized
	}
	if q.Stored && len(in.Lookalikes) == 0 {
		return Inquiry{}, errors.New("stored was given, but these names have no --lookalikes")
	}
	if err := q.checkOwn(in); err != nil {
		return Inquiry{}, err
	}
	q.Namespace = in.Name
	inquiry := Inquiry{Question: q, In: in, checker: c}
	inquiry.follow(c.Watch.Deployment().Namespace(in.Name))
	if err = inquiry.checkArguments(); err != nil {
		err = inquiry.reviewArguments(ctx)
	}
	return inquiry, err
}

// about returns the question for Postgres about some names.
func (q *Inquiry) about(names ...string) lookup.Question {
	return lookup.Question{Names: names, Namespace: q.Namespace, Scope: q.Scope, Exclude: q.Exclude, KeyKind: q.tables.KeyKind()}
}
