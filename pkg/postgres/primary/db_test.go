package primary_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// proxy stands in front of Postgres, and drops start-up parameters.
type proxy struct {
	keeps    []string // beside user, database and replication
	hidesPID bool

	logins, sets atomic.Int64
}

// start returns url, changed to lead through the proxy.
func (p *proxy) start(t *testing.T, pg *rig.Database, url string) string {
	front, back := rig.Address(rig.Port(t)), rig.Address(pg.Cluster.Port)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", front)
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client, back)
		}
	}()
	return strings.Replace(url, back, front, 1)
}

func (p *proxy) serve(client net.Conn, address string) {
	defer client.Close()
	first, _ := pgproto3.NewBackend(client, client).ReceiveStartupMessage()
	startup, ok := first.(*pgproto3.StartupMessage)
	if !ok {
		return
	}
	p.logins.Add(1)
	maps.DeleteFunc(startup.Parameters, func(name, _ string) bool {
		return !slices.Contains(append([]string{"user", "database", "replication"}, p.keeps...), name)
	})
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	packet, _ := startup.Encode(nil) // it has just been decoded
	if _, err := server.Write(packet); err != nil {
		return
	}
	go relay(server, client, func(_ byte, body []byte) {
		if text := strings.ToLower(string(body)); strings.Contains(text, "set_config") || strings.HasPrefix(text, "set ") {
			p.sets.Add(1)
		}
	})
	relay(client, server, func(kind byte, body []byte) {
		if kind == 'K' && p.hidesPID { // BackendKeyData
			body[0] ^= 0x40
		}
	})
}

// relay copies messages, which edit may change in place.
func relay(to, from net.Conn, edit func(kind byte, body []byte)) {
	defer to.Close()
	for {
		header := make([]byte, 5)
		if _, err := io.ReadFull(from, header); err != nil {
			return
		}
		body := make([]byte, binary.BigEndian.Uint32(header[1:])-4)
		if _, err := io.ReadFull(from, body); err != nil {
			return
		}
		edit(header[0], body)
		if _, err := to.Write(append(header, body...)); err != nil {
			return
		}
	}
}

func wantSettings(t *testing.T, conn *pgconn.PgConn, want map[string]string) {
	t.Helper()
	for name, value := range want {
		results, err := conn.Exec(t.Context(), "SHOW "+name).ReadAll()
		rig.Must(t, err)
		if got := string(results[0].Rows[0][0]); got != value {
			t.Errorf("%s is %q, want %q", name, got, value)
		}
	}
}

func TestSettingsHoldThroughAProxyThatDropsThem(t *testing.T) {
	for name, p := range map[string]*proxy{"all": {}, "and hides the pid": {keeps: []string{"application_name"}, hidesPID: true}} {
		t.Run(name, func(t *testing.T) {
			pg := rig.NewDatabase(t)
			pg.Do("ALTER DATABASE " + pg.Name + " SET statement_timeout = '1min'")
			db := pg.Open(p.start(t, pg, pg.URL+`&app.note=it%27s%5C&ignore_system_indexes=off`))
			pool, err := db.Pool(t.Context(), 1, 2*time.Second, table.ConfirmSettings())
			rig.Must(t, err)
			defer pool.Close()
			pooled, err := pool.Acquire(t.Context())
			rig.Must(t, err)
			defer pooled.Release()
			wantSettings(t, pooled.Conn().PgConn(), map[string]string{
				"row_security": "off", "statement_timeout": "2s", "enable_seqscan": "off", "app.note": `it's\`})

			stream, err := db.Replicate(t.Context(), map[string]string{"wal_sender_timeout": "7000"})
			rig.Must(t, err)
			defer primary.Hangup(stream)
			wantSettings(t, stream, map[string]string{
				"row_security": "off", "statement_timeout": "0", "wal_sender_timeout": "7s", "application_name": pg.Name})
		})
	}
}

func TestAPoolerIsRefusedBeforeAnythingIsSet(t *testing.T) {
	pg, p := rig.NewDatabase(t), &proxy{hidesPID: true}
	pg.Do("ALTER DATABASE " + pg.Name + " SET row_security = off")
	db, err := primary.Open(t.Context(), p.start(t, pg, pg.URL), pg.Name)
	if err == nil {
		db.Close()
		t.Fatal("the pooler was accepted")
	}
	rig.Contains(t, cure.Of(err), "connect to Postgres directly")
	if n := p.sets.Load(); n != 0 {
		t.Errorf("%d statements changed a shared session", n)
	}
}

func TestRefusedLoginsAreRetriedSeldomAndRecover(t *testing.T) {
	pg, p := rig.NewDatabase(t), &proxy{}
	role, url := pg.NewRole("")
	db := pg.Open(p.start(t, pg, url))
	pool, err := db.Pool(t.Context(), 4, time.Second, nil)
	rig.Must(t, err)
	defer pool.Close()
	connect := func() error {
		conn, err := db.Connect(t.Context(), nil)
		if err == nil {
			primary.Hangup(conn.PgConn())
		}
		return err
	}
	ping := func() error { return pool.Ping(t.Context()) }

	pg.Do("ALTER ROLE " + role + " NOLOGIN")
	p.logins.Store(0)
	var callers sync.WaitGroup
	began := time.Now()
	for _, try := range []func() error{connect, connect, ping, ping} {
		callers.Go(func() {
			for range 100 {
				if err := try(); primary.Code(err) != "28000" {
					t.Errorf("want the refusal's SQLSTATE, got %v", err)
					return
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	callers.Wait()
	// Four at once, six while the wait grows, and then at most one a second.
	if n := p.logins.Load(); n > 10+int64(time.Since(began).Seconds()) {
		t.Errorf("%d logins in %s", n, time.Since(began))
	}
	pg.Do("ALTER ROLE " + role + " LOGIN")
	rig.Eventually(t, "logins to resume", func() error { return cmp.Or(connect(), ping()) })
}

func TestARefusalToReplicateShutsOutNoOtherConnection(t *testing.T) {
	pg := rig.NewDatabase(t)
	_, url := pg.NewRole("")
	db := pg.Open(url)
	for range 5 {
		if _, err := db.Replicate(t.Context(), nil); primary.Code(err) != "42501" {
			t.Fatalf("want the refusal's SQLSTATE, got %v", err)
		}
		conn, err := db.Connect(t.Context(), nil)
		rig.Must(t, err)
		primary.Hangup(conn.PgConn())
	}
}
