package web

import (
	"container/list"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// roomBytes is how much a server's requests may hold, in bodies and in the
	// replies to them, before further bodies are refused.
	roomBytes = 24 << 20
	// A body over ordinaryBytes must leave keptBytes of the room to smaller ones.
	ordinaryBytes = 64 << 10
	keptBytes     = 8 << 20
	// slowAfter is how long a client may take to send a body or to read a reply
	// before it can lose its room to another.
	slowAfter = 500 * time.Millisecond
)

// room bounds the memory of requests that have a body. Nobody waits for it, and
// only bytes that have arrived count, so a promise of a body holds nothing.
type room struct {
	mu     sync.Mutex
	used   int64
	guests list.List // of *guest, oldest first
}

// guest is one request's body and its reply.
type guest struct {
	http.ResponseWriter
	body     io.ReadCloser
	length   int64 // as declared, or -1
	received int64
	ended    bool
	room     *room

	// These are under the room's lock.
	held             int64
	reading, writing time.Time // since when; zero if it is not
	large, evicted   bool
}

// serve holds room for a request until handler has returned.
func (m *room) serve(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	g := &guest{ResponseWriter: w, body: r.Body, length: r.ContentLength, room: m}
	r.Body = g
	m.host(g, handler, r)
	r.Body = g.body
	if !g.ended && r.Header.Get("Expect") == "" {
		// Many clients read no refusal until they have sent everything. A failure
		// here only closes the connection.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(slowAfter))
		_, _ = io.CopyN(io.Discard, g.body, 2*maxBodyBytes)
	}
}

func (m *room) host(g *guest, handler http.Handler, r *http.Request) {
	m.mu.Lock()
	place := m.guests.PushBack(g)
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.guests.Remove(place)
		m.used -= g.held
	}()
	handler.ServeHTTP(g, r)
}

// free evicts slow clients other than g until at most limit bytes are in use, and
// reports whether that was enough.
func (m *room) free(limit int64, g *guest) bool {
	if m.used <= limit {
		return true
	}
	cutoff := time.Now().Add(-slowAfter)
	slow := func(since time.Time) bool { return !since.IsZero() && since.Before(cutoff) }
	for e := m.guests.Front(); e != nil && m.used > limit; e = e.Next() {
		other := e.Value.(*guest)
		// A deadline in the past wakes its handler, and fails only on a closed connection.
		switch {
		case other == g || other.held == 0:
			continue
		case slow(other.writing):
			_ = http.NewResponseController(other.ResponseWriter).SetWriteDeadline(cutoff)
		case slow(other.reading):
			_ = http.NewResponseController(other.ResponseWriter).SetReadDeadline(cutoff)
		default:
			continue
		}
		m.used, other.held, other.evicted = m.used-other.held, 0, true
	}
	return m.used <= limit
}

// fits reports whether there is room for so many more bytes of g's body.
func (m *room) fits(more int64, g *guest) bool {
	if g.large {
		return m.free(roomBytes-keptBytes-more, g)
	}
	if m.free(roomBytes-more, g) {
		return true
	}
	// Replies to large bodies can overfill the room, and must not cost small
	// bodies the part that is kept for them.
	small := more
	for e := m.guests.Front(); e != nil; e = e.Next() {
		if other := e.Value.(*guest); !other.large {
			small += other.held
		}
	}
	return small <= keptBytes
}

// Read fails with a Problem when there is no room for the rest of the body.
func (g *guest) Read(p []byte) (int, error) {
	n, err := g.body.Read(p)
	g.received, g.ended = g.received+int64(n), errors.Is(err, io.EOF)
	whole := max(g.length, g.received)

	m := g.room
	m.mu.Lock()
	defer m.mu.Unlock()
	if g.evicted {
		// net/http takes the interrupted read for a client that has gone.
		g.Header().Set("Connection", "close")
		return 0, Unavailable("the body came too slowly while the server was short of room", nil)
	}
	g.large = whole > ordinaryBytes
	if !m.fits(whole-g.held, g) {
		g.reading = time.Time{}
		return 0, Unavailable("too many request bodies are in flight: try again, or send smaller batches", nil)
	}
	m.used, g.held = m.used+int64(n), g.held+int64(n)
	if err != nil {
		g.reading = time.Time{}
	} else if g.reading.IsZero() {
		g.reading = time.Now()
	}
	return n, err
}

func (g *guest) Close() error { return g.body.Close() }

// Write counts the reply while the client reads it. It refuses none, since the
// memory is spent by now.
func (g *guest) Write(p []byte) (int, error) {
	m := g.room
	m.mu.Lock()
	m.used, g.held = m.used+int64(len(p)), g.held+int64(len(p))
	g.reading, g.writing = time.Time{}, time.Now()
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		written := min(g.held, int64(len(p))) // none, once evicted
		m.used, g.held, g.writing = m.used-written, g.held-written, time.Time{}
	}()
	return g.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (g *guest) Unwrap() http.ResponseWriter { return g.ResponseWriter }
