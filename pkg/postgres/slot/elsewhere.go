package slot

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// Elsewhere is the state of the deployment's slot on a host that need not be
// the primary.
type Elsewhere struct {
	Server  string // as Backend names it
	Standby bool
	// Holds is set if the slot is there, and keeps WAL and old catalog rows. One that
	// Postgres has invalidated does not, and one that Postgres synchronises is left out.
	Holds     bool
	Active    bool
	Confirmed pglogrepl.LSN
}

// ReadOn reads the slot's state over a short connection to host.
func ReadOn(ctx context.Context, db *primary.DB, host *pgx.ConnConfig) (slot Elsewhere, err error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	conn, err := db.Visit(ctx, host)
	if err != nil {
		return slot, err
	}
	defer primary.Hangup(conn.PgConn())
	err = conn.QueryRow(ctx, `
		SELECT (`+primary.ServerSQL+`), standby, s.slot_name IS NOT NULL, coalesce(s.active, false), coalesce(s.confirmed_flush_lsn, '0/0')::text
		FROM pg_catalog.pg_is_in_recovery() standby LEFT JOIN pg_catalog.pg_replication_slots s
		  ON s.slot_name = $1 AND s.database = current_database() AND s.plugin = 'pgoutput'
		 AND s.wal_status IS DISTINCT FROM 'lost' AND to_jsonb(s) ->> 'invalidation_reason' IS NULL
		 AND NOT (standby AND to_jsonb(s) @> '{"synced": true}')`, db.Name()).
		Scan(&slot.Server, &slot.Standby, &slot.Holds, &slot.Active, &slot.Confirmed)
	if err != nil {
		return slot, fmt.Errorf("read slot %s: %w", db.Name(), err)
	}
	return slot, nil
}
