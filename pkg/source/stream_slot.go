package source

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/internal/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

// serverSQL names one run of one server. It avoids ||, since finding that operator
// adds a tenth to what a new connection costs Postgres.
const serverSQL = `SELECT concat(system_identifier, '/', extract(epoch FROM pg_catalog.pg_postmaster_start_time()))
	FROM pg_catalog.pg_control_system()`

var errFunctionDenied = errors.New("identify the server")

// Backend identifies the process behind conn, which must be idle. A proxy may
// give the driver another pid.
func Backend(ctx context.Context, conn *pgconn.PgConn) (server string, pid uint32, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	results, err := conn.Exec(ctx, "SELECT ("+serverSQL+"), pg_backend_pid()").ReadAll()
	if Code(err) == insufficientPrivilege {
		return "", 0, fmt.Errorf("%w: %w", errFunctionDenied, err)
	}
	if err != nil {
		return "", 0, fmt.Errorf("identify the connection: %w", err)
	}
	row := results[0].Rows[0]
	number, err := strconv.ParseUint(string(row[1]), 10, 32)
	return string(row[0]), uint32(number), err
}

// Slot is the state of the deployment's replication slot.
type Slot struct {
	Server    string // as Backend names it
	Exists    bool
	Lost      bool   // Postgres has invalidated it
	Failover  bool   // standbys may keep a copy of it
	Holder    uint32 // the process streaming from it, or 0
	Confirmed pglogrepl.LSN
	Retained  int64 // bytes of WAL that it keeps
	Behind    int64 // bytes of WAL past Confirmed
	// Unsafe is set while streaming would harm the database.
	Unsafe  error
	Warning string
	// Uncapped is set while max_slot_wal_keep_size is unlimited.
	Uncapped bool

	// Synchronous is set while commits may wait for a standby. Every transaction
	// with an id below OldestXID has ended, and none has NextXID or above yet.
	Synchronous        bool
	OldestXID, NextXID uint64
}

// Slot reads the slot's state. A slot of the same name that is not this
// database's is an error.
func (db *DB) Slot(ctx context.Context) (Slot, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var slot Slot
	var foreign bool
	var standbys string
	err := db.control.QueryRow(ctx, `
		SELECT (`+serverSQL+`), s.slot_name IS NOT NULL,
		       s.slot_name IS NOT NULL AND (s.database IS DISTINCT FROM current_database() OR s.plugin <> 'pgoutput'),
		       coalesce(s.wal_status = 'lost' OR later ->> 'invalidation_reason' IS NOT NULL, false), coalesce(later -> 'failover' = 'true', false),
		       coalesce(s.active_pid, 0), coalesce(s.confirmed_flush_lsn, '0/0')::text,
		       coalesce(pg_current_wal_lsn() - s.restart_lsn, 0)::bigint,
		       greatest(pg_current_wal_lsn() - s.confirmed_flush_lsn, 0)::bigint,
		       current_setting('synchronous_standby_names'), current_setting('max_slot_wal_keep_size') = '-1',
		       pg_snapshot_xmin(now)::text::bigint,
		       pg_snapshot_xmax(now)::text::bigint + age(xid(pg_snapshot_xmax(now))) -- xmax itself can be below open transactions
		FROM pg_current_snapshot() now LEFT JOIN pg_catalog.pg_replication_slots s ON s.slot_name = `+pgsession.Literal(db.name)+`,
		     to_jsonb(s) later -- has the columns that only later versions do`).
		Scan(&slot.Server, &slot.Exists, &foreign, &slot.Lost, &slot.Failover, &slot.Holder, &slot.Confirmed, &slot.Retained, &slot.Behind,
			&standbys, &slot.Uncapped, &slot.OldestXID, &slot.NextXID)
	if err != nil {
		return slot, fmt.Errorf("read slot %s: %w", db.name, err)
	}
	if foreign {
		return slot, hint.With(fmt.Errorf("%w: %s", ErrForeignSlot, db.name), "choose another --name")
	}
	slot.Unsafe, slot.Synchronous = checkStandbys(standbys, db.name), standbys != ""
	slot.Uncapped = slot.Uncapped && !db.AcceptUncapped
	if slot.Uncapped {
		slot.Warning = walCapText + ": " + db.powers.Load().capWAL()
	}
	return slot, nil
}

