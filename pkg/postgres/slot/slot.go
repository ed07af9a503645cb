// Package slot makes, reads and removes what Vacancy installs in Postgres: a replication slot and a publication.
// It never alters a user's table.
package slot

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// PollLocksEvery is how often Vacancy looks at who waits for whom, while it makes a slot or scans.
const PollLocksEvery = 100 * time.Millisecond

// State is the state of the deployment's replication slot.
type State struct {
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

// Read reads the slot's state. A slot of the same name that is not this
// database's is an error.
func Read(ctx context.Context, db *primary.DB) (State, error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var slot State
	var foreign bool
	var standbys string
	err := db.Control().QueryRow(ctx, `
		SELECT (`+primary.ServerSQL+`), s.slot_name IS NOT NULL,
		       s.slot_name IS NOT NULL AND (s.database IS DISTINCT FROM current_database() OR s.plugin <> 'pgoutput'),
		       coalesce(s.wal_status = 'lost' OR later ->> 'invalidation_reason' IS NOT NULL, false), coalesce(later -> 'failover' = 'true', false),
		       coalesce(s.active_pid, 0), coalesce(s.confirmed_flush_lsn, '0/0')::text,
		       coalesce(pg_current_wal_lsn() - s.restart_lsn, 0)::bigint,
		       greatest(pg_current_wal_lsn() - s.confirmed_flush_lsn, 0)::bigint,
		       current_setting('synchronous_standby_names'), current_setting('max_slot_wal_keep_size') = '-1',
		       pg_snapshot_xmin(now)::text::bigint,
		       pg_snapshot_xmax(now)::text::bigint + age(xid(pg_snapshot_xmax(now))) -- xmax itself can be below open transactions
		FROM pg_current_snapshot() now LEFT JOIN pg_catalog.pg_replication_slots s ON s.slot_name = `+table.Literal(db.Name())+`,
		     to_jsonb(s) later -- has the columns that only later versions do`).
		Scan(&slot.Server, &slot.Exists, &foreign, &slot.Lost, &slot.Failover, &slot.Holder, &slot.Confirmed, &slot.Retained, &slot.Behind,
			&standbys, &slot.Uncapped, &slot.OldestXID, &slot.NextXID)
	if err != nil {
		return slot, fmt.Errorf("read slot %s: %w", db.Name(), err)
	}
	if foreign {
		return slot, cure.With(fmt.Errorf("%w: %s", ErrForeign, db.Name()), "choose another --name")
	}
	slot.Unsafe, slot.Synchronous = CheckStandbys(standbys, db.Name()), standbys != ""
	slot.Uncapped = slot.Uncapped && !db.AcceptUncapped
	if slot.Uncapped {
		slot.Warning = UncappedText + ": " + db.Powers().CapWAL()
	}
	return slot, nil
}

// Create creates a pgoutput slot on conn, telling waiting of each open
// transaction that holds it up. A temporary slot exports its snapshot.
func Create(ctx context.Context, db *primary.DB, conn *pgconn.PgConn, name string, temporary bool, waiting func(blocker string),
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
	options := pglogrepl.CreateReplicationSlotOptions{Temporary: temporary, SnapshotAction: "NOEXPORT_SNAPSHOT"}
	if temporary {
		options.SnapshotAction = "EXPORT_SNAPSHOT"
	}
	created, err = pglogrepl.CreateReplicationSlot(ctx, conn, table.Quote(name), "pgoutput", options)
	if err != nil {
		return created, fmt.Errorf("create slot %s: %w", name, wait.Because(ctx, err))
	}
	return created, nil
}

// SetFailover says, on a replication connection, whether standbys may keep a copy of the slot. It needs Postgres 17.
func SetFailover(ctx context.Context, db *primary.DB, conn *pgconn.PgConn, failover bool) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	if err := conn.Exec(ctx, fmt.Sprintf("ALTER_REPLICATION_SLOT %s (FAILOVER %t)", table.Quote(db.Name()), failover)).Close(); err != nil {
		return fmt.Errorf("set whether slot %s is a failover slot: %w", db.Name(), err)
	}
	return nil
}

// ErrForeign means that the deployment's name is in use on this server.
var ErrForeign = errors.New("another database or program has a slot of this name")

// Drop drops the slot if it is this database's and no one holds it.
func Drop(ctx context.Context, db *primary.DB) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	_, err := db.Control().Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_catalog.pg_replication_slots
		WHERE slot_name = $1 AND database = current_database() AND plugin = 'pgoutput'`, db.Name())
	if err != nil {
		return fmt.Errorf("drop slot %s: %w", db.Name(), err)
	}
	return nil
}

// Probe writes p into the WAL, in a transaction of its own that waits for no
// standby.
func Probe(ctx context.Context, db *primary.DB, p wire.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	const emit = `SELECT pg_catalog.pg_logical_emit_message(true, $1::text, $2::bytea)`
	if _, err := db.Control().Exec(ctx, emit, db.Name(), wire.EncodeProbe(p)); err != nil {
		return fmt.Errorf("write probe: %w", err)
	}
	return nil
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

// UncappedText warns that Postgres does not limit a slot.
const UncappedText = "max_slot_wal_keep_size is unlimited, so a stopped Vacancy would keep WAL until the disk is full"

// StandbyName matches one item of a list in a setting.
var StandbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// CheckStandbys refuses a synchronous_standby_names that would match the worker.
// The setting is read because pg_stat_replication.sync_state is null to a role
// without pg_read_all_stats, and is set only once the harm has begun.
func CheckStandbys(setting, name string) error {
	for _, standby := range StandbyName.FindAllString(setting, -1) {
		standby = strings.Trim(standby, `"`)
		if standby == "*" || strings.EqualFold(standby, name) {
			return cure.With(fmt.Errorf("synchronous_standby_names = '%s' would make Vacancy the synchronous standby, and commits would have no replica", setting),
				"list the real standbys by name in synchronous_standby_names, then SELECT pg_reload_conf()")
		}
	}
	return nil
}
