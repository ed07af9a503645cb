package source

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vacancy/vacancy/internal/postgres/rest"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// watchEvery is as seldom as lets a fault show within five seconds.
	watchEvery = 3500 * time.Millisecond
	// redescribeGap keeps a namespace from being described without pause, while its look-ups fail or its catalogs churn.
	redescribeGap = 250 * time.Millisecond
)

// Watch keeps a Source up to date, so that the confirming query follows a
// change of type, collation, index or size, and a restore into another cluster.
// It also follows the source's identity on the server that the URL leads to.
type Watch struct {
	// Rest, if it is set before any role is made, slows the process's periodic statements while traffic is low.
	Rest *rest.Switch

	db         *DB
	current    atomic.Pointer[Source]
	storing    sync.Mutex
	namespaces map[string]*watched
	harm       atomic.Pointer[error]
	harmless   wire.ID // the digest under which Run last found no harm
	catalogs   atomic.Pointer[catalogs]
	reading    singleflight.Group // of the digest, for requests
	heard      wire.ID            // the worker's last digest, under storing
	changed    pace.Bell          // the catalogs

	identifying sync.Mutex
	sighting    atomic.Pointer[sighting]
	unseen      Identity // stays empty
	doubt       pace.Bell
	filtering   atomic.Bool // some filter needs the ids
	announced   atomic.Pointer[wire.Header]
}

// watched is held while its namespace is being described.
type watched struct {
	sync.Mutex
	under    atomic.Pointer[wire.ID] // the digest that it was last described under
	failedAt time.Time
}

// NewWatch starts from s. Its tables stay those of the same qualified names, while they exist.
func NewWatch(db *DB, s *Source) *Watch {
	w := &Watch{db: db, changed: pace.NewBell(), doubt: pace.NewBell(), namespaces: map[string]*watched{}}
	w.catalogs.Store(&catalogs{})
	w.sighting.Store(&sighting{})
	w.current.Store(s)
	for name := range s.namespaces {
		w.namespaces[name] = &watched{}
		w.namespaces[name].under.Store(&wire.ID{})
	}
	return w
}

// Source returns the latest description.
func (w *Watch) Source() *Source { return w.current.Load() }

// Harm returns why the application's writes were failing at the last look, if they were.
func (w *Watch) Harm() error {
	if harm := w.harm.Load(); harm != nil {
		return *harm
	}
	return nil
}

// Run follows the catalogs until ctx ends.
func (w *Watch) Run(ctx context.Context, log *slog.Logger) error {
	var looker sync.WaitGroup
	defer looker.Wait()
	looker.Go(func() { w.keepLooking(ctx, log) })
	warned := map[string]string{}
	for ctx.Err() == nil {
		var err error
		if time.Since(w.catalogs.Load().vouched) >= watchEvery {
			_, err = w.digest(ctx, 0)
		}
		known, wait := w.catalogs.Load(), watchEvery
		if err == nil {
			wait -= time.Since(known.vouched)
			w.review(ctx, known.digest)
			w.warnOfProblems(log, warned)
		}
		pace.Sleep(ctx, redescribeGap)
		w.Rest.Wait(ctx, w.changed, wait-redescribeGap)
	}
	return nil
}

// review makes again each dear reading that was not made under this digest. So it does one that found
// a fault, since the cure may lie outside the digest, as when a table that has been renamed away is mended.
func (w *Watch) review(ctx context.Context, digest wire.ID) {
	if w.harmless != digest {
		w.lookForHarm(ctx)
	}
	for _, name := range w.Source().order {
		w.refresh(ctx, name, digest)
	}
	if w.filtering.Load() {
		_, _ = w.identifyUnder(ctx, digest) // the next review tries again
	}
}

func (w *Watch) lookForHarm(ctx context.Context) {
	var harm error
	under, err := w.read(ctx, func(in snapshot) (err error) {
		harm, err = w.db.findHarm(ctx, in, w.Source().Tables, false)
		return err
	})
	if w.harmless = (wire.ID{}); err != nil {
		return
	}
	w.harm.Store(&harm)
	if harm == nil {
		w.harmless = under
	}
}

func (w *Watch) warnOfProblems(log *slog.Logger, warned map[string]string) {
	for name, part := range w.Source().namespaces {
		var problem string
		if part.problem != nil {
			problem = hint.Line(InNamespace(name, part.problem))
		}
		if problem != "" && problem != warned[name] {
			log.Warn("the table has changed, and cannot be described", "error", problem)
		}
		warned[name] = problem
	}
}

// refresh describes a namespace again, unless it is sound and was described under this digest.
func (w *Watch) refresh(ctx context.Context, name string, digest wire.ID) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	if *n.under.Load() != digest || w.Source().namespaces[name].problem != nil {
		_ = w.describe(ctx, name) // the next review tries again
	}
}

// Redescribe describes a namespace at once, after a look-up has found that the description stale
// may be out of date. It reports whether there is now another statement to try.
func (w *Watch) Redescribe(ctx context.Context, name string, stale *Source) bool {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	changed := func() bool { return w.Source().namespaces[name].asksOtherwise(stale) }
	if !changed() && time.Since(n.failedAt) > redescribeGap {
		_ = w.describe(ctx, name) // the look-up has an error of its own
		if !changed() {
			n.failedAt = time.Now()
		}
	}
	return changed()
}

// asksOtherwise reports whether a look-up would go differently under s than under an earlier description.
func (s *Source) asksOtherwise(earlier *Source) bool {
	return s.confirmSQL != earlier.confirmSQL || s.Unusable() != nil && earlier.Unusable() == nil
}

// describe replaces a namespace's description or, if the tables are at fault, records why it cannot.
// An error means that it did neither.
func (w *Watch) describe(ctx context.Context, name string) error {
	before := w.Source().namespaces[name]
	database, err := w.db.describeDatabase(ctx)
	if err != nil {
		return err
	}
	var part *Source
	digest, err := w.read(ctx, func(in snapshot) (err error) {
		part, err = in.describeNamespace(ctx, before.specs)
		return err
	})
	if err == nil {
		err = w.db.tryNamespace(ctx, part)
	}
	if err != nil {
		// An error with no cure is a lost connection or a passing lock, and says nothing of the tables.
		if hint.Of(err) == "" && len(before.Tables) > 0 {
			return err
		}
		part = before.withProblem(err)
	}

	w.storing.Lock()
	defer w.storing.Unlock()
	parts := maps.Clone(w.Source().namespaces)
	parts[name] = part
	s := w.Source().madeOf(parts)
	s.systemID, s.database = database.systemID, database.database
	w.db.turns.Store(int64(s.locks().turns()))
	w.current.Store(s)
	w.namespaces[name].under.Store(&digest)
	if listColumns(part.Tables) != listColumns(before.Tables) {
		w.doubt.Ring()
	}
	return nil
}
