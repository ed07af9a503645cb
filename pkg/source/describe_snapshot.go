package source

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/wire"
)

// The digest can return to an earlier value, as when an index is created and dropped. So a reading is
// never filed under a digest that was read before or after it, but under the one of its own snapshot.

// snapshot is a transaction in which the catalogs stand still. Its holder must not wait for
// another connection of the control pool, since the pool may be full of snapshots.
type snapshot struct {
	querier
	db *DB
}

func (db *DB) inSnapshot(ctx context.Context, read func(snapshot) error) error {
	return db.onPrimary(ctx, db.control, func(conn *pgx.Conn) error {
		options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
		return pgx.BeginTxFunc(ctx, conn, options, func(tx pgx.Tx) error { return read(snapshot{tx, db}) })
	})
}

// read makes a reading of the catalogs, and returns the digest to file it under.
func (w *Watch) read(ctx context.Context, read func(snapshot) error) (under wire.ID, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err = w.db.inSnapshot(ctx, func(in snapshot) error {
		batch := &pgx.Batch{}
		digest := w.queueDigest(batch)
		if err := in.SendBatch(pgsession.Uncounted(ctx), batch).Close(); err != nil {
			return err
		}
		under = *digest
		return read(in)
	})
	return under, err
}
