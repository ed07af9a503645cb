package source

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	watchEvery = 2 * time.Second
	// redescribeGap keeps look-ups that go on failing from describing a namespace without pause.
	redescribeGap = 250 * time.Millisecond
)

// Watch keeps a Source up to date, so that the confirming query follows a
// change of type, collation, index or size, and a restore into another cluster.
// It also follows the source's identity on the server that the URL leads to.
type Watch struct {
	db         *DB
	current    atomic.Pointer[Source]
	storing    sync.Mutex
	namespaces map[string]*watched
	harm       atomic.Pointer[error]

	seen      atomic.Pointer[Identity]
	doubted   atomic.Pointer[wire.ID] // the last id that was not the one seen
	doubt     pace.Bell
	announced atomic.Pointer[wire.Header]
}

// watched is held while its namespace is being described.
type watched struct {
	sync.Mutex
	shape    string // of the catalogs when it was last described
	failedAt time.Time
}

// NewWatch starts from s. Its tables stay those of the same qualified names, unless they are optional.
func NewWatch(db *DB, s *Source) *Watch {
	w := &Watch{db: db, doubt: pace.NewBell(), namespaces: map[string]*watched{}}
	w.seen.Store(&Identity{})
	w.doubted.Store(&wire.ID{})
	w.current.Store(s)
	for name := range s.namespaces {
		w.namespaces[name] = &watched{}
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
	for pace.Sleep(ctx, watchEvery) {
		if harm, err := w.db.Harm(ctx, w.Source()); err == nil {
			w.harm.Store(&harm)
		}
		for _, name := range w.Source().order {
			w.refresh(ctx, name)
			var problem string
			if err := w.Source().namespaces[name].problem; err != nil {
				problem = hint.Line(InNamespace(name, err))
			}
			if problem != "" && problem != warned[name] {
				log.Warn("the table has changed, and checks keep to its earlier rule", "error", problem)
			}
			warned[name] = problem
		}
	}
	return nil
}

// refresh describes a namespace again if its shape has changed, or if the last try failed.
func (w *Watch) refresh(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	n := w.namespaces[name]
	n.Lock()
	defer n.Unlock()
	before := w.Source().namespaces[name]
	shape, err := w.db.readShape(ctx, before.specs)
	if err == nil && shape == n.shape && before.problem == nil {
		return
	}
	// With no answer at all, Postgres is out of reach. A refusal gets its cause and cure from describing.
	if (err == nil || Code(err) != "") && w.describe(ctx, name) {
		n.shape = shape
	}
}

// Redescribe describes a namespace at once, after a look-up has found the description stale
// to be out of date. It reports whether there is now another statement to try.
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
	before := w.Source().namespaces[name]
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
	if listColumns(part.Tables) != listColumns(before.Tables) {
		w.doubt.Ring()
	}
	return err == nil
}

// readShape digests what a description rests on, taking no lock on the tables.
func (db *DB) readShape(ctx context.Context, specs []Spec) (shape string, err error) {
	err = db.control.QueryRow(ctx, `
		SELECT concat_ws('|', (SELECT system_identifier FROM pg_catalog.pg_control_system()), string_agg(concat_ws(':', t,
		  EXISTS (`+claimedSQL+` AND objid = t), has_any_column_privilege(t, 'SELECT'), row_security_active(t),
		  (SELECT concat_ws('/', xmin, length(relpages::text), relpages > 15) FROM pg_catalog.pg_class WHERE oid = t),
		  (SELECT sum(xmin::text::bigint) FROM pg_catalog.pg_attribute WHERE attrelid = t),
		  (`+strings.ReplaceAll(treeSQL, "$1", "t")+`
		   SELECT count(*) || '/' || sum(indexrelid::bigint + indisvalid::int + indisready::int)
		   FROM tree LEFT JOIN pg_catalog.pg_index ON indrelid = tree.oid)), ','))
		FROM (SELECT to_regclass(name)::oid FROM unnest($1::text[]) name) tables(t)`, tableNames(specs)).Scan(&shape)
	if err != nil {
		return "", fmt.Errorf("read the table's shape: %w", err)
	}
	if !specs[0].Remember {
		return shape, nil
	}
	cacheID, err := db.specsCacheID(ctx, specs)
	return shape + cacheID.String(), err
}

func tableNames(specs []Spec) (names []string) {
	for _, spec := range specs {
		names = append(names, spec.Table)
	}
	return names
}
