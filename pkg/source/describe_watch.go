package source

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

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
	catalogs   atomic.Pointer[catalogs]
	heard      wire.ID   // the worker's last digest, under storing
	changed    pace.Bell // the catalogs

	identifying sync.Mutex
	sighting    atomic.Pointer[sighting]
	unseen      Identity                // stays empty
	doubted     atomic.Pointer[wire.ID] // the last id that was not the one seen
	doubt       pace.Bell
	filtering   atomic.Bool // some filter needs the ids
	announced   atomic.Pointer[wire.Header]
}

// watched is held while its namespace is being described.
type watched struct {
	sync.Mutex
	under    atomic.Pointer[wire.ID] // the digest that was read before it was last described
	failedAt time.Time
}

// NewWatch starts from s. Its tables stay those of the same qualified names, unless they are optional.
func NewWatch(db *DB, s *Source) *Watch {
	w := &Watch{db: db, changed: pace.NewBell(), doubt: pace.NewBell(), namespaces: map[string]*watched{}}
	w.catalogs.Store(&catalogs{})
	w.sighting.Store(&sighting{})
	w.doubted.Store(&wire.ID{})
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
	var reviewed wire.ID // the digest under which all was last found well
	warned := map[string]string{}
	for ctx.Err() == nil {
		var err error
		if time.Since(w.catalogs.Load().vouched) >= watchEvery {
			_, err = w.digest(ctx, 0)
		}
		known, wait := w.catalogs.Load(), watchEvery
		if err == nil {
			wait -= time.Since(known.vouched)
		}
		if digest := known.digest; err == nil && digest != reviewed {
			if w.review(ctx, digest) {
				reviewed = digest
			}
			w.warnOfProblems(log, warned)
		}
		pace.Sleep(ctx, redescribeGap)
		w.Rest.Wait(ctx, w.changed, wait-redescribeGap)
	}
	return nil
}

// review makes the dear readings, after the catalogs have changed. It reports whether all is well. If not, the
// cure may lie outside the digest, as when a table that has been renamed away is mended, so they are made again.
func (w *Watch) review(ctx context.Context, digest wire.ID) (well bool) {
	harm, err := w.db.Harm(ctx, w.Source())
	if err == nil {
		w.harm.Store(&harm)
	}
	well = err == nil && harm == nil
	for _, name := range w.Source().order {
		well = w.refresh(ctx, name, digest) && well
	}
	if w.filtering.Load() {
		_, err = w.Identify(ctx, watchEvery)
	}
	return well && err == nil
}

func (w *Watch) warnOfProblems(log *slog.Logger, warned map[string]string) {
	for name, part := range w.Source().namespaces {
		var problem string
		if part.problem != nil {
			problem = hint.Line(InNamespace(name, part.problem))
		}
		if problem != "" && problem != warned[name] {
			log.Warn("the table has changed, and checks keep to its earlier rule", "error", problem)
		}
		warned[name] = problem
	}
}

// refresh describes a namespace again, unless it is sound and was described under this digest. It reports whether that is now so.
func (w *Watch) refresh(ctx context.Context, name string, digest wire.ID) bool {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	if *n.under.Load() == digest && w.Source().namespaces[name].problem == nil {
		return true
	}
	return w.describe(ctx, name)
}

// Redescribe describes a namespace at once, after a look-up has found that the description stale
// may be out of date. It reports whether there is now another statement to try.
func (w *Watch) Redescribe(ctx context.Context, name string, stale *Source) bool {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	changed := func() bool { return w.Source().namespaces[name].confirmSQL != stale.confirmSQL }
	if !changed() && time.Since(n.failedAt) > redescribeGap {
		w.describe(ctx, name)
		if !changed() {
			n.failedAt = time.Now()
		}
	}
	return changed()
}

// describe replaces a namespace's description or, if it cannot, records why.
func (w *Watch) describe(ctx context.Context, name string) (described bool) {
	before, digest := w.Source().namespaces[name], w.catalogs.Load().digest
	database, err := w.db.describeDatabase(ctx)
	if err != nil {
		return false
	}
	part, err := w.db.describeNamespace(ctx, before.specs)
	if err != nil {
		// An error with no cure is a lost connection or a passing lock, and says nothing of the tables.
		if hint.Of(err) == "" && before.Unusable() == nil {
			return false
		}
		part = &Source{Tables: before.Tables, absent: before.absent, specs: before.specs, confirmSQL: before.confirmSQL, cacheID: before.cacheID}
		part.problem = err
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
	return err == nil
}
