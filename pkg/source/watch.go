package source

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
)

const watchEvery = 2 * time.Second

// Watch keeps a Source up to date, so that the confirming query follows a
// change of type, collation, index or size, and a restore into another cluster.
type Watch struct {
	db      *DB
	current atomic.Pointer[Source]
	specs   []Spec
}

// NewWatch starts from s. Its tables stay those of the same qualified names.
func NewWatch(db *DB, s *Source) *Watch {
	w := &Watch{db: db}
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

// Run follows the catalogs until ctx ends.
func (w *Watch) Run(ctx context.Context, log *slog.Logger) error {
	var described, warned string
	for pace.Sleep(ctx, watchEvery) {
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
		  (SELECT length(relpages::text) || '/' || (relpages > 15) FROM pg_catalog.pg_class WHERE oid = t),
		  (SELECT sum(xmin::text::bigint) FROM pg_catalog.pg_attribute WHERE attrelid = t),
		  (SELECT sum(indexrelid::bigint) FROM pg_catalog.pg_index WHERE indrelid = t AND indisvalid)), ','))
		FROM (SELECT to_regclass(name)::oid FROM unnest($1::text[]) name) tables(t)`, tables).Scan(&shape)
	if err != nil {
		return "", fmt.Errorf("read the table's shape: %w", err)
	}
	if shape == described {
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
