package source

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/namekey"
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
	source    *Source
	conn      *pgx.Conn
	relations []uint32

	guard   context.Context // ends, with the cause, when the scan must give way
	release context.CancelCauseFunc
	guards  sync.WaitGroup
}

// ScanForRebuild opens a scan that sees every transaction of which the stream
// has carried any part so far.
//
// A commit can be streamed before an ordinary snapshot sees it, so the snapshot
// comes from creating a slot, which waits for open writers. waiting is told
// which. The scan is refused unless it sees the source id given.
func (db *DB) ScanForRebuild(ctx context.Context, s *Source, id wire.ID, waiting func(blocker string)) (*Scan, error) {
	exporter, err := db.Replicate(ctx, nil)
	if err != nil {
		return nil, err
	}
	// This drops the temporary slot, once its snapshot has been imported.
	defer Hangup(exporter)
	slot := db.name + "_scan_" + strings.ToLower(rand.Text()[:8])
	snapshot, err := db.CreateSlot(ctx, exporter, slot, true, waiting)
	if err != nil {
		return nil, err
	}
	scan, err := db.openScan(ctx, s, "SET TRANSACTION SNAPSHOT '"+snapshot+"'", stallLimit)
	if err != nil {
		return nil, err
	}
	identity, err := identify(ctx, scan.conn, s, db.name)
	if err == nil && identity.ID != id {
		err = errors.New("the source changed as the scan began")
	}
	if err == nil {
		err = checkPlannedHere(scan.guard, scan.conn, s)
	}
	if err != nil {
		scan.Close()
		return nil, err
	}
	scan.relations = identity.Relations
	return scan, nil
}

// ScanNow opens a scan of what is visible now, whose reader may pause for so long.
func (db *DB) ScanNow(ctx context.Context, s *Source, pause time.Duration) (*Scan, error) {
	return db.openScan(ctx, s, "SELECT", pause+stallLimit)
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

func (db *DB) openScan(ctx context.Context, s *Source, takeSnapshot string, stall time.Duration) (*Scan, error) {
	conn, err := db.Connect(ctx, nil)
	if err != nil {
		return nil, err
	}
	_, pid, err := Backend(ctx, conn.PgConn())
	if err != nil {
		Hangup(conn.PgConn())
		return nil, err
	}
	scan, socket := &Scan{source: s, conn: conn}, conn.PgConn().Conn()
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

// Count returns the number of names.
func (s *Scan) Count() (uint64, error) {
	var total uint64
	for _, t := range s.source.eachColumn {
		var rows uint64
		if err := s.conn.QueryRow(s.guard, fmt.Sprintf("SELECT count(%s) FROM %s", t.Column.quoted, t.SQL())).Scan(&rows); err != nil {
			return 0, fmt.Errorf("count %s: %w", t, because(s.guard, err))
		}
		total += rows
	}
	return total, nil
}

// Hashes calls visit with the hash of every name, some thousands at a time. The
// slice is valid only during the call.
func (s *Scan) Hashes(visit func([]bloom.Hash) error) error {
	hashes := make([]bloom.Hash, 0, 4096)
	err := s.Names(func(name []byte) error {
		h, _ := namekey.Hash(name)
		if hashes = append(hashes, h); len(hashes) < cap(hashes) {
			return nil
		}
		full := hashes
		hashes = hashes[:0]
		return visit(full)
	})
	if err != nil || len(hashes) == 0 {
		return err
	}
	return visit(hashes)
}

// Names calls visit with every name, whatever --where and scope say. The name
// is valid only during the call.
func (s *Scan) Names(visit func(name []byte) error) error {
	for _, t := range s.source.eachColumn {
		sql := fmt.Sprintf("COPY (SELECT %s FROM %s) TO STDOUT (FORMAT binary)", t.Column.quoted, t.SQL())
		if _, err := s.conn.PgConn().CopyTo(s.guard, &copyReader{visit: visit}, sql); err != nil {
			return fmt.Errorf("scan %s: %w", t, because(s.guard, err))
		}
	}
	if s.relations == nil {
		return nil
	}
	return s.checkScannedTables()
}

// checkScannedTables makes sure that the scan read the tables of its snapshot, since names
// are resolved as of now. It must have locked each of those, and no other table of the
// application's. Extensions such as Citus lock tables of their own while they plan any query.
func (s *Scan) checkScannedTables() error {
	var strayed bool
	err := s.conn.QueryRow(s.guard, `
		WITH RECURSIVE tree(oid) AS (
		  SELECT unnest($1::oid[])
		  UNION
		  SELECT i.inhrelid FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid
		), locked(oid) AS (
		  SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384)
		SELECT NOT $1::oid[] <@ ARRAY(SELECT oid FROM locked) OR EXISTS (
		  SELECT FROM locked l WHERE l.oid NOT IN (SELECT oid FROM tree)
		    AND NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = l.oid AND relkind IN ('i', 'I', 't'))
		    AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = l.oid AND deptype = 'e'))`,
		s.relations).Scan(&strayed)
	if err != nil {
		return fmt.Errorf("check which tables were scanned: %w", because(s.guard, err))
	}
	if strayed {
		return errors.New("the table was replaced during the scan")
	}
	return nil
}