// CreateSlot creates a pgoutput slot on conn, telling waiting of each open
// transaction that holds it up. A temporary slot exports its snapshot.
func (db *DB) CreateSlot(ctx context.Context, conn *pgconn.PgConn, name string, temporary bool, waiting func(blocker string),
) (created pglogrepl.CreateReplicationSlotResult, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	_, pid, err := Backend(ctx, conn)
	if err != nil {
		return created, err
	}
	watcher.Go(func() {
		poll(ctx, cancel, func() error {
			blocker, err := db.Blocker(ctx, pid)
			if err == nil {
				waiting(blocker)
			}
			return err
		})
	})
	options := pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	if temporary {
		options.SnapshotAction = "EXPORT_SNAPSHOT"
	}
	created, err = pglogrepl.CreateReplicationSlot(ctx, conn, quote(name), "pgoutput", options)
	if err != nil {
		return created, fmt.Errorf("create slot %s: %w", name, because(ctx, err))
	}
	return created, nil
}

// SetFailover says, on a replication connection, whether standbys may keep a copy of the slot. It needs Postgres 17.
func (db *DB) SetFailover(ctx context.Context, conn *pgconn.PgConn, failover bool) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if err := conn.Exec(ctx, fmt.Sprintf("ALTER_REPLICATION_SLOT %s (FAILOVER %t)", quote(db.name), failover)).Close(); err != nil {
		return fmt.Errorf("set whether slot %s is a failover slot: %w", db.name, err)
	}
	return nil
}

// ErrForeignSlot means that the deployment's name is in use on this server.
var ErrForeignSlot = errors.New("another database or program has a slot of this name")

// DropSlot drops the slot if it is this database's and no one holds it.
func (db *DB) DropSlot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	_, err := db.control.Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_catalog.pg_replication_slots
		WHERE slot_name = $1 AND database = current_database() AND plugin = 'pgoutput'`, db.name)
	if err != nil {
		return fmt.Errorf("drop slot %s: %w", db.name, err)
	}
	return nil
}

// Probe writes p into the WAL, in a transaction of its own that waits for no
// standby.
func (db *DB) Probe(ctx context.Context, p wire.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	const emit = `SELECT pg_catalog.pg_logical_emit_message(true, $1::text, $2::bytea)`
	if _, err := db.control.Exec(ctx, emit, db.name, wire.EncodeProbe(p)); err != nil {
		return fmt.Errorf("write probe: %w", err)
	}
	return nil
}

// Blocker describes the transaction that process pid is waiting for, or returns
// "". It leaves out the query text, which can hold a row's values.
func (db *DB) Blocker(ctx context.Context, pid uint32) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var blocker string
	err := db.control.QueryRow(ctx, `
		SELECT concat('transaction ', l.transactionid, ' (', coalesce(
		         'prepared as ' || quote_literal(p.gid),
		         concat_ws(', ', 'pid ' || a.pid, 'user ' || a.usename, 'application ' || nullif(a.application_name, ''),
		                   'open for ' || date_trunc('second', now() - a.xact_start))), ')')
		FROM pg_catalog.pg_locks l
		LEFT JOIN pg_catalog.pg_prepared_xacts p ON p.transaction = l.transactionid
		LEFT JOIN pg_catalog.pg_stat_activity a ON a.pid = ANY (pg_blocking_pids(l.pid))
		WHERE l.pid = $1 AND l.locktype = 'transactionid' AND NOT l.granted LIMIT 1`, pid).Scan(&blocker)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("look for a blocking transaction: %w", err)
	}
	return blocker, nil
}
