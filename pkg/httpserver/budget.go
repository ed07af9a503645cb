package httpserver

import (
	"container/list"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// budgetBytes is how much a server's requests may hold, in bodies and in the
	// replies to them, before further bodies are refused.
	budgetBytes = 24 << 20
	// A body over ordinaryBytes is large, and must leave keptBytes of the budget to smaller ones.
	ordinaryBytes = 64 << 10
	keptBytes     = 8 << 20
	// slowAfter is how long a client may take to send a body or to read a reply
	// before it can lose its room to another.
	slowAfter = 500 * time.Millisecond
)

// bodyBudget bounds the memory of requests that have a body. A body that does not fit is refused at once.
// Only bytes that have arrived count, so a client holds nothing by declaring a length.
type bodyBudget struct {
	mu      sync.Mutex
	used    int64
	small   int64     // the part of used that is held by requests with small bodies
	waiting list.List // of each *countedBody that is waiting for its client, longest first
}

// countedBody stands in for one request's body and for its reply, and counts their bytes.
type countedBody struct {
	http.ResponseWriter
	io.ReadCloser
	budget *bodyBudget
	length int64 // as declared, or -1
	ended  bool

	// These are under the budget's lock.
	held           int64
	large, evicted bool
	place          *list.Element // in the waiting list, or nil
	since          time.Time     // when it joined that list
	setDeadline    func(*http.ResponseController, time.Time) error
}

// serve holds room for a request until handler has returned.
func (m *bodyBudget) serve(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	g := &countedBody{ResponseWriter: w, ReadCloser: r.Body, length: r.ContentLength, budget: m}
	r.Body = g
	defer func() {
		g.release()
		r.Body = g.ReadCloser
		if !g.ended && r.Header.Get("Expect") == "" {
			// Many clients read no refusal until they have sent everything. A failure here only closes the connection.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(slowAfter))
			_, _ = io.CopyN(io.Discard, r.Body, 2*maxBodyBytes)
		}
	}()
	handler.ServeHTTP(g, r)
}

// fits reports whether there is room for a body to grow by so many bytes.
func (m *bodyBudget) fits(more int64, large bool) bool {
	if large {
		return m.used+more <= budgetBytes-keptBytes
	}
	// Replies to large bodies can overfill the budget, and must not cost small bodies the part that is kept for them.
	return m.used+more <= budgetBytes || m.small+more <= keptBytes
}

// makeRoom evicts other requests whose clients are slow, until g's body can grow by so many bytes or none is left.
func (m *bodyBudget) makeRoom(more int64, g *countedBody) {
	for place := m.waiting.Front(); place != nil && !m.fits(more, g.large); {
		other := place.Value.(*countedBody)
		place = place.Next()
		if other != g && time.Since(other.since) > slowAfter {
			// A deadline in the past wakes its handler, and fails only on a closed connection.
			_ = other.setDeadline(http.NewResponseController(other.ResponseWriter), other.since)
			other.evicted = true
			other.hold(0, other.large)
			other.await(nil)
		}
	}
}

// hold sets how much of the budget g takes, and whether that is for a large body.
func (g *countedBody) hold(bytes int64, large bool) {
	g.budget.used += bytes - g.held
	if !g.large {
		g.budget.small -= g.held
	}
	if !large {
		g.budget.small += bytes
	}
	g.held, g.large = bytes, large
}

// await notes that g has begun a wait for its client, which setDeadline can cut short. With nil, g waits no longer.
func (g *countedBody) await(setDeadline func(*http.ResponseController, time.Time) error) {
	if g.place != nil {
		g.budget.waiting.Remove(g.place)
	}
	g.place, g.setDeadline = nil, setDeadline
	if setDeadline != nil {
		g.place, g.since = g.budget.waiting.PushBack(g), time.Now()
	}
}

func (g *countedBody) release() {
	g.budget.mu.Lock()
	defer g.budget.mu.Unlock()
	g.hold(0, g.large)
	g.await(nil)
}

// Read fails with a Problem when there is no room for the rest of the body.
func (g *countedBody) Read(p []byte) (int, error) {
	n, err := g.ReadCloser.Read(p)
	g.ended = errors.Is(err, io.EOF)
	g.budget.mu.Lock()
	defer g.budget.mu.Unlock()
	if g.evicted {
		// net/http takes the interrupted read for a client that has gone, so the connection is of no further use.
		g.Header().Set("Connection", "close")
		return 0, Unavailable("the body came too slowly while the server was short of room", nil).Busy()
	}
	received := g.held + int64(n)
	whole := max(g.length, received)
	g.hold(received, whole > ordinaryBytes)
	g.budget.makeRoom(whole-received, g)
	if !g.budget.fits(whole-received, g.large) {
		g.await(nil)
		return 0, Unavailable("too many request bodies are in flight: try again, or send smaller batches", nil).Busy()
	}
	if err != nil {
		g.await(nil)
	} else if g.place == nil {
		g.await((*http.ResponseController).SetReadDeadline)
	}
	return n, err
}

// Write counts the reply while the client reads it. It refuses none, since the memory is spent by now.
func (g *countedBody) Write(p []byte) (int, error) {
	g.budget.mu.Lock()
	g.hold(g.held+int64(len(p)), g.large)
	g.await((*http.ResponseController).SetWriteDeadline)
	g.budget.mu.Unlock()
	defer g.release()
	return g.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (g *countedBody) Unwrap() http.ResponseWriter { return g.ResponseWriter }
