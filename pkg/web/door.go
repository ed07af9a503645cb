package web

import (
	"container/list"
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/pace"
)

// idleAfter is how long a connection must have gone without a request before it can
// lose its place. Any sooner, and its request is likely to be on the way.
const idleAfter = 100 * time.Millisecond

// door is a listener that keeps at most limit connections open. At the limit a
// newcomer takes the place of the longest idle one, and waits if none is idle. A
// connection is idle until a request's headers have all arrived, so one that sends
// nothing holds no place. The server must tell the door of every change of state.
type door struct {
	net.Listener
	limit int
	warn  func()

	// crowded is set while a newcomer waits. Answers then end their connections,
	// or clients that never pause would keep their places for ever.
	crowded atomic.Bool
	closed  atomic.Bool
	changed pace.Bell // a place is free, or the door has closed

	mu   sync.Mutex
	open map[net.Conn]*place
	line list.List // of every *place, in the order in which they last became idle
}

// place is an open connection. It lasts as long as the connection, so that a request allocates nothing here.
type place struct {
	conn   net.Conn
	inLine *list.Element
	idle   time.Time // since when, or zero during a request
}

func newDoor(listener net.Listener, limit int, log *slog.Logger) *door {
	sometimes := &rate.Sometimes{Interval: time.Minute}
	warn := func() {
		log.Warn("at the limit of connections, so idle ones are closed for new ones", "address", listener.Addr(), "limit", limit)
	}
	return &door{
		Listener: listener, limit: limit, warn: func() { sometimes.Do(warn) },
		changed: pace.NewBell(), open: map[net.Conn]*place{},
	}
}

// Accept returns the next connection, once there is a place for it.
func (d *door) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	defer d.crowded.Store(false)
	for !d.closed.Load() {
		evicted, wait := d.admit(conn)
		if evicted != nil {
			d.warn()
			evicted.Close()
		}
		if wait == 0 {
			return conn, nil
		}
		d.warn()
		d.crowded.Store(true)
		d.changed.Wait(context.Background(), wait)
	}
	conn.Close()
	return nil, net.ErrClosed
}

// admit gives conn a place, and returns the connection that has lost it, if any.
// With no place to give, it says how long to wait before asking again.
func (d *door) admit(conn net.Conn) (evicted net.Conn, wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.open) >= d.limit {
		longest := d.longestIdle()
		if longest == nil {
			return nil, idleAfter
		}
		if early := idleAfter - time.Since(longest.idle); early > 0 {
			return nil, early
		}
		evicted = longest.conn
		d.vacate(longest)
	}
	p := &place{conn: conn}
	d.open[conn], p.inLine = p, d.line.PushBack(p)
	return evicted, 0
}

// longestIdle returns nil if no connection is idle.
func (d *door) longestIdle() *place {
	for e := d.line.Front(); e != nil; e = e.Next() {
		if p := e.Value.(*place); !p.idle.IsZero() {
			return p
		}
	}
	return nil
}

func (d *door) vacate(p *place) {
	d.line.Remove(p.inLine)
	delete(d.open, p.conn)
}

// note is the server's ConnState hook.
func (d *door) note(conn net.Conn, state http.ConnState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p := d.open[conn]
	if p == nil {
		return
	}
	switch state {
	case http.StateActive:
		p.idle = time.Time{}
	case http.StateNew, http.StateIdle:
		p.idle = time.Now()
		d.line.MoveToBack(p.inLine)
	case http.StateClosed, http.StateHijacked:
		d.vacate(p)
		d.changed.Ring()
	}
}

// Close also turns away a newcomer that is waiting.
func (d *door) Close() error {
	d.closed.Store(true)
	d.changed.Ring()
	return d.Listener.Close()
}
