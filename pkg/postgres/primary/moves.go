package primary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/wait"
)

// A URL can come to lead to another server while the old one stays up, and keeps
// our connections. The newest connection says where it leads now, and pools drop
// those that went anywhere else.

const serverKey = "vacancy.server"

// ErrReadOnly means that the server has been made read-only since the connection
// was opened, and the URL asks for one that takes writes.
var ErrReadOnly = errors.New("the server has been made read-only")

// noteServer records which server a new connection has reached.
func (db *DB) noteServer(conn *pgconn.PgConn, server string) {
	conn.CustomData()[serverKey] = server
	if last := db.server.Load(); *last != server {
		db.server.Store(&server)
		db.moved.Ring()
	}
}

// FindServer opens a connection, only to learn which server the URL leads to now. An old one stays with its server.
func (db *DB) FindServer(ctx context.Context) error {
	config := db.target.Config.ConnConfig.Copy()
	config.AfterConnect = db.identifyServer
	conn, err := db.dial(ctx, config)
	if err == nil {
		Hangup(conn.PgConn())
	}
	return err
}

// identifyServer is an AfterConnect that sets nothing.
func (db *DB) identifyServer(ctx context.Context, conn *pgconn.PgConn) error {
	server, _, err := Backend(ctx, conn)
	if err == nil {
		db.noteServer(conn, server)
	}
	return err
}

// mayBeDead reports whether an idle connection needs a ping. One that the server has closed shows it at no cost to
// Postgres. One that a firewall has dropped does not, but that takes minutes.
func (db *DB) mayBeDead(_ context.Context, idle pgxpool.ShouldPingParams) bool {
	conn := idle.Conn.PgConn()
	// A server that the URL has left may be silent, and its connections are dropped anyway.
	if idle.IdleDuration < time.Second || !db.current(conn) {
		return false
	}
	// Each check reads one message, and a server that crashes sends a warning before it closes.
	return idle.IdleDuration > time.Minute ||
		cmp.Or(conn.CheckConn(), conn.CheckConn()) != nil //nolint:staticcheck // its successor is the ping that this saves
}

// current reports whether conn is still to the server that the URL leads to.
func (db *DB) current(conn *pgconn.PgConn) bool {
	return conn.CustomData()[serverKey] == *db.server.Load() && !db.fenced(conn)
}

// fenced costs no query: Postgres reports a change of this setting at the end of
// the first statement that runs under it.
func (db *DB) fenced(conn *pgconn.PgConn) bool {
	return db.target.Writable && conn.ParameterStatus("default_transaction_read_only") == "on"
}

// OnPrimary calls read with a connection from pool, which must be one of db's.
// What read learned is void if this fails: another server may be taking the
// writes. It tries again if the URL may lead to that one.
//
// If look-ups in the deployment's tables need many locks, read first waits for a turn.
func (db *DB) OnPrimary(ctx context.Context, pool *pgxpool.Pool, read func(*pgx.Conn) error) error {
	return db.onPrimary(ctx, pool, func(conn *pgx.Conn) error {
		return db.inTurn(ctx, conn, int(db.turns.Load()), func() error { return read(conn) })
	})
}

// ReadPrimary is OnPrimary for a short query that locks no table.
func (db *DB) ReadPrimary(ctx context.Context, read func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	return db.onPrimary(ctx, db.control, func(conn *pgx.Conn) error { return read(ctx, conn) })
}

func (db *DB) onPrimary(ctx context.Context, pool *pgxpool.Pool, read func(*pgx.Conn) error) error {
	try := func(conn *pgxpool.Conn) error {
		err := read(conn.Conn())
		if db.fenced(conn.Conn().PgConn()) {
			return cure.With(ErrReadOnly, "list the writable primary in --database-url")
		}
		return err
	}
	err := pool.AcquireFunc(ctx, try)
	if errors.Is(err, ErrReadOnly) {
		pool.Reset()
		err = pool.AcquireFunc(ctx, try)
	}
	return err
}

// ServerSQL names one run of one server. It avoids ||, since finding that operator
// adds a tenth to what a new connection costs Postgres.
const ServerSQL = `SELECT concat(system_identifier, '/', extract(epoch FROM pg_catalog.pg_postmaster_start_time()))
	FROM pg_catalog.pg_control_system()`

var errFunctionDenied = errors.New("identify the server")

// Backend identifies the process behind conn, which must be idle. A proxy may
// give the driver another pid.
func Backend(ctx context.Context, conn *pgconn.PgConn) (server string, pid uint32, err error) {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
	defer cancel()
	results, err := conn.Exec(ctx, "SELECT ("+ServerSQL+"), pg_backend_pid()").ReadAll()
	if Code(err) == InsufficientPrivilege {
		return "", 0, fmt.Errorf("%w: %w", errFunctionDenied, err)
	}
	if err != nil {
		return "", 0, fmt.Errorf("identify the connection: %w", err)
	}
	row := results[0].Rows[0]
	number, err := strconv.ParseUint(string(row[1]), 10, 32)
	return string(row[0]), uint32(number), err
}

// Server names the run of the server that the URL last led to, as Backend does.
// It costs no query.
func (db *DB) Server() string { return *db.server.Load() }

// Reached is Server as a pointer, which is another one whenever the URL has led elsewhere since.
func (db *DB) Reached() *string { return db.server.Load() }

// Moved rings when Reached changes.
func (db *DB) Moved() wait.Bell { return db.moved }

// InSnapshot calls read in a transaction in which the catalogs stand still. read must not wait
// for another connection of the control pool, since the pool may be full of such transactions.
func (db *DB) InSnapshot(ctx context.Context, read func(Querier) error) error {
	return db.onPrimary(ctx, db.control, func(conn *pgx.Conn) error {
		options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
		return pgx.BeginTxFunc(ctx, conn, options, func(tx pgx.Tx) error { return read(tx) })
	})
}
