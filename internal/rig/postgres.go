package rig

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/pkg/dev/servers"
	"github.com/vacancy/vacancy/pkg/postgres/users"
)

func newCluster(dir string, port int, settings ...string) *servers.Postgres {
	return &servers.Postgres{Bin: os.Getenv("VACANCY_POSTGRES_BIN"), Dir: dir, Port: port, Settings: append([]string{
		"fsync=off", "max_connections=300", "max_replication_slots=50", "max_wal_senders=50", "max_prepared_transactions=10",
	}, settings...)}
}

// template is a stopped cluster. Copying it is quicker than initdb.
var template = sync.OnceValues(func() (*servers.Postgres, error) {
	p := newCluster(filepath.Join(scratch, "template"), 0)
	if err := p.Start(context.Background()); err != nil {
		return nil, err
	}
	if err := p.Close(); err != nil {
		return nil, err
	}
	// Most tests need a slot that outlives its worker. The others call Uncap.
	return p, os.WriteFile(filepath.Join(p.Data(), "postgresql.auto.conf"), []byte("max_slot_wal_keep_size = '"+WALCap+"'\n"), 0o600)
})

// WALCap is the max_slot_wal_keep_size of every new cluster.
const WALCap = "10GB"

// Uncap leaves db's own cluster as Postgres ships, where Vacancy's slot is temporary.
func (db *Database) Uncap() *Database {
	db.t.Helper()
	db.Set("max_slot_wal_keep_size", "-1")
	return db
}

// CopyDir copies a directory with its owners and modes.
func CopyDir(t testing.TB, from, to string) {
	t.Helper()
	Must(t, os.RemoveAll(to))
	if out, err := exec.Command("cp", "-a", from, to).CombinedOutput(); err != nil {
		t.Fatalf("copy %s: %v: %s", from, err, out)
	}
}

func startCopy(t testing.TB, dir string, settings []string) *servers.Postgres {
	t.Helper()
	original, err := template()
	Must(t, err)
	CopyDir(t, original.Dir, dir)
	p := newCluster(dir, Port(t), settings...)
	p.Bin = original.Bin
	Must(t, p.Start(context.Background()))
	return p
}

var shared struct {
	sync.Mutex
	cluster *servers.Postgres
}

func stopShared() {
	if shared.cluster != nil {
		_ = shared.cluster.Stop(syscall.SIGQUIT) // it is killed otherwise
	}
}

// Database is a test's own database.
type Database struct {
	*pgxpool.Pool
	Cluster *servers.Postgres
	Name    string // of the database, and of the deployment on it
	URL     string
	t       testing.TB
}

var databases atomic.Int64

// NewDatabase returns an empty database on a cluster that tests share. options
// are those of CREATE DATABASE.
func NewDatabase(t testing.TB, options ...string) *Database {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil {
		shared.cluster = startCopy(t, filepath.Join(scratch, "shared"), nil)
	}
	name := fmt.Sprintf("test%d", databases.Add(1))
	admin := Connect(t, shared.cluster, "postgres")
	// By default the copy goes through the WAL, where every other test's walsender has to read it.
	admin.Do("CREATE DATABASE " + name + " TEMPLATE template0 STRATEGY file_copy " + strings.Join(options, " "))
	t.Cleanup(func() {
		Eventually(t, "the database to be dropped", func() error {
			_, err := admin.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)")
			return err
		})
	})
	return Connect(t, shared.cluster, name)
}

// NewCluster returns a database on a cluster of the test's own, which a test
// needs if it disturbs the server or holds a transaction open.
func NewCluster(t testing.TB, settings ...string) *Database {
	t.Helper()
	cluster := startCopy(t, filepath.Join(t.TempDir(), "postgres"), settings)
	t.Cleanup(func() { Must(t, cluster.Stop(syscall.SIGQUIT)) })
	return Connect(t, cluster, "postgres")
}

// Connect opens a database as the superuser.
func Connect(t testing.TB, cluster *servers.Postgres, name string) *Database {
	t.Helper()
	db := &Database{Cluster: cluster, Name: name, URL: strings.Replace(cluster.URL(), "/postgres?", "/"+name+"?", 1), t: t}
	var err error
	db.Pool, err = pgxpool.New(context.Background(), db.URL+"&pool_max_conns=16&application_name=test")
	Must(t, err)
	t.Cleanup(db.Close)
	return db
}

// Do runs SQL, which may be several statements if it has no arguments.
func (db *Database) Do(sql string, args ...any) {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*Patience)
	defer cancel()
	if _, err := db.Exec(ctx, sql, args...); err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
}

