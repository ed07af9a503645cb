// Package scan reads every name in some columns, without getting in anyone's way.
package scan

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// stallLimit is how long Postgres keeps a scan's lock and snapshot for a
	// process that has frozen or been cut off, and so cannot give way.
	stallLimit = 30 * time.Second
	// importLimit is how long it keeps a slot and its snapshot for such a process. It outlasts the time allowed for connecting.
	importLimit = 15 * time.Second
)

// Scan reads a source under one snapshot. It gives way, by failing, as soon as
// it holds anyone up: an ALTER TABLE queued behind it would block the
// application's writes.
type Scan struct {
	// Position is the LSN of the snapshot that Open took: the scan sees every commit before it.
	Position uint64

	columns   []wire.Column // that exist
	conn      *pgx.Conn
	relations []uint32

	guard   context.Context // ends, with the cause, when the scan must give way
	release context.CancelCauseFunc
	guards  sync.WaitGroup
}

// Open opens a scan of what h describes, which sees every transaction of which the
// stream has carried any part so far.
//
// A commit can be streamed before an ordinary snapshot sees it, so the snapshot
// comes from creating a slot, which waits for open writers. waiting is told
// which. The scan is refused unless it sees h's source ids.
func Open(ctx context.Context, db *primary.DB, s *table.Deployment, h wire.Header, waiting func(blocker string)) (*Scan, error) {
	exporter, err := db.Replicate(ctx, map[string]string{
		"idle_session_timeout": slot.IdleLimit.String(), "idle_in_transaction_session_timeout": importLimit.String(),
	})
	if err != nil {
		return nil, err
	}
	// This drops the temporary slot, once its snapshot has been imported.
	defer primary.Hangup(exporter)
	name := db.Name() + "_scan_" + strings.ToLower(rand.Text()[:8])
	created, err := slot.Create(ctx, db, exporter, name, slot.Exporting, waiting)
	if err != nil {
		return nil, err
	}
	position, err := pglogrepl.ParseLSN(created.ConsistentPoint)
	if err != nil {
		return nil, fmt.Errorf("read the scan's position: %w", err)
	}
	scan, err := openScan(ctx, db, "SET TRANSACTION SNAPSHOT '"+created.SnapshotName+"'", stallLimit)
	if err != nil {
		return nil, err
	}
	scan.Position = uint64(position)
	scan.Select(h.Coverage.Columns)
	scan.relations, err = catalog.Reader{Querier: scan.conn, DB: db}.CheckIDs(ctx, h)
	if err == nil {
		err = catalog.CheckPlannedHere(scan.guard, scan.conn, &s.Set, scan.columns)
	}
	if err != nil {
		scan.Close()
		return nil, err
	}
	return scan, nil
}

// Select has the scan read these columns.
func (s *Scan) Select(columns []wire.Column) {
	s.columns = slices.DeleteFunc(slices.Clone(columns), func(c wire.Column) bool { return c.Absent })
}

// OpenNow opens a scan of what is visible now, whose reader may pause for so long. Select says what it reads.
func OpenNow(ctx context.Context, db *primary.DB, pause time.Duration) (*Scan, error) {
	return openScan(ctx, db, "SELECT", pause+stallLimit)
}

func openScan(ctx context.Context, db *primary.DB, takeSnapshot string, stall time.Duration) (*Scan, error) {
	conn, err := db.Connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	// Through a pooler, only what is inside the transaction stays with one backend.
	begin := fmt.Sprintf(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0; SET LOCAL row_security = off;
		SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL tcp_user_timeout = %[1]d; %s`, stall.Milliseconds(), takeSnapshot)
	starting, cancel := context.WithTimeout(ctx, importLimit)
	defer cancel()
	var pid uint32
	if err = conn.PgConn().Exec(starting, begin).Close(); err == nil {
		_, pid, err = primary.Backend(ctx, conn.PgConn())
	}
	if err != nil {
		primary.Hangup(conn.PgConn())
		return nil, fmt.Errorf("take the scan's snapshot: %w", err)
	}
	scan, socket := &Scan{conn: conn}, conn.PgConn().Conn()
	scan.guard, scan.release = context.WithCancelCause(ctx)
	scan.guards.Go(func() {
		wait.Poll(scan.guard, slot.PollLocksEvery, scan.release, func() error { return checkNotBlocking(scan.guard, db, pid) })
		// The scan's reader may be busy, and a backend that is waiting to send
		// takes no notice of a cancel request.
		socket.Close()
	})
	if err := limitStall(db, scan, pid, stall); err != nil {
		scan.Close()
		return nil, err
	}
	return scan, nil
}

// checkNotBlocking fails if someone is waiting for process pid. A concurrent index
// build waits for every older snapshot, so one on another table is left to wait,
// until someone queues behind it in turn.
func checkNotBlocking(ctx context.Context, db *primary.DB, pid uint32) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var blocked *int32
	err := db.Control().QueryRow(ctx, `
		WITH locks AS MATERIALIZED (SELECT pid, locktype, relation, granted FROM pg_catalog.pg_locks)
		SELECT min(pid) FROM locks waiter
		WHERE CASE WHEN granted OR $1 <> ALL (pg_blocking_pids(pid)) THEN false ELSE locktype <> 'virtualxid'
		  OR EXISTS (SELECT relation FROM locks WHERE pid = waiter.pid AND relation >= 16384 INTERSECT SELECT relation FROM locks WHERE pid = $1)
		  OR EXISTS (SELECT FROM locks WHERE NOT granted AND locktype <> 'virtualxid' AND waiter.pid = ANY (pg_blocking_pids(pid))) END`, pid).Scan(&blocked)
	if err != nil {
		return fmt.Errorf("check that the scan blocks no one: %w", err)
	}
	if blocked == nil {
		return nil
	}
	return fmt.Errorf("gave way to process %d, which was waiting for the table", *blocked)
}

// Close ends the scan and releases its locks.
func (s *Scan) Close() {
	primary.Hangup(s.conn.PgConn())
	s.release(nil)
	s.guards.Wait()
}

// LimitLockWaits has the scan fail if a table stays locked for so long. Otherwise it waits without limit.
func (s *Scan) LimitLockWaits(limit time.Duration) error {
	if _, err := s.conn.PgConn().Exec(s.guard, fmt.Sprintf("SET LOCAL lock_timeout = %d", limit.Milliseconds())).ReadAll(); err != nil {
		return fmt.Errorf("limit the scan's waits for locks: %w", wait.Because(s.guard, err))
	}
	return nil
}
