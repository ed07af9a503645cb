package httpserver

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

const patience = 30 * time.Second

// hall is a server with few places. A request for /hold lasts until it is released.
type hall struct {
	*testing.T
	address        string
	held, released chan struct{}
}

func newHall(t *testing.T, places int) hall {
	listener, err := Listen(t.Context(), "", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	h := hall{t, listener.Addr().String(), make(chan struct{}, places), make(chan struct{})}
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			h.held <- struct{}{}
			select {
			case <-h.released:
			case <-t.Context().Done():
			}
		}
	})
	ended := make(chan error)
	go func() { ended <- Serve(t.Context(), listener, places, handler, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() { h.must(<-ended) })
	return h
}

func (h hall) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// dial connects, and sends text.
func (h hall) dial(text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(h.Context(), "tcp", h.address)
	h.must(err)
	h.Cleanup(func() { conn.Close() })
	h.must(conn.SetDeadline(time.Now().Add(patience)))
	return h.send(conn, text)
}

func (h hall) send(conn net.Conn, text string) net.Conn {
	_, err := io.WriteString(conn, text)
	h.must(err)
	return conn
}

func (h hall) answer(conn net.Conn) {
	h.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	h.must(err)
	h.must(response.Body.Close())
}

// quiet reports whether conn stays open and unanswered for a while.
func (h hall) quiet(conn net.Conn, while time.Duration) bool {
	h.must(conn.SetReadDeadline(time.Now().Add(while)))
	_, err := conn.Read(make([]byte, 1))
	h.must(conn.SetReadDeadline(time.Now().Add(patience)))
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func TestTheLongestIdleConnectionMakesWayForANewOne(t *testing.T) {
	t.Parallel()
	h := newHall(t, 2)
	first, second := h.dial(""), h.dial(get("/"))
	h.answer(second)
	if !h.quiet(second, 3*idleAfter) {
		t.Fatal("a connection was closed with no newcomer waiting")
	}
	h.answer(h.send(first, get("/")))
	h.answer(h.dial(get("/")))
	if h.quiet(second, time.Second) {
		t.Error("the longest idle connection is still open")
	}
	h.answer(h.send(first, get("/")))
}

func TestClientsThatNeverFinishAskingLockNobodyOut(t *testing.T) {
	t.Parallel()
	for _, sent := range []string{"", "GET / HT"} {
		h := newHall(t, 2)
		first, second := h.dial(sent), h.dial(sent)
		h.answer(h.dial(get("/")))
		// Had the newcomer waited for their headers to time out, both would be closed.
		if h.quiet(first, time.Second) || !h.quiet(second, idleAfter) {
			t.Errorf("of two clients that sent %q, only the first should be closed", sent)
		}
	}
}

func TestARequestUnderWayKeepsItsPlaceAndTheNewcomerWaits(t *testing.T) {
	t.Parallel()
	h := newHall(t, 1)
	busy := h.dial(get("/hold"))
	<-h.held
	newcomer := h.dial(get("/"))
	if !h.quiet(newcomer, 3*idleAfter) {
		t.Fatal("the newcomer did not wait")
	}
	close(h.released)
	h.answer(busy)
	h.answer(newcomer)
}

func TestAClientThatNeverPausesIsAskedToMakeWay(t *testing.T) {
	t.Parallel()
	h := newHall(t, 1)
	busy := h.dial(get("/hold"))
	<-h.held
	newcomer := h.dial(get("/"))
	if !h.quiet(newcomer, 3*idleAfter) {
		t.Fatal("the newcomer did not wait")
	}
	// Its next request is there before the last is answered, so it is never idle.
	h.send(busy, get("/"))
	close(h.released)
	answers, err := io.ReadAll(busy)
	h.must(err)
	if !strings.Contains(string(answers), "Connection: close") {
		t.Errorf("the connection ended unannounced, after %q", answers)
	}
	h.answer(newcomer)
}
