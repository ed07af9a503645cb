package primary

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// A look-up that needs many locks waits for a turn. That is an advisory lock, so the limit holds for a whole fleet.

// SetTurns says how many look-ups may run at once, or with 0, that any number may.
func (db *DB) SetTurns(turns int) { db.turns.Store(int64(turns)) }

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

// ControlInTurn is inTurn on a connection from the control pool.
func (db *DB) ControlInTurn(ctx context.Context, turns int, read func(*pgx.Conn) error) error {
	conn, err := db.control.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return db.inTurn(ctx, conn.Conn(), turns, func() error { return read(conn.Conn()) })
}
