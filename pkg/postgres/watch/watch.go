// Package watch keeps a process's description of its tables up to date, through DDL and failover.
package watch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// watchEvery is as seldom as lets a fault show within five seconds.
	watchEvery = 3500 * time.Millisecond
	// redescribeGap keeps a namespace from being described without pause, while its look-ups fail or its catalogs churn.
	redescribeGap = 250 * time.Millisecond
)

// Watch keeps a deployment's description up to date, so that the confirming query follows a
// change of type, collation, index or size, and a restore into another cluster.
// It also follows the source's identity on the server that the URL leads to.
type Watch struct {
	rest           *idle.Switch
	db             *primary.DB
	current        atomic.Pointer[table.Deployment]
	storing        sync.Mutex
	namespaces     map[string]*watched
	publication    atomic.Pointer[slot.Publication]
	publishedUnder wire.ID // the digest under which Run last read that
	catalogs       atomic.Pointer[catalogs]
	reading        singleflight.Group // of the digest, for requests
	heard          wire.ID            // the worker's last digest, under storing
	changed        wait.Bell          // the catalogs

	identifying sync.Mutex
	sighting    atomic.Pointer[sighting]
	unseen      catalog.Identity // stays empty
	doubt       wait.Bell
	filtering   atomic.Bool // some filter needs the ids
	announced   atomic.Pointer[wire.Header]
}

// watched is held while its namespace is being described.
type watched struct {
	sync.Mutex
	under    atomic.Pointer[wire.ID] // the digest that it was last described under
	failedAt time.Time
	plan     atomic.Pointer[keptPlan]
}

// New starts from s. Its tables stay those of the same qualified names, while they exist.
func New(db *primary.DB, s *table.Deployment, resting *idle.Switch) *Watch {
	w := &Watch{db: db, rest: resting, changed: wait.NewBell(), doubt: wait.NewBell(), namespaces: map[string]*watched{}}
	w.catalogs.Store(&catalogs{})
	w.sighting.Store(&sighting{})
	w.publication.Store(&slot.Publication{})
	w.current.Store(s)
	for _, n := range s.Namespaces {
		w.namespaces[n.Name] = &watched{}
		w.namespaces[n.Name].under.Store(&wire.ID{})
	}
	return w
}

// Deployment returns the latest description.
func (w *Watch) Deployment() *table.Deployment { return w.current.Load() }

// Publication returns the publication as it was at the last look.
func (w *Watch) Publication() slot.Publication { return *w.publication.Load() }

// Explain returns a column's problem or, if that is only that updates are off, the reason why they are.
func (w *Watch) Explain(problem error) error {
	if errors.Is(problem, catalog.ErrUpdatesOff) {
		return cmp.Or(w.Publication().Paused(), problem)
	}
	return problem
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
		known, pause := w.catalogs.Load(), watchEvery
		if err == nil {
			pause -= time.Since(known.vouched)
			w.review(ctx, known.digest)
			w.warnOfProblems(log, warned)
		}
		wait.Sleep(ctx, redescribeGap)
		w.rest.Wait(ctx, w.changed, pause-redescribeGap)
	}
	return nil
}

// review reads the publication, the descriptions and the ids again, unless they were read under this digest.
// A description that failed is always tried again, since its cure may be a change that the digest does not cover.
func (w *Watch) review(ctx context.Context, digest wire.ID) {
	if w.publishedUnder != digest {
		w.readPublication(ctx)
	}
	for _, n := range w.Deployment().Namespaces {
		w.refresh(ctx, n.Name, digest)
	}
	if w.filtering.Load() {
		_, _ = w.identifyUnder(ctx, digest) // the next review tries again
	}
}

func (w *Watch) readPublication(ctx context.Context) {
	var p slot.Publication
	under, err := w.read(ctx, func(in catalog.Reader) (err error) {
		p, err = slot.ReadPublication(ctx, in, w.Deployment().Tables)
		return err
	})
	if err == nil { // otherwise the next review tries again
		w.publication.Store(&p)
		w.publishedUnder = under
	}
}

func (w *Watch) warnOfProblems(log *slog.Logger, warned map[string]string) {
	for _, n := range w.Deployment().Namespaces {
		var problem string
		if n.Problem != nil {
			problem = cure.Line(table.InNamespace(n.Name, n.Problem))
		}
		if problem != "" && problem != warned[n.Name] {
			log.Warn("the table has changed, and cannot be described", "error", problem)
		}
		warned[n.Name] = problem
	}
}

// refresh describes a namespace again, unless it is sound and was described under this digest.
func (w *Watch) refresh(ctx context.Context, name string, digest wire.ID) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	if *n.under.Load() != digest || w.Deployment().Namespace(name).Problem != nil {
		_ = w.describe(ctx, name) // the next review tries again
	}
}

// Redescribe describes a namespace at once, after a look-up has found that the description stale
// may be out of date. It reports whether there is now another statement to try.
func (w *Watch) Redescribe(ctx context.Context, name string, stale *table.Namespace) bool {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	changed := func() bool { return w.Deployment().Namespace(name).AsksOtherwise(stale) }
	if !changed() && time.Since(n.failedAt) > redescribeGap {
		_ = w.describe(ctx, name) // the look-up has an error of its own
		if !changed() {
			n.failedAt = time.Now()
		}
	}
	return changed()
}

// describe replaces a namespace's description or, if the tables are at fault, records why it cannot.
// An error means that it did neither.
func (w *Watch) describe(ctx context.Context, name string) error {
	before := w.Deployment().Namespace(name)
	subject, err := catalog.Subject(ctx, w.db)
	if err != nil {
		return err
	}
	next := &table.Namespace{Name: name}
	digest, err := w.read(ctx, func(in catalog.Reader) (err error) {
		next.Description, err = in.Draft(ctx, before.Specs)
		return err
	})
	if err == nil {
		err = catalog.Complete(ctx, w.db, next.Description)
	}
	if err != nil {
		// An error with no cure is a lost connection or a passing lock, and says nothing of the tables.
		if cure.Of(err) == "" && len(before.Tables) > 0 {
			return err
		}
		next.Description, next.Problem = before.Description, err
	}

	w.storing.Lock()
	defer w.storing.Unlock()
	namespaces := slices.Clone(w.Deployment().Namespaces)
	namespaces[slices.Index(namespaces, before)] = next
	d := w.Deployment().With(namespaces)
	d.Subject = subject
	w.db.SetTurns(d.Locks().Turns())
	w.current.Store(d)
	w.namespaces[name].under.Store(&digest)
	if next.Columns() != before.Columns() || len(next.Tables) != len(before.Tables) {
		w.doubt.Ring()
	}
	return nil
}
