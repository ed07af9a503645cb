package httpserver

import (
	"context"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// idleAfter is how long a connection must have gone without a request before it can
	// lose its place. Any sooner, and its request is likely to be on the way.
	idleAfter = 100 * time.Millisecond
	// mostCompared bounds the search for the longest idle connection. A map's order makes those a random sample.
	mostCompared = 1000
)

// connLimiter is a listener that keeps at most limit connections open. At the limit a
// newcomer takes the place of the longest idle one, and waits if none is idle. A
// connection is idle until a request's headers have all arrived, so one that sends
// nothing holds no place. The server must tell it of every change of state.
type connLimiter struct {
	net.Listener
	limit int
	warn  func()

	// crowded is set while a newcomer waits. Answers then end their connections,
	// or clients that never pause would keep their places for ever.
	crowded atomic.Bool
	closed  atomic.Bool
	changed wait.Bell // a place is free, or the listener has closed

	mu   sync.Mutex
	open map[*trackedConn]struct{}
}

// trackedConn is an open connection. A request only stamps it, and so takes no lock.
type trackedConn struct {
	net.Conn
	idle atomic.Int64 // since when, as a time.Duration from epoch, or busy
}

// busy is later than any time at which a connection became idle.
const busy = math.MaxInt64

var epoch = time.Now()

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (p *trackedConn) CloseWrite() error {
	if conn, ok := p.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return nil
}

func newConnLimiter(listener net.Listener, limit int, log *slog.Logger) *connLimiter {
	sometimes := &rate.Sometimes{Interval: time.Minute}
	warn := func() {
		log.Warn("at the limit of connections, so idle ones are closed for new ones", "address", listener.Addr(), "limit", limit)
	}
	return &connLimiter{
		Listener: listener, limit: limit, warn: func() { sometimes.Do(warn) },
		changed: wait.NewBell(), open: map[*trackedConn]struct{}{},
	}
}

// Accept returns the next connection, once there is a place for it.
func (d *connLimiter) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	newcomer := &trackedConn{Conn: conn}
	newcomer.idle.Store(busy)
	defer d.crowded.Store(false)
	for !d.closed.Load() {
		evicted, wait := d.admit(newcomer)
		if evicted != nil {
			d.warn()
			evicted.Close()
		}
		if wait == 0 {
			return newcomer, nil
		}
		d.warn()
		d.crowded.Store(true)
		d.changed.Wait(context.Background(), wait)
	}
	conn.Close()
	return nil, net.ErrClosed
}

// admit gives newcomer a place, and returns the connection that has lost it, if any.
// With no place to give, it says how long to wait before asking again.
func (d *connLimiter) admit(newcomer *trackedConn) (evicted *trackedConn, wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.open) >= d.limit {
		now := time.Since(epoch)
		earliest, compared := now, 0
		for p := range d.open {
			if since := time.Duration(p.idle.Load()); since < earliest {
				evicted, earliest = p, since
			}
			compared++
			if compared == mostCompared {
				break
			}
		}
		if early := idleAfter - (now - earliest); early > 0 {
			return nil, early
		}
		delete(d.open, evicted)
	}
	d.open[newcomer] = struct{}{}
	return evicted, 0
}

// note is the server's ConnState hook.
func (d *connLimiter) note(conn net.Conn, state http.ConnState) {
	switch p := conn.(*trackedConn); state {
	case http.StateActive:
		p.idle.Store(busy)
	case http.StateNew, http.StateIdle:
		p.idle.Store(int64(time.Since(epoch)))
	case http.StateClosed, http.StateHijacked:
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.open, p)
		d.changed.Ring()
	}
}

// Close also turns away a newcomer that is waiting.
func (d *connLimiter) Close() error {
	d.closed.Store(true)
	d.changed.Ring()
	return d.Listener.Close()
}
