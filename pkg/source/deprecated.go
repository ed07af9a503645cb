package source

import (
	"context"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/wire"
)

// ConfirmArgsExcluding is ConfirmArgs, with the id of a row to leave out for each name, or "".
//
// Deprecated: Use ConfirmArgsOwning.
func (s *Source) ConfirmArgsExcluding(names, scopes, ids []string) []any {
	return s.ConfirmArgsOwning(names, scopes, ids, nil)
}

// ScanForRebuild opens a scan for a filter with untagged keys.
//
// Deprecated: Use ScanFor.
func (db *DB) ScanForRebuild(ctx context.Context, s *Source, id wire.ID, waiting func(blocker string)) (*Scan, error) {
	// The id may be that of all the keyed columns, which Identify returns for such a source.
	if identity, err := db.Identify(ctx, s); err == nil && identity.ID == id {
		id = identity.untagged
	}
	return db.ScanFor(ctx, s, wire.Header{Source: id}, waiting)
}

// Names calls visit with every name, which is valid only during the call.
//
// Deprecated: Use Rows.
func (s *Scan) Names(visit func(name []byte) error) error {
	return s.Rows(func(_ *wire.Column, name []byte, _ bloom.Hash) error { return visit(name) })
}

// ExplainLookup adds the cure to the error of a confirming query.
//
// Deprecated: Use ExplainLookupIn.
func (w *Watch) ExplainLookup(err error) error { return w.ExplainLookupIn(w.Source(), err) }