// Value returns the one value that a query selects.
func Value[T any](db *Database, sql string, args ...any) (v T) {
	db.t.Helper()
	if err := db.QueryRow(context.Background(), sql, args...).Scan(&v); err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
	return v
}

// Await waits until a query selects true.
func (db *Database) Await(what, sql string, args ...any) {
	db.t.Helper()
	Eventually(db.t, what, func() error {
		var done bool
		if err := db.QueryRow(context.Background(), sql, args...).Scan(&done); err != nil {
			return err
		}
		return Expect(done, done)
	})
}

// Session opens a connection that the test can hold a transaction on.
func (db *Database) Session() *pgx.Conn {
	db.t.Helper()
	conn, err := pgx.Connect(context.Background(), db.URL+"&application_name=test")
	Must(db.t, err)
	db.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// NewRole creates a role with the given attributes, and returns its name and a
// URL that logs in as it.
func (db *Database) NewRole(attributes string) (name, address string) {
	db.t.Helper()
	name = fmt.Sprintf("role%d", databases.Add(1))
	db.Do(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s' %s", name, RolePassword, attributes))
	parsed, err := url.Parse(db.URL)
	Must(db.t, err)
	parsed.User = url.UserPassword(name, RolePassword)
	return name, parsed.String()
}

// RolePassword is the password of every NewRole.
const RolePassword = "a-secret-password"

// Flags returns the flags that lead a command to this database.
func (db *Database) Flags(more ...string) []string {
	return append([]string{"--database-url", db.URL, "--name", db.Name}, more...)
}

// Run runs a command against this database.
func (db *Database) Run(command string, flags ...string) Outcome {
	db.t.Helper()
	return Run(db.t, append([]string{command}, db.Flags(flags...)...)...)
}

// Seeded creates Vacancy's own table with the n users that `vacancy seed` would add.
func (db *Database) Seeded(n int) *Database {
	db.t.Helper()
	const batchSize = 10_000
	db.Migrated()
	var batch []string
	for name := range users.Generate(n) {
		batch = append(batch, name)
		if len(batch) == batchSize {
			db.Insert(batch...)
			batch = batch[:0]
		}
	}
	db.Insert(batch...)
	return db
}

// Insert commits names to Vacancy's own table, by plain SQL.
func (db *Database) Insert(names ...string) {
	db.t.Helper()
	db.Do("INSERT INTO users (username) SELECT unnest($1::text[])", names)
}

// Walsender returns the process that streams from the deployment's slot.
func (db *Database) Walsender() int {
	db.t.Helper()
	return Value[int](db, "SELECT active_pid FROM pg_replication_slots WHERE slot_name = $1", db.Name)
}

// Set changes a server setting, and waits until it holds.
func (db *Database) Set(setting, value string) {
	db.t.Helper()
	db.Do(fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", setting, value))
	db.Do("SELECT pg_reload_conf()")
	db.Await(setting+" to change", "SELECT current_setting($1) = $2", setting, value)
}

// Freeze stops every process of db's own cluster, which then accepts connections
// and answers nothing, until thaw is called or the test ends.
func (db *Database) Freeze() (thaw func()) {
	db.t.Helper()
	Must(db.t, db.Cluster.Signal(syscall.SIGSTOP))
	pids := []int{db.Cluster.Pid}
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pids[0]))
	for child := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(child) // the kernel writes only numbers
		pids = append(pids, pid)
	}
	signal := func(signal syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal) // a backend may have ended
		}
	}
	signal(syscall.SIGSTOP)
	thaw = sync.OnceFunc(func() { signal(syscall.SIGCONT) })
	db.t.Cleanup(thaw)
	Must(db.t, err)
	return thaw
}

// HangCommit runs sql and leaves its commit waiting for a synchronous standby
// that does not exist: in the WAL, but visible to no one until release returns.
// Every other commit that waits for standbys hangs as well.
func (db *Database) HangCommit(sql string, args ...any) (release func()) {
	db.t.Helper()
	db.Set("synchronous_standby_names", "absent_standby")
	// Commits wait only once the checkpointer, too, has read the setting.
	db.Do("CHECKPOINT")
	db.Do("CHECKPOINT")
	session, returned := db.Session(), make(chan error, 1)
	pid := session.PgConn().PID()
	go func() {
		_, err := session.Exec(context.Background(), sql, args...)
		returned <- err
	}()
	db.Await("the commit to hang", "SELECT coalesce(wait_event = 'SyncRep', false) FROM pg_stat_activity WHERE pid = $1", pid)
	return func() {
		db.Set("synchronous_standby_names", "")
		Must(db.t, <-returned)
	}
}
