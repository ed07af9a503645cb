package source

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	pollLocksEvery = 100 * time.Millisecond
	// stallLimit is how long Postgres keeps a scan's lock and snapshot for a
	// process that has frozen or been cut off, and so cannot give way.
	stallLimit = 30 * time.Second
)

// Scan reads a source under one snapshot. It gives way, by failing, as soon as
// it holds anyone up: an ALTER TABLE queued behind it would block the
// application's writes.
type Scan struct {
	// Position is the LSN of the snapshot that ScanFor took: the scan sees every commit before it.
	Position uint64

	columns   []wire.Column // that exist
	conn      *pgx.Conn
	relations []uint32

	guard   context.Context // ends, with the cause, when the scan must give way
	release context.CancelCauseFunc
	guards  sync.WaitGroup
}

// ScanFor opens a scan of what h describes, which sees every transaction of which the
// stream has carried any part so far.
//
// A commit can be streamed before an ordinary snapshot sees it, so the snapshot
// comes from creating a slot, which waits for open writers. waiting is told
// which. The scan is refused unless it sees h's source ids.
func (db *DB) ScanFor(ctx context.Context, s *Source, h wire.Header, waiting func(blocker string)) (*Scan, error) {
	exporter, err := db.Replicate(ctx, nil)
	if err != nil {
		return nil, err
	}
	// This drops the temporary slot, once its snapshot has been imported.
	defer Hangup(exporter)
	slot := db.name + "_scan_" + strings.ToLower(rand.Text()[:8])
	created, err := db.CreateSlot(ctx, exporter, slot, true, waiting)
	if err != nil {
		return nil, err
	}
	position, err := pglogrepl.ParseLSN(created.ConsistentPoint)
	if err != nil {
		return nil, fmt.Errorf("read the scan's position: %w", err)
	}
	scan, err := db.openScan(ctx, "SET TRANSACTION SNAPSHOT '"+created.SnapshotName+"'", stallLimit)
	if err != nil {
		return nil, err
	}
	scan.Position = uint64(position)
	scan.Select(h.Coverage.Columns)
	scan.relations, err = checkIDs(ctx, scan.conn, h, db.name)
	if err == nil {
		err = checkPlannedHere(scan.guard, scan.conn, s, scan.columns)
	}
	if err != nil {
		scan.Close()
		return nil, err
	}
	return scan, nil
}

var errScanChanged = errors.New("the source changed as the scan began")

// checkIDs fails unless q sees h's source ids, and returns the OIDs of its tables.
func checkIDs(ctx context.Context, q querier, h wire.Header, publication string) (relations []uint32, _ error) {
	// By the header, and not by this process's tables: a writer of RedisBloom may have fewer namespaces than the worker.
	var tables []Table
	for _, c := range h.Coverage.Columns {
		tables = append(tables, Table{
			Schema: c.Schema, Name: c.Table, Column: Column{Name: c.Name}, Scope: &Column{Name: c.Scope},
			Rule: Rule{deterministic: true}, absent: c.Absent, kind: c.Kind,
		})
	}
	rows, err := readIDs(ctx, q, tables, publication)
	for i, row := range rows {
		if row.identity(tables[i]).Column != h.Coverage.Columns[i] {
			return nil, errScanChanged
		}
		if !tables[i].absent {
			relations = append(relations, row.relation)
		}
	}
	return relations, err
}

// Select has the scan read these columns.
func (s *Scan) Select(columns []wire.Column) {
	s.columns = slices.DeleteFunc(slices.Clone(columns), func(c wire.Column) bool { return c.Absent })
}

// ScanNow opens a scan of what is visible now, whose reader may pause for so long. Select says what it reads.
func (db *DB) ScanNow(ctx context.Context, pause time.Duration) (*Scan, error) {
	return db.openScan(ctx, "SELECT", pause+stallLimit)
}

// poll runs check until ctx ends, and ends ctx when check fails.
func poll(ctx context.Context, fail context.CancelCauseFunc, check func() error) {
	for pace.Sleep(ctx, pollLocksEvery) {
		if err := check(); err != nil {
			fail(err)
		}
	}
}

// because prefers the reason that ctx ended to the error that this caused.
func because(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

func (db *DB) openScan(ctx context.Context, takeSnapshot string, stall time.Duration) (*Scan, error) {
	conn, err := db.Connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	_, pid, err := Backend(ctx, conn.PgConn())
	if err != nil {
		Hangup(conn.PgConn())
		return nil, err
	}
	scan, socket := &Scan{conn: conn}, conn.PgConn().Conn()
	scan.guard, scan.release = context.WithCancelCause(ctx)
	scan.guards.Go(func() {
		poll(scan.guard, scan.release, func() error { return db.checkNotBlocking(scan.guard, pid) })
		// The scan's reader may be busy, and a backend that is waiting to send
		// takes no notice of a cancel request.
		socket.Close()
	})
	if err := db.limitStall(scan, pid, stall); err != nil {
		scan.Close()
		return nil, err
	}
	if _, err := conn.PgConn().Exec(scan.guard, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "+takeSnapshot).ReadAll(); err != nil {
		scan.Close()
		return nil, fmt.Errorf("take the scan's snapshot: %w", err)
	}
	return scan, nil
}

// checkNotBlocking fails if someone is waiting for process pid. A concurrent index
// build waits for every older snapshot, so one on another table is left to wait,
// until someone queues behind it in turn.
func (db *DB) checkNotBlocking(ctx context.Context, pid uint32) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var blocked *int32
	err := db.control.QueryRow(ctx, `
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
	Hangup(s.conn.PgConn())
	s.release(nil)
	s.guards.Wait()
}
