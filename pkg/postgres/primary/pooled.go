package primary

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
)

// A process with no filter needs no replication, so it can work through a pooler. Any transaction may then
// reach another session, or another server. So each look-up makes its own settings, and reads where it is.

const settingsKey = "vacancy.settings"

// OpenForLookups is Open for a process that only asks about names, whose URL may lead to a pooler.
func OpenForLookups(ctx context.Context, url, name string) (*DB, error) {
	db, err := Open(ctx, url, name)
	if metPooler(err) {
		return open(ctx, url, name, true)
	}
	return db, err
}

// metPooler reports whether a connection failed because it leads to a pooler.
// PgBouncer answers a setting that it does not know as a protocol violation.
func metPooler(err error) bool {
	return errors.Is(err, pgsession.ErrPooled) || Code(err) == protocolViolation
}

// configurePooled has each connection from config remember settings, for prelude to make.
func (db *DB) configurePooled(config *pgx.ConnConfig, settings map[string]string) {
	maps.Copy(settings, sessionSettings())
	delete(settings, "plan_cache_mode") // no plan is kept, and one for the values given is no dearer to make
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()[settingsKey] = settings
		return db.identifyServer(ctx, conn)
	}
}

// Prelude returns what must come before look-ups on conn, in their transaction. That is nothing, unless it leads to a pooler.
func (db *DB) Prelude(conn *pgx.Conn) *pgx.Batch {
	batch := &pgx.Batch{}
	settings, pooled := conn.PgConn().CustomData()[settingsKey].(map[string]string)
	if !pooled {
		return batch
	}
	db.QueueTurn(batch) // before lock_timeout is set, which is meant for tables
	names := slices.Collect(maps.Keys(settings))
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = settings[name]
	}
	batch.Queue(`SELECT pg_catalog.pg_is_in_recovery(), pg_catalog.current_setting('default_transaction_read_only')::bool,
		count(pg_catalog.set_config(name, value, true)) FROM unnest($1::text[], $2::text[]) settings(name, value)`, names, values).
		QueryRow(func(row pgx.Row) error {
			var standby, readOnly bool
			if err := row.Scan(&standby, &readOnly, nil); err != nil || !standby && (!readOnly || !db.target.Writable) {
				return err
			}
			return cure.With(ErrReadOnly, "have the pooler at --database-url lead to the writable primary")
		})
	return batch
}

// Pooled reports whether the URL leads through a pooler, which cannot carry replication.
func (db *DB) Pooled() bool { return db.pooled }
