package pgurl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/pgurl"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func newPool(t *testing.T, url string) *pgxpool.Pool {
	t.Helper()
	target, err := pgurl.ParseAny(url)
	rig.Must(t, err)
	pool, err := pgxpool.NewWithConfig(t.Context(), target.Config)
	rig.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// reach returns the port of the server that a new connection leads to.
func reach(ctx context.Context, pool *pgxpool.Pool) (port int, err error) {
	pool.Reset()
	err = pool.QueryRow(ctx, "SELECT inet_server_port()").Scan(&port)
	return port, err
}

func wantPort(t *testing.T, pool *pgxpool.Pool, want int) {
	t.Helper()
	if got, err := reach(t.Context(), pool); got != want {
		t.Fatalf("reached port %d, want %d: %v", got, want, err)
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	rig.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func both(first, second *rig.Database) string {
	return fmt.Sprintf("host=127.0.0.1,127.0.0.1 port=%d,%d user=postgres sslmode=disable passfile='%s' ",
		first.Cluster.Port, second.Cluster.Port, first.Cluster.Passfile())
}

func TestEachHostGetsItsOwnPasswordAsTheFileHasItNow(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	role, _ := db.NewRole("")
	port, closed, passfile := db.Cluster.Port, rig.Port(t), filepath.Join(t.TempDir(), "pass file")
	rotate := func(password string) {
		db.Do(fmt.Sprintf("ALTER ROLE %s PASSWORD '%s'", role, password))
		write(t, passfile, fmt.Sprintf("*:%d:*:*:wrong\nlocalhost:*:*:*:%s\n*:*:*:*:wrong\n", closed, password))
	}
	for i, hosts := range []string{
		fmt.Sprintf("host=localhost port=%d", port),
		fmt.Sprintf("host=127.0.0.1,localhost port=%d,%d", closed, port),
		fmt.Sprintf("host=localhost,localhost port=%d,%d hostaddr=127.0.0.1,127.0.0.1", closed, port),
	} {
		pool := newPool(t, fmt.Sprintf("%s user=%s dbname=%s sslmode=disable passfile='%s'", hosts, role, db.Name, passfile))
		for _, password := range []string{"old", "new"} {
			rotate(fmt.Sprint(password, i))
			wantPort(t, pool, port)
		}
	}
}

func TestEachHostCanBeReachedAloneWhateverItIs(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	closed := rig.Port(t)
	url := fmt.Sprintf("postgres://postgres@%s,%s/postgres?target_session_attrs=standby&passfile=%s",
		rig.Address(closed), rig.Address(db.Cluster.Port), db.Cluster.Passfile())
	target, err := pgurl.ParseAny(url)
	rig.Must(t, err)
	configs, err := target.EachHost()
	if err != nil || len(configs) != 2 {
		t.Fatalf("got %d configs: %v", len(configs), err)
	}
	if _, err := pgx.ConnectConfig(t.Context(), configs[0]); err == nil {
		t.Error("the first host's config led on to the second")
	}
	conn, err := pgx.ConnectConfig(t.Context(), configs[1])
	rig.Must(t, err)
	rig.Must(t, conn.Close(t.Context()))
	if _, err := reach(t.Context(), newPool(t, url)); err == nil {
		t.Error("a primary passed for a standby")
	}
}

func TestASilentFirstHostIsPassedOverUntilItAnswersAgain(t *testing.T) {
	t.Parallel()
	first, second := rig.NewCluster(t), rig.NewDatabase(t)
	pool := newPool(t, both(first, second)+"connect_timeout=2 pool_max_conns=1")
	wantPort(t, pool, first.Cluster.Port)
	held, err := pool.Acquire(t.Context())
	rig.Must(t, err)

	// The pool's only connection is lost in the middle of a statement.
	thaw := first.Freeze()
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := held.Ping(brief); err == nil {
		t.Fatal("the frozen server answered")
	}
	held.Release()
	withinPgxsWait, cancel := context.WithTimeout(t.Context(), 14*time.Second)
	defer cancel()
	if port, err := reach(withinPgxsWait, pool); port != second.Cluster.Port {
		t.Fatalf("reached port %d, so the lost connection may have kept its place: %v", port, err)
	}

	config := pool.Config()
	rig.Must(t, config.BeforeConnect(t.Context(), config.ConnConfig))
	if got := int(config.ConnConfig.Port); got != second.Cluster.Port {
		t.Errorf("the next connection starts with port %d, which is silent", got)
	}

	thaw()
	rig.Eventually(t, "connections to go back to the first host", func() error {
		port, err := reach(t.Context(), pool)
		return errors.Join(err, rig.Expect(port == first.Cluster.Port, port))
	})
}

func TestALastGoodHostThatRefusesThePasswordDoesNotHideTheFirst(t *testing.T) {
	t.Parallel()
	first, second := rig.NewCluster(t), rig.NewDatabase(t)
	role, _ := second.NewRole("")
	pool := newPool(t, both(first, second)+fmt.Sprintf("dbname=postgres user=%s password=%s", role, rig.RolePassword))
	first.Do(fmt.Sprintf("CREATE ROLE %s NOLOGIN PASSWORD '%s'", role, rig.RolePassword))
	wantPort(t, pool, second.Cluster.Port)
	second.Do("ALTER ROLE " + role + " PASSWORD 'another'")
	first.Do("ALTER ROLE " + role + " LOGIN")
	rig.Eventually(t, "a connection to the first host", func() error {
		port, err := reach(t.Context(), pool)
		return errors.Join(err, rig.Expect(port == first.Cluster.Port, port))
	})
}
