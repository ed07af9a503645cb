// Package primary connects to the writable server that the database URL leads to, and follows it when that changes.
package primary

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	connectTimeout = 3 * time.Second
	// QueryTimeout bounds every statement but scans and slot creation.
	QueryTimeout = 5 * time.Second
	controlConns = 3
	// LockPatience keeps a locked table from holding a connection that other namespaces need.
	LockPatience = 200 * time.Millisecond
)

// DB is one deployment's access to Postgres.
type DB struct {
	// Each of these asks for a slot that outlives its worker, even where Postgres does not limit what it keeps.
	// Set them before any use.
	AcceptUncapped, FailoverSlot bool

	powers  atomic.Pointer[Powers]
	name    string
	target  *pgurl.Target
	control *pgxpool.Pool
	server  atomic.Pointer[string] // that the newest connection reached; another pointer means another server
	moved   wait.Bell              // rings when that changes
	pooled  bool                   // sessions may be shared, so nothing is kept in them
	sent    pgsession.Counter
	turns   atomic.Int64 // for look-ups, by the newest description
	gate    pgsession.Gate
	hosts   hostWatch
}

// Open connects to the primary at url. name is the deployment's, and so that of
// its slot, publication and probes.
func Open(ctx context.Context, url, name string) (*DB, error) { return open(ctx, url, name, false) }

func open(ctx context.Context, url, name string, pooled bool) (*DB, error) {
	target, err := pgurl.Parse(url)
	if err != nil {
		return nil, err
	}
	conn := target.Config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	conn.RuntimeParams["application_name"], conn.RuntimeParams["client_encoding"] = name, "UTF8"
	if pooled {
		conn.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler would not keep a prepared statement
	} else {
		maps.Copy(conn.RuntimeParams, sessionSettings())
	}
	db := &DB{name: name, target: &target, pooled: pooled, moved: wait.NewBell()}
	db.server.Store(new(""))
	db.powers.Store(new(Powers))
	prepare := target.Config.BeforeConnect
	target.Config.BeforeConnect = func(ctx context.Context, config *pgx.ConnConfig) error {
		if err := prepare(ctx, config); err != nil {
			return err
		}
		if err := db.gate.Admit(ctx, config); err != nil {
			return err
		}
		config.Tracer = multitracer.New(config.Tracer, &db.sent)
		return nil
	}
	target.Config.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) {
		return db.current(conn.PgConn()), db.hosts.problem()
	}
	target.Config.ShouldPing = db.mayBeDead
	settings := map[string]string{"synchronous_commit": "local", "lock_timeout": LockPatience.String()}
	db.control, err = db.Pool(ctx, controlConns, QueryTimeout, settings)
	if err != nil {
		return nil, err
	}
	if err := db.control.Ping(ctx); err != nil {
		db.Close()
		return nil, db.ConnectError(err)
	}
	if err := db.watchHosts(ctx); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// sessionSettings are those of every session.
func sessionSettings() map[string]string {
	return map[string]string{
		"default_transaction_isolation": "read committed",
		"jit":                           "off",
		"row_security":                  "off", // an error, rather than hidden rows
	}
}

// Sent counts the statements that this process sends for itself, as opposed to look-ups for checks.
func (db *DB) Sent() *pgsession.Counter { return &db.sent }

// PoolerCure is the cure for a connection whose session may be shared.
const PoolerCure = "connect to Postgres directly: a pooler cannot carry replication or keep session settings, " +
	"so only --checker postgres runs through one"

// configure makes every connection from config have its start-up parameters as
// settings, though a proxy drop them, and also those of later that the server has.
func (db *DB) configure(config *pgx.ConnConfig, later map[string]string) {
	settings := maps.Clone(config.RuntimeParams)
	maps.Copy(settings, later)
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, QueryTimeout)
		defer cancel()
		server, pid, err := Backend(ctx, conn)
		if err != nil {
			return err
		}
		// Before anything is set, or the application might inherit it.
		if err = pgsession.CheckUnshared(ctx, conn, pid, db.name); err == nil {
			err = pgsession.Apply(ctx, conn, pid, settings)
		}
		if errors.Is(err, pgsession.ErrPooled) {
			return cure.With(err, PoolerCure)
		}
		if err != nil {
			return err
		}
		db.noteServer(conn, server)
		return nil
	}
}

