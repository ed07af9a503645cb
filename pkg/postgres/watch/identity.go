package watch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// A physical copy of a database shares everything with the original but its source ids. So each
// process reads them on its own URL, and believes a filter only about the ids that it has seen there.

const (
	// A look opens a connection, which costs Postgres as much as many queries. So looks are frequent
	// only while the fleet's filter is of some other source, which may mean that the URL is about to move.
	lookEvery, doubtfulLookEvery = 30 * time.Second, 3 * time.Second
	lookGap                      = 100 * time.Millisecond
)

// sighting is an identity, with what it was read under.
type sighting struct {
	catalog.Identity
	server *string
	digest wire.ID
	source *table.Deployment
}

func (w *Watch) keepLooking(ctx context.Context, log *slog.Logger) {
	for ctx.Err() == nil {
		began := time.Now()
		err := w.Look(ctx)
		if err != nil {
			log.Debug("could not read the source id", "error", err)
		}
		wait.Sleep(ctx, lookGap)
		for due := false; !due && time.Since(began) < lookEvery; {
			select {
			case <-ctx.Done():
				return
			case <-w.doubt:
				due = true
			case <-w.db.Moved():
				due = true
			case <-time.After(doubtfulLookEvery):
				due = err != nil || w.foreign() && !w.rest.Slow()
			}
		}
	}
}

// foreign reports whether the fleet has announced a filter with none of the ids that this process has seen.
func (w *Watch) foreign() bool {
	h := w.announced.Load()
	return h != nil && !slices.ContainsFunc(w.seen().ColumnIDs(), h.Coverage.Has)
}

// Look finds out where the URL leads now, and reads the source id there if a filter needs it.
func (w *Watch) Look(ctx context.Context) error {
	if err := w.db.FindServer(ctx); err != nil || !w.filtering.Load() {
		return err
	}
	_, err := w.Identify(ctx, 0)
	return err
}

// Identify returns the source's identity as it was no more than maxAge ago. It reads the ids, and so returns
// another pointer, only if the catalogs may have changed.
func (w *Watch) Identify(ctx context.Context, maxAge time.Duration) (*catalog.Identity, error) {
	digest, err := w.digest(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	return w.identifyUnder(ctx, digest)
}

// identifyUnder reads the ids, unless it last did so under this digest.
func (w *Watch) identifyUnder(ctx context.Context, digest wire.ID) (_ *catalog.Identity, err error) {
	w.identifying.Lock()
	defer w.identifying.Unlock()
	now, last := sighting{server: w.db.Reached(), source: w.Deployment()}, w.sighting.Load()
	if last.server == now.server && last.digest == digest && last.source == now.source {
		return &last.Identity, nil
	}
	now.digest, err = w.read(ctx, func(in catalog.Reader) (err error) {
		if now.Identity, err = in.Identify(ctx, &now.source.Set); err != nil {
			return err
		}
		now.Caches, err = in.CacheIDs(ctx, now.source)
		return err
	})
	if err != nil {
		return nil, err
	}
	w.sighting.Store(&now)
	return &now.Identity, nil
}

// seen returns the identity last read, unless a newer connection has reached another server.
func (w *Watch) seen() *catalog.Identity {
	last := w.sighting.Load()
	if last.server != w.db.Reached() {
		return &w.unseen
	}
	return &last.Identity
}

// Expect notes what the fleet's worker has announced, which may be nil, and returns the subject that a filter must have to serve this process.
func (w *Watch) Expect(a *wire.Announcement) (subject string) {
	if !w.filtering.Load() {
		w.filtering.Store(true)
		w.doubt.Ring()
	}
	last := w.announced.Load()
	if a != nil && (last == nil || last.Scan != a.Header.Scan || last.Generation != a.Header.Generation) {
		w.announced.Store(&a.Header)
		w.doubt.Ring() // so that it has looked by the time of the new filter's proof
	}
	return w.Deployment().Subject
}

// keptPlan is a plan, and the ids and description that it was made under.
type keptPlan struct {
	*columnkey.Plan
	seen *catalog.Identity
	of   *table.Namespace
}

// Plan says how a filter with some coverage answers for a namespace. It is cheap while neither changes.
func (w *Watch) Plan(namespace *table.Namespace, coverage *wire.Coverage) *columnkey.Plan {
	seen := w.seen()
	if kept := w.namespaces[namespace.Name].plan.Load(); kept != nil && kept.Coverage == coverage && kept.seen == seen && kept.of == namespace {
		return kept.Plan
	}
	var needs []wire.Column
	ids := seen.ColumnIDs()
	for _, t := range namespace.All() {
		need := t.Keyed()
		need.Scope = t.ScopeName()
		needs = append(needs, need)
		if !t.Rule.Deterministic {
			ids = nil // another namespace may have an id for this column, under a rule that the key does follow
		}
	}
	plan := columnkey.NewPlan(coverage, needs, ids)
	w.namespaces[namespace.Name].plan.Store(&keptPlan{plan, seen, namespace})
	return plan
}

// WhyUnserved explains a namespace's plan that does not serve.
func (w *Watch) WhyUnserved(namespace *table.Namespace, plan *columnkey.Plan) (wire.StaleReason, error) {
	reason, problem := wire.NotCovered, namespace.Problem
	if plan.Foreign {
		reason = wire.WrongSource
	}
	for _, c := range w.seen().Columns {
		if slices.ContainsFunc(namespace.All(), func(t table.Table) bool { return t.Is(c.Column) }) {
			problem = cmp.Or(problem, c.Problem)
		}
	}
	switch {
	case problem != nil:
		return reason, w.Explain(problem)
	case plan.Foreign || plan.Lacks == nil:
		fault := wire.WrongSource.Fault("")
		return wire.WrongSource, cure.With(errors.New(fault.Cause), "%s", fault.Cure)
	}
	return reason, cure.With(errors.New("the filter does not cover "+plan.Lacks.String()),
		"the next rebuild brings it, provided that the active worker has this namespace too")
}
