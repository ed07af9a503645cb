package source

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// A look-up locks every partition and each of its indexes, in a table of fixed
// size that all sessions share. So large look-ups take turns. A turn is an
// advisory lock, which makes the limit hold for a whole fleet.

// lockShare divides the lock table: look-ups keep within a quarter.
const lockShare = 4

// lockUse sets the locks of one look-up against the server's room for them.
type lockUse struct {
	each      int // locks that one look-up takes
	allowance int // max_locks_per_transaction
	sessions  int // max_connections + max_prepared_transactions
}

func (u lockUse) table() int { return u.allowance * u.sessions }

// turns returns how many look-ups may run at once, or 0 for any number: one that
// is within its own session's allowance takes nobody else's.
func (u lockUse) turns() int {
	if u.each <= u.allowance {
		return 0
	}
	return max(1, u.table()/lockShare/u.each)
}

// measureLocks counts the locks that q's transaction holds on users' relations.
func measureLocks(ctx context.Context, q querier) (u lockUse, err error) {
	err = q.QueryRow(ctx, `SELECT count(DISTINCT relation), current_setting('max_locks_per_transaction')::int,
		  current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int
		FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384`).Scan(&u.each, &u.allowance, &u.sessions)
	return u, err
}

// locks returns the use of a look-up in all of s's tables.
func (s *Source) locks() (u lockUse) {
	for _, t := range s.Tables {
		u = lockUse{u.each + t.locks.each, t.locks.allowance, t.locks.sessions}
	}
	return u
}

// inTurn calls read while conn holds one of so many turns, or at once given 0.
func (db *DB) inTurn(ctx context.Context, conn *pgx.Conn, turns int, read func() error) error {
	if turns == 0 || db.pooled { // there, a look-up's prelude takes it
		return read()
	}
	defer func() {
		_, err := conn.Exec(ctx, "SELECT pg_catalog.pg_advisory_unlock_all(); RESET idle_session_timeout; RESET idle_in_transaction_session_timeout")
		if err != nil {
			Hangup(conn.PgConn()) // which also ends the turn
		}
	}()
	// Take a free turn, or else queue for any. The timeouts take it back from a
	// process that freezes. A lock_timeout is meant for tables, and not for this wait.
	_, err := conn.Exec(ctx, `
		SELECT set_config('idle_session_timeout', '3s', false), set_config('idle_in_transaction_session_timeout', '3s', false),
		       set_config('lock_timeout', '0', true),
		       CASE WHEN NOT EXISTS (SELECT FROM generate_series(1, $2::int) turn WHERE pg_try_advisory_lock(hashtext($1), turn))
		            THEN pg_advisory_lock(hashtext($1), 1 + floor(random() * $2)::int) END`, db.turnKey(), turns)
	if err != nil {
		return fmt.Errorf("wait for a turn at the lock table: %w", err)
	}
	return read()
}

func (db *DB) turnKey() string { return "vacancy look-ups " + db.name }

// QueueTurn adds to a transaction, on any server, the wait for a look-up's turn, if it needs one.
func (db *DB) QueueTurn(transaction *pgx.Batch) {
	if turns := db.turns.Load(); turns > 0 {
		transaction.Queue("SELECT pg_advisory_xact_lock(hashtext($1), 1 + floor(random() * $2::int)::int)", db.turnKey(), turns)
	}
}

// controlInTurn is inTurn on a connection from the control pool.
func (db *DB) controlInTurn(ctx context.Context, turns int, read func(*pgx.Conn) error) error {
	conn, err := db.control.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return db.inTurn(ctx, conn.Conn(), turns, func() error { return read(conn.Conn()) })
}

func (u lockUse) diagnose(can powers) Finding {
	const check = "locks"
	takes := fmt.Sprintf("a look-up takes %d of the lock table's %d entries", u.each, u.table())
	switch {
	case u.turns() == 0:
		return Finding{Check: check, Level: OK, Detail: takes}
	case u.each <= u.table()/lockShare:
		return Finding{Check: check, Level: OK, Detail: fmt.Sprintf("%s, so the fleet runs %d at a time", takes, u.turns())}
	}
	return Finding{check, Warning,
		takes + ", which is over a quarter: the fleet runs one at a time, and the application's queries may still run out of locks",
		"on standbys first, " + can.change("max_locks_per_transaction", fmt.Sprint((lockShare*u.each+u.sessions-1)/u.sessions), true) + " and Vacancy"}
}
