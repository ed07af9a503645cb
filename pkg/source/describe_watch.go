package source

import (
	"context"
	"fmt"
	"log/slog"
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
	// lookEvery is longer, since each look opens a connection.
	lookEvery = 3 * time.Second
	lookGap   = 100 * time.Millisecond
)

// Watch keeps a Source up to date, so that the confirming query follows a
// change of type, collation, index or size, and a restore into another cluster.
// It also follows the source's identity on the server that the URL leads to.
type Watch struct {
	db      *DB
	current atomic.Pointer[Source]
	specs   []Spec

	seen    atomic.Pointer[Identity]
	doubted atomic.Pointer[wire.ID] // the last id that was not the one seen
	doubt   pace.Bell
	harm    atomic.Pointer[error]
}

// NewWatch starts from s. Its tables stay those of the same qualified names.
func NewWatch(db *DB, s *Source) *Watch {
	w := &Watch{db: db, doubt: pace.NewBell()}
	w.seen.Store(&Identity{})
	w.doubted.Store(&wire.ID{})
	w.current.Store(s)
	for _, t := range s.Tables {
		spec := t.spec
		spec.Table = t.SQL()
		w.specs = append(w.specs, spec)
	}
	return w
}

// Source returns the latest description.
func (w *Watch) Source() *Source { return w.current.Load() }

// Sees reports whether id is the source id that this process last read on its own
// URL. A physical copy of a database shares all else with it. While Postgres cannot
// be reached, the last reading stands; a new mismatch has it look again at once.
func (w *Watch) Sees(id wire.ID) bool {
	if id == w.seen.Load().ID && id != (wire.ID{}) {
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

// Harm returns why the application's writes were failing at the last look, if they were.
func (w *Watch) Harm() error {
	if harm := w.harm.Load(); harm != nil {
		return *harm
	}
	return nil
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

// Run follows the catalogs until ctx ends.
func (w *Watch) Run(ctx context.Context, log *slog.Logger) error {
	var looker sync.WaitGroup
	defer looker.Wait()
	looker.Go(func() {
		for ok := true; ok; ok = pace.Sleep(ctx, lookGap) && w.doubt.Wait(ctx, lookEvery) {
			if err := w.look(ctx); err != nil {
				log.Debug("could not read the source id", "error", err)
			}
		}
	})
	var described, warned string
	for pace.Sleep(ctx, watchEvery) {
		if harm, err := w.db.Harm(ctx, w.Source()); err == nil {
			w.harm.Store(&harm)
		}
		shape, err := w.refresh(ctx, described)
		if err == nil {
			described = shape
		} else if hint.Of(err) != "" && shape != warned { // and not just a lost connection
			warned = shape
			log.Warn("the table has changed, and checks keep to its earlier rule", "error", hint.Line(err))
		}
	}
	return nil
}

// refresh describes the source again if its shape is no longer the given one.
func (w *Watch) refresh(ctx context.Context, described string) (shape string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	tables := make([]string, len(w.specs))
	for i, spec := range w.specs {
		tables[i] = spec.Table
	}
	err = w.db.control.QueryRow(ctx, `
		SELECT concat_ws('|', (SELECT system_identifier FROM pg_catalog.pg_control_system()), string_agg(concat_ws(':', t,
		  EXISTS (`+claimedSQL+` AND objid = t),
		  (SELECT length(relpages::text) || '/' || (relpages > 15) FROM pg_catalog.pg_class WHERE oid = t),
		  (SELECT sum(xmin::text::bigint) FROM pg_catalog.pg_attribute WHERE attrelid = t),
		  (`+strings.ReplaceAll(treeSQL, "$1", "t")+`
		   SELECT count(*) || '/' || sum(indexrelid::bigint + indisvalid::int + indisready::int)
		   FROM tree LEFT JOIN pg_catalog.pg_index ON indrelid = tree.oid)), ','))
		FROM (SELECT to_regclass(name)::oid FROM unnest($1::text[]) name) tables(t)`, tables).Scan(&shape)
	if err != nil {
		return "", fmt.Errorf("read the table's shape: %w", err)
	}
	cacheID, err := w.db.specsCacheID(ctx, w.specs)
	if err != nil {
		return "", err
	}
	if shape += cacheID.String(); shape == described {
		return shape, nil
	}
	s, err := w.db.Describe(ctx, w.specs)
	if err != nil {
		return shape, err
	}
	s.Own = w.Source().Own
	w.current.Store(s)
	return shape, nil
}
