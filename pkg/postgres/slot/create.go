package slot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// PollLocksEvery is how often Vacancy looks at who waits for whom, while it makes a slot or scans.
	PollLocksEvery = 100 * time.Millisecond
	// IdleLimit is how long a connection that holds a slot may be silent, so that a frozen worker keeps nothing.
	IdleLimit = 6 * time.Second

	// A slot that is being made waits for every open writer. It keeps WAL and its name meanwhile, even once its client has gone,
	// so that wait has a limit. A short one could starve on a busy server, so it doubles.
	firstLockWait, longestLockWait = 4 * time.Second, 10 * time.Minute
)

// Kind is what a slot is made for.
type Kind int

// The kinds.
const (
	Permanent Kind = iota
	Temporary
	Exporting // temporary, and exports its snapshot
)

// Create creates a pgoutput slot on a replication connection, telling waiting of each open transaction that holds it up.
func Create(ctx context.Context, db *primary.DB, conn *pgconn.PgConn, name string, kind Kind, waiting func(blocker string),
) (created pglogrepl.CreateReplicationSlotResult, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel(nil)
	_, pid, err := primary.Backend(ctx, conn)
	if err != nil {
		return created, err
	}
	watcher.Go(func() {
		wait.Poll(ctx, PollLocksEvery, cancel, func() error {
			blocker, err := Blocker(ctx, db, pid)
			if err == nil {
				waiting(blocker)
			}
			return err
		})
	})
	watcher.Go(func() { wait.Poll(ctx, time.Second, cancel, func() error { return checkUnfinished(ctx, db, name) }) })

	options := pglogrepl.CreateReplicationSlotOptions{Temporary: kind != Permanent, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	if kind == Exporting {
		options.SnapshotAction = "EXPORT_SNAPSHOT"
	}
	for patience, again := firstLockWait, true; again; patience = min(2*patience, longestLockWait) {
		err = conn.Exec(ctx, fmt.Sprintf("SET lock_timeout = %d", patience.Milliseconds())).Close()
		if err == nil {
			created, err = pglogrepl.CreateReplicationSlot(ctx, conn, table.Quote(name), "pgoutput", options)
		}
		again = primary.Locked(err)
	}
	// Decoding must not time out on a lock. Any statement would end an exported snapshot.
	if err == nil && kind != Exporting {
		err = conn.Exec(ctx, "SET lock_timeout = 0").Close()
	}
	if err != nil {
		return created, fmt.Errorf("create slot %s: %w", name, wait.Because(ctx, err))
	}
	return created, nil
}

// checkUnfinished fails if a slot that is still being made keeps more than State.Limit.
func checkUnfinished(ctx context.Context, db *primary.DB, name string) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var retained, limit int64
	err := db.Control().QueryRow(ctx, `SELECT coalesce(max(pg_current_wal_lsn() - restart_lsn), 0)::bigint, `+limitSQL+`
		FROM pg_catalog.pg_replication_slots WHERE slot_name = $1`, name).Scan(&retained, &limit)
	if err != nil {
		return fmt.Errorf("read slot %s: %w", name, err)
	}
	return overLimit(retained, limit)
}

// Blocker describes the transaction that process pid is waiting for, or returns
// "". It leaves out the query text, which can hold a row's values.
func Blocker(ctx context.Context, db *primary.DB, pid uint32) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var blocker string
	err := db.Control().QueryRow(ctx, `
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
