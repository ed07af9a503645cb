package pgurl

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// router prepares each new connection to one connection string.
//
// The string leads to the first of its hosts that will do, but a silent host takes a
// whole time-out to pass. So connections try the last good host first, and a scout
// tries the hosts before that one in the background. If one of those will do again,
// connections go back to it, as the application's do.
type router struct {
	text     string
	lastGood atomic.Pointer[host]
	scouting atomic.Bool
}

// prepare is a pool's BeforeConnect. A scout that it sends ends with ctx.
func (r *router) prepare(ctx context.Context, conn *pgx.ConnConfig) error {
	config, hosts, err := read(r.text)
	if err != nil {
		return err
	}
	// pgx keeps the client's certificate in a private field, so the fresh config has
	// to replace the caller's. What callers set is carried over.
	fresh := config.ConnConfig.Config
	fresh.RuntimeParams, fresh.ConnectTimeout = conn.RuntimeParams, conn.ConnectTimeout
	fresh.ValidateConnect, fresh.AfterConnect = conn.ValidateConnect, conn.AfterConnect
	passwords, err := r.passwords(hosts, fresh.Password)
	if err != nil {
		return err
	}
	first := 0
	if lastGood := r.lastGood.Load(); lastGood != nil {
		first = max(0, slices.Index(hosts, *lastGood))
	}
	conn.Config = *fresh.Copy()
	if first > 0 {
		// The scout sets out with the first dial, since the caller may yet decide not to connect.
		send := sync.OnceFunc(func() { go r.scout(ctx, fresh.Copy(), hosts[:first], passwords) })
		conn.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			send()
			return fresh.DialFunc(ctx, network, address)
		}
	}
	order := slices.Concat(hosts[first:first+1], hosts[:first], hosts[first+1:])
	follow(&conn.Config, order, passwords, func(reached host) {
		// A connection to the last good host must not undo what a scout has found meanwhile.
		if reached != hosts[first] {
			r.lastGood.Store(&reached)
		}
	})
	return nil
}

// passwords returns each host's own. pgx looks in the password file only for the first.
func (r *router) passwords(hosts []host, first string) (map[host]string, error) {
	passwords := map[host]string{hosts[0]: first}
	for _, h := range hosts[1:] {
		config, err := parse(h.alone(r.text))
		if err != nil {
			return nil, err
		}
		passwords[h] = config.ConnConfig.Password
	}
	return passwords, nil
}

// scout tries hosts, unless another scout is doing so. Its connection is like any
// other, so the caller's AfterConnect learns where the string leads now.
func (r *router) scout(ctx context.Context, config *pgconn.Config, hosts []host, passwords map[host]string) {
	busy := r.scouting.Swap(true)
	if busy {
		return
	}
	defer r.scouting.Store(false)
	follow(config, hosts, passwords, func(reached host) { r.lastGood.Store(&reached) })
	if conn, err := pgconn.ConnectConfig(ctx, config); err == nil {
		_ = conn.Close(ctx) // the socket is closed whatever this returns
	}
}
