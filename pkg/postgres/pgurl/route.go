package pgurl

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	routeKey = "vacancy.route"
	// farewell is how long a server has to take note that a pool has dropped a connection.
	farewell = time.Second
)

// route watches one connection's way through the hosts, since pgx tells its hooks
// only of addresses.
type route struct {
	hosts  []host
	lookUp pgconn.LookupFunc
	dial   pgconn.DialFunc
	life   context.Context // of the route's sockets
	cut    context.CancelFunc

	mu     sync.Mutex // a cancel request dials from another goroutine
	stops  []stop     // in the order that pgx will dial them
	latest host       // the last to be dialled
}

type stop struct {
	host
	address string
}

// follow makes config, which serves one connection, try hosts in their order, each
// with its own password. It calls reached with the one that takes the connection.
func follow(config *pgconn.Config, hosts []host, passwords map[host]string, reached func(host)) {
	r := &route{hosts: hosts, lookUp: config.LookupFunc, dial: config.DialFunc}
	r.life, r.cut = context.WithCancel(context.Background())
	var tries []*pgconn.FallbackConfig
	for _, h := range hosts {
		others := func(attempt *pgconn.FallbackConfig) bool { return attempt.Host != h.name || attempt.Port != h.port }
		tries = append(tries, slices.DeleteFunc(attempts(config), others)...)
		if filepath.IsAbs(h.name) {
			_, socket := pgconn.NetworkAddress(h.name, h.port)
			r.stops = append(r.stops, stop{h, socket})
		}
	}
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = tries[0].Host, tries[0].Port, tries[0].TLSConfig, tries[1:]
	config.LookupFunc, config.DialFunc = r.noteAddresses, r.noteDial
	config.AfterNetConnect = func(_ context.Context, config *pgconn.Config, conn net.Conn) (net.Conn, error) {
		config.Password = passwords[r.host()]
		return conn, nil
	}
	configure := config.AfterConnect
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		conn.CustomData()[routeKey] = r
		if configure != nil {
			if err := configure(ctx, conn); err != nil {
				return err
			}
		}
		reached(r.host())
		return nil
	}
}

func (r *route) host() host {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

func (r *route) noteAddresses(ctx context.Context, name string) ([]string, error) {
	addresses, err := r.lookUp(ctx, name)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.hosts {
		switch {
		case h.name != name:
		case h.hostaddr != "":
			r.stops = append(r.stops, stop{h, net.JoinHostPort(h.hostaddr, h.portText())})
		default:
			for _, address := range addresses {
				r.stops = append(r.stops, stop{h, net.JoinHostPort(address, h.portText())})
			}
		}
	}
	return addresses, err
}

func (r *route) noteDial(ctx context.Context, network, address string) (net.Conn, error) {
	r.advance(address)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	conn, err := r.dial(ctx, network, address)
	if err == nil {
		context.AfterFunc(r.life, func() { conn.Close() })
	}
	return conn, err
}

// advance moves the first stop at address to the back. Two names can have one
// address, and then take their turns.
func (r *route) advance(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.stops, func(s stop) bool { return s.address == address })
	if i < 0 {
		r.latest = host{} // which has no password
		return
	}
	next := r.stops[i]
	r.latest, r.stops = next.host, append(slices.Delete(r.stops, i, i+1), next)
}

// cutSoon is a pool's BeforeClose. pgx would wait 15 seconds for a silent server to
// answer a cancel request and hang up, and keep the connection's place in the pool.
func cutSoon(conn *pgx.Conn) {
	if r, ok := conn.PgConn().CustomData()[routeKey].(*route); ok {
		time.AfterFunc(farewell, r.cut)
	}
}