// ConnectError gives a failure to connect its cure.
func (db *DB) ConnectError(err error) error {
	err = fmt.Errorf("connect to Postgres: %w", oneLine{err})
	switch code := Code(err); {
	case metPooler(err):
		return cure.Because(err, "--database-url leads to a pooler", PoolerCure)
	case errors.Is(err, errFunctionDenied):
		return cure.Because(err, "the role may not run a function that Vacancy needs", "%s", db.GrantFunctions(NeededFunctions))
	case (code == undefinedObject || code == InvalidParameter) && len(db.target.Extra) > 0:
		return cure.Because(err, "Postgres refuses a setting",
			"a URL parameter that psql does not have is sent to the server as a setting: remove or mend %s", strings.Join(db.target.Extra, ", "))
	case errors.Is(err, pgconn.ErrReadOnlyConnection):
		return cure.Because(err, "the server is read-only",
			"target_session_attrs=read-write needs a server, database and role without default_transaction_read_only")
	}
	return cure.Or(Explain(err), "Postgres cannot be reached", "check --database-url, and that it leads to the running primary")
}

// oneLine rewords an error from pgx, which puts each address that it tried on a
// line of its own.
type oneLine struct{ error }

func (e oneLine) Error() string { return strings.Join(strings.Fields(e.error.Error()), " ") }
func (e oneLine) Unwrap() error { return e.error }

// Role returns the quoted name of the role that db logs in as.
func (db *DB) Role() string { return table.Quote(db.target.Config.ConnConfig.User) }

// Name returns the deployment's name.
func (db *DB) Name() string { return db.name }

// Hosts returns a config for each host of the database URL alone, which accepts any
// kind of server. The secrets in them are those of this moment.
func (db *DB) Hosts() ([]*pgx.ConnConfig, error) { return db.target.EachHost() }

// Close closes the connections that db keeps.
func (db *DB) Close() {
	db.hosts.stop()
	db.control.Close()
}

// Control returns the pool for short catalog queries.
func (db *DB) Control() *pgxpool.Pool { return db.control }

// Pool returns a further pool of at most size connections, on which the server
// ends any statement that outlasts timeout.
func (db *DB) Pool(ctx context.Context, size int32, timeout time.Duration, settings map[string]string) (*pgxpool.Pool, error) {
	config := db.target.Config.Copy()
	config.MaxConns, config.MinConns = size, 0
	all := map[string]string{"statement_timeout": fmt.Sprint(timeout.Milliseconds())}
	maps.Copy(all, settings)
	if db.pooled {
		db.configurePooled(config.ConnConfig, all)
	} else {
		maps.Copy(config.ConnConfig.RuntimeParams, all)
		db.configure(config.ConnConfig, nil)
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("create connection pool: %w", err)
	}
	return pool, nil
}

// Connect opens a connection for long work. It has no timeout but those in settings, whatever the server, database or role sets.
func (db *DB) Connect(ctx context.Context, settings map[string]string) (*pgx.Conn, error) {
	config := db.target.Config.ConnConfig.Copy()
	if db.pooled {
		db.configurePooled(config, map[string]string{}) // its transactions must make their own settings
		return db.dial(ctx, config)
	}
	maps.Copy(config.RuntimeParams, settings)
	later := map[string]string{
		"statement_timeout": "0", "lock_timeout": "0", "transaction_timeout": "0",
		"idle_session_timeout": "0", "idle_in_transaction_session_timeout": "0",
	}
	maps.Copy(later, settings)
	db.configure(config, later)
	return db.dial(ctx, config)
}

func (db *DB) dial(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	if err := db.target.Config.BeforeConnect(ctx, config); err != nil {
		return nil, db.ConnectError(err)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*QueryTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, db.ConnectError(err)
	}
	return conn, nil
}

// Replicate opens a logical replication connection.
func (db *DB) Replicate(ctx context.Context, settings map[string]string) (*pgconn.PgConn, error) {
	// Keys and row identities are hashed as they are printed.
	all := map[string]string{"replication": "database", "bytea_output": "hex"}
	maps.Copy(all, settings)
	conn, err := db.Connect(ctx, all)
	if err != nil {
		return nil, err
	}
	return conn.PgConn(), nil
}

// Hangup closes conn, and gives the cancel request of an interrupted statement
// a moment to reach the server.
func Hangup(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed whatever this returns
	select {
	case <-conn.CleanupDone():
	case <-ctx.Done():
	}
}

// Querier is a pool, a connection or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults
}
