package source

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/vacancy/vacancy/internal/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

// A physical copy of a database shares everything with the original but its source ids. So each
// process reads them on its own URL, and believes a filter only about the ids that it has seen there.

const (
	// lookEvery is longer than watchEvery, since each look opens a connection.
	lookEvery = 3 * time.Second
	lookGap   = 100 * time.Millisecond
)

func (w *Watch) keepLooking(ctx context.Context, log *slog.Logger) {
	for ok := true; ok; ok = pace.Sleep(ctx, lookGap) && w.doubt.Wait(ctx, lookEvery) {
		if err := w.look(ctx); err != nil {
			log.Debug("could not read the source id", "error", err)
		}
	}
}

// look reads the identity on a new connection: an old one stays with its server,
// wherever the URL has come to lead.
func (w *Watch) look(ctx context.Context) error {
	conn, err := w.db.Connect(ctx, nil)
	if err != nil {
		return err
	}
	defer Hangup(conn.PgConn())
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	identity, err := identify(ctx, conn, w.Source(), w.db.name)
	if err == nil {
		w.seen.Store(&identity)
	}
	return err
}

// Sees reports whether id is the source id of untagged keys that this process last read. While
// Postgres cannot be reached, the last reading stands; a new mismatch has it look again at once.
func (w *Watch) Sees(id wire.ID) bool {
	if id == w.seen.Load().untagged && id != (wire.ID{}) {
		return true
	}
	if *w.doubted.Load() != id {
		w.doubted.Store(new(id))
		w.doubt.Ring()
	}
	return false
}

// Problem returns why the source had no id when it was last read, if it had none.
func (w *Watch) Problem() error { return w.seen.Load().Problem }

// Expect returns the subject that a filter must have to serve this process, and whether its keys are
// tagged. A node takes whichever kind the fleet's worker last announced. a may be nil.
func (w *Watch) Expect(a *wire.Announcement) (subject string, tagged bool) {
	last := w.announced.Load()
	if a != nil && (last == nil || last.Scan != a.Header.Scan) {
		last = &a.Header
		w.announced.Store(last)
		w.doubt.Ring() // so that it has looked by the time of the new filter's proof
	}
	s := w.Source()
	if last == nil && s.tagged || last != nil && last.Coverage != nil {
		return s.taggedSubject(), true
	}
	return s.Subject(), false
}

// keptPlan is a plan, and the reading of the ids that it was made under.
type keptPlan struct {
	*columnkey.Plan
	seen *Identity
}

// Plan says how a filter with some coverage answers for a namespace. It is cheap while neither changes.
func (w *Watch) Plan(namespace *Source, coverage *wire.Coverage) *columnkey.Plan {
	seen := w.seen.Load()
	if kept := namespace.plan.Load(); kept != nil && kept.Coverage == coverage && kept.seen == seen {
		return kept.Plan
	}
	var needs []columnkey.Need
	ids := seen.columnIDs()
	for _, t := range namespace.all() {
		needs = append(needs, columnkey.Need{Schema: t.Schema, Table: t.Name, Name: t.Column.Name, Scope: t.scopeName(), Absent: t.absent})
		if !t.Rule.deterministic {
			ids = nil // another namespace may have an id for this column, under a rule that the key does follow
		}
	}
	plan := columnkey.NewPlan(coverage, needs, ids)
	namespace.plan.Store(&keptPlan{plan, seen})
	return plan
}

// WhyUnserved explains a namespace's plan that does not serve.
func (w *Watch) WhyUnserved(namespace *Source, plan *columnkey.Plan) (wire.StaleReason, error) {
	reason, problem := wire.NotCovered, namespace.problem
	if plan.Foreign {
		reason = wire.WrongSource
	}
	for _, c := range w.seen.Load().Columns {
		if slices.ContainsFunc(namespace.all(), func(t Table) bool { return t.is(c.Column) }) {
			problem = cmp.Or(problem, c.Problem)
		}
	}
	switch {
	case problem != nil:
		return reason, problem
	case plan.Foreign || plan.Lacks == nil:
		return wire.WrongSource, errors.New(wire.WrongSourceDetail)
	}
	lacks := wire.Column{Schema: plan.Lacks.Schema, Table: plan.Lacks.Table, Name: plan.Lacks.Name}
	return reason, hint.With(errors.New("the filter does not cover "+lacks.String()),
		"the next rebuild brings it, provided that the active worker has this namespace too")
}
