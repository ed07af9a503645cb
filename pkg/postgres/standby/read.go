package standby

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
)

// This file has the statements that read the primary and the server at the look-up URL. It judges nothing.

// identityColumns say which server this is: its system, database and start time, and then the fields of timelines.
// A WAL file's name begins with its timeline, in hex.
const identityColumns = `
	(SELECT system_identifier FROM pg_catalog.pg_control_system()),
	(SELECT oid FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database()),
	(extract(epoch FROM pg_catalog.pg_postmaster_start_time()) * 1000000)::int8,
	CASE WHEN pg_catalog.pg_is_in_recovery() THEN 0
		ELSE ('x' || pg_catalog.left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8))::bit(32)::int8 END,
	coalesce((SELECT received_tli FROM pg_catalog.pg_stat_wal_receiver WHERE status = 'streaming'), 0),
	pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE')`

// noteSQL reads the primary's identity, position and settings. At the start of a WAL page, the insert position lies past
// the page's header, which has 40 bytes in a segment's first page and 24 in any other. An idle standby would never get
// that far, so the header is taken off.
const noteSQL = `SELECT` + identityColumns + `,
	position - CASE WHEN position % bytes_per_wal_segment = 40 THEN 40 WHEN position % wal_block_size = 24 THEN 24 ELSE 0 END,
	(SELECT coalesce(string_agg(quote_ident(name), ','), '') FROM unnest(current_schemas(false)) name),
	current_setting('TimeZone')
	FROM pg_catalog.pg_control_init(), LATERAL (SELECT (pg_catalog.pg_current_wal_insert_lsn() - '0/0')::int8) insertion(position)`

// settingsSQL makes its settings for one transaction, so that a pooler hands none of them to its next client.
const settingsSQL = `SELECT pg_catalog.set_config(name, value, true) FROM (VALUES
	('row_security', 'off'), ('jit', 'off'), ('enable_seqscan', 'off'),
	('search_path', $1), ('TimeZone', $2), ('statement_timeout', $3)) settings(name, value)`

const positionSQL = `SELECT pg_catalog.pg_is_in_recovery(), coalesce(pg_catalog.pg_last_wal_replay_lsn() - '0/0', 0)::int8`

const identitySQL = `SELECT` + identityColumns + `, pg_catalog.current_setting('default_transaction_read_only')::bool, current_user`

// settings are those of the primary's sessions that can change what a look-up means.
type settings struct{ searchPath, timeZone string }

// reading is all that one transaction learned about the server at the look-up URL.
type reading struct {
	sighting
	timelines         timelines
	readOnlyByDefault bool
	role              string // behind a pooler, it need not be the URL's
}

// scanIdentity reads a row that has identityColumns, and then the columns in rest.
func scanIdentity(row pgx.Row, rest ...any) (id identity, t timelines, err error) {
	columns := []any{&id.system, &id.database, &id.started, &t.writing, &t.streaming, &t.seesReceiver}
	err = row.Scan(append(columns, rest...)...)
	id.timeline = t.current()
	return id, t, err
}

func (s *Server) readPrimary(ctx context.Context) (note, settings, error) {
	n := note{asked: s.now()}
	var found settings
	err := s.db.ReadPrimary(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		n.identity, _, err = scanIdentity(conn.QueryRow(ctx, noteSQL), &n.position, &found.searchPath, &found.timeZone)
		return err
	})
	if err != nil {
		return note{}, settings{}, fmt.Errorf("read the primary's position: %w", err)
	}
	return n, found, nil
}

// transact runs look-ups at the URL, in one transaction and one round trip, between two readings of the server.
//
// The position is read first, so that the look-ups see at least that much. The identity is read last: a server never
// returns to a timeline that it has left, so if it is on the right one then, the position and the look-ups were too.
func (s *Server) transact(ctx context.Context, with settings, lookups []*pgx.QueuedQuery) (reading, error) {
	var seen reading
	var beganInRecovery bool

	batch := &pgx.Batch{}
	// Under a stricter default level, the look-ups would use a snapshot from before the position was read.
	batch.Queue("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY")
	batch.Queue(settingsSQL, with.searchPath, with.timeZone, fmt.Sprint(Timeout.Milliseconds()))
	if len(lookups) > 0 {
		s.db.QueueTurn(batch)
	}
	batch.Queue(positionSQL).QueryRow(func(row pgx.Row) error { return row.Scan(&beganInRecovery, &seen.position) })
	batch.QueuedQueries = append(batch.QueuedQueries, lookups...)
	batch.Queue(identitySQL).QueryRow(func(row pgx.Row) (err error) {
		seen.identity, seen.timelines, err = scanIdentity(row, &seen.readOnlyByDefault, &seen.role)
		return err
	})
	batch.Queue("COMMIT")

	err := s.pool.SendBatch(ctx, batch).Close()
	if pgurl.RefusedByDemand(err) {
		return reading{}, fmt.Errorf("%w: %w", Unwanted, err)
	}
	if err != nil {
		return reading{}, cure.With(err, "check that server, and its role's grants; `vacancy doctor` tries it")
	}
	seen.answered = s.now()
	seen.inRecovery = seen.timelines.inRecovery()
	seen.promoted = beganInRecovery && !seen.inRecovery
	return seen, nil
}
