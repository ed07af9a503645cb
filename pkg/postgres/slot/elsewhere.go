package slot

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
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

// Leftover is a deployment in this database that has a publication, and no worker on its slot.
type Leftover struct {
	Name, Database string
	HasSlot        bool
}

// Leftovers lists them, the deployment of db among them if it is one.
func Leftovers(ctx context.Context, db *primary.DB) ([]Leftover, error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	rows, _ := db.Control().Query(ctx, `SELECT pubname::text, current_database()::text, s.slot_name IS NOT NULL
		FROM pg_catalog.pg_publication p LEFT JOIN pg_catalog.pg_replication_slots s ON slot_name = pubname AND database = current_database()
		WHERE starts_with(obj_description(p.oid, 'pg_publication'), $1) AND s.active IS NOT true ORDER BY 1`, PublicationMark)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Leftover])
	if err != nil {
		return nil, fmt.Errorf("look for other deployments: %w", err)
	}
	return found, nil
}

// Problem says what it is, with the cure.
func (l Leftover) Problem() error {
	what := "a publication"
	if l.HasSlot {
		what = "a publication, and a slot that keeps WAL,"
	}
	return cure.With(fmt.Errorf("deployment %s has %s in database %s, and no worker", l.Name, what, table.Quote(l.Database)),
		"start it or, if you are done with it, run `vacancy detach --name %s`", l.Name)
}
