package source

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// Server names the run of the server that the URL last led to, as Backend does.
// It costs no query.
func (db *DB) Server() string { return *db.server.Load() }

// SlotElsewhere is the state of the deployment's slot on a host that need not be
// the primary.
type SlotElsewhere struct {
	Server  string // as Backend names it
	Standby bool
	// Holds is set if the slot is there, and keeps WAL and old catalog rows. One that
	// Postgres has invalidated does not, and one that Postgres synchronises is left out.
	Holds     bool
	Active    bool
	Confirmed pglogrepl.LSN
}

// SlotOn reads the slot's state over a short connection to host.
func (db *DB) SlotOn(ctx context.Context, host *pgx.ConnConfig) (slot SlotElsewhere, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	conn, err := db.visit(ctx, host)
	if err != nil {
		return slot, err
	}
	defer Hangup(conn.PgConn())
	err = conn.QueryRow(ctx, `
		SELECT (`+serverSQL+`), standby, s.slot_name IS NOT NULL, coalesce(s.active, false), coalesce(s.confirmed_flush_lsn, '0/0')::text
		FROM pg_catalog.pg_is_in_recovery() standby LEFT JOIN pg_catalog.pg_replication_slots s
		  ON s.slot_name = $1 AND s.database = current_database() AND s.plugin = 'pgoutput'
		 AND s.wal_status IS DISTINCT FROM 'lost' AND to_jsonb(s) ->> 'invalidation_reason' IS NULL
		 AND NOT (standby AND to_jsonb(s) @> '{"synced": true}')`, db.name).
		Scan(&slot.Server, &slot.Standby, &slot.Holds, &slot.Active, &slot.Confirmed)
	if err != nil {
		return slot, fmt.Errorf("read slot %s: %w", db.name, err)
	}
	return slot, nil
}
