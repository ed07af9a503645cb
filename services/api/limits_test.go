package api_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/services/api"
)

// batch returns a body that asks n times about name, which is written as in JSON.
func batch(name string, n int) string {
	return `{"names":["` + strings.Join(slices.Repeat([]string{name}, n), `","`) + `"]}`
}

// upload declares a body of so many bytes, and sends only its start.
func upload(t *testing.T, base, path string, declared int, start string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(base, "http://"))
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	// It fails if the server has refused by now, which the response shows.
	_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", path, declared, start)
	return conn
}

func response(t *testing.T, conn net.Conn) rig.Response {
	t.Helper()
	got, err := http.ReadResponse(bufio.NewReader(conn), nil)
	rig.Must(t, err)
	defer got.Body.Close()
	body, err := io.ReadAll(got.Body)
	rig.Must(t, err)
	return rig.Response{Status: got.StatusCode, Body: string(body)}
}

func TestHopelessRequestsAreRefusedBeforeTheirBodiesEnd(t *testing.T) {
	t.Parallel()
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{Config: api.Config{RateLimit: 0.01}})
	want(t, 413, response(t, upload(t, base, "/v1/check", 1<<20+1, "")))
	want(t, 413, response(t, upload(t, base, "/v1/signup", 1<<20+1, "")))
	want(t, 200, rig.Fetch(t, "POST", base+"/v1/check", batch("alice", 1)))
	want(t, 429, response(t, upload(t, base, "/v1/check", 1<<20, "")))
	want(t, 429, response(t, upload(t, base, "/v1/signup", 1<<20, "")))
}

func TestALongListIsRefusedBeforeItIsDecoded(t *testing.T) {
	t.Parallel()
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{})
	// Decoding would end at the first item, with a 400.
	want(t, 413, rig.Fetch(t, "POST", base+"/v1/check", `{"names":[1`+strings.Repeat(`,""`, 300_000)+`]}`))
}

func TestPunctuationInsideNamesIsNotCounted(t *testing.T) {
	t.Parallel()
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{})
	for _, name := range []string{`a,b`, `\",[`, `],\\`} {
		want(t, 200, rig.Fetch(t, "POST", base+"/v1/check", batch(name, verdict.MaxBatch)))
		want(t, 413, rig.Fetch(t, "POST", base+"/v1/check", batch(name, verdict.MaxBatch+1)))
	}
}

// The tests that fill the room or time an answer run alone, since a busy neighbour would change their outcome.
func TestSlowUploadersHoldBoundedRoomAndStarveNobody(t *testing.T) {
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{})
	var uploads []net.Conn
	for i := range 60 {
		uploads = append(uploads, upload(t, base, []string{"/v1/check", "/v1/signup"}[i%2], 1<<20, strings.Repeat(" ", 1<<20-2)))
	}
	want(t, 200, rig.Fetch(t, "GET", base+"/v1/check?name=alice", ""))
	want(t, 200, rig.Fetch(t, "POST", base+"/v1/check", batch("alice", verdict.MaxBatch)))
	want(t, 201, rig.Fetch(t, "POST", base+"/v1/signup", `{"name":"alice"}`))
	rig.Eventually(t, "a large batch to displace a slow one", func() error {
		_, err := rig.Decode[verdict.Results](rig.Send("POST", base+"/v1/check", batch(strings.Repeat("a", 1000), verdict.MaxBatch)))
		return err
	})

	for _, conn := range uploads {
		_, _ = io.WriteString(conn, "{}") // it fails for those that were refused
	}
	held := 0
	for _, conn := range uploads {
		if got := response(t, conn); got.Status != http.StatusServiceUnavailable {
			held++
			rig.Contains(t, got.Body, "the body must be JSON") // and not a time-out, which would have made room too
		}
	}
	if held == 0 || held > 16 {
		t.Errorf("%d bodies of 1 MiB were held at once", held)
	}
}

func TestClientsThatReadNoReplyStarveNobody(t *testing.T) {
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{})
	// Each is echoed at twice its size, and several are more than a socket buffers.
	body := batch(strings.Repeat("\u2028", 340), verdict.MaxBatch)
	request := fmt.Sprintf("POST /v1/check HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	cut := make(chan error, 12)
	for range cap(cut) {
		conn := upload(t, base, "/v1/check", len(body), body)
		go func() {
			var err error
			for err == nil {
				_, err = io.WriteString(conn, request)
			}
			cut <- err
		}()
	}
	select {
	case <-cut:
	case <-time.After(25 * time.Second): // short of the limit on writing any reply
		t.Fatal("no client lost its room")
	}
	want(t, 200, rig.Fetch(t, "POST", base+"/v1/check", batch("alice", verdict.MaxBatch)))
}

func TestAReplyIsASmallMultipleOfItsRequest(t *testing.T) {
	t.Parallel()
	pattern := "[^x]*" + strings.Repeat("|never", 500)
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{pattern: pattern, filter: emptyFilter{}})
	for _, name := range []string{
		strings.Repeat("\ufdfa", 340), strings.Repeat("<", 1000), strings.Repeat("&", 255), strings.Repeat("\u2028", 340), "x",
	} {
		body := batch(name, verdict.MaxBatch)
		got := rig.Fetch(t, "POST", base+"/v1/check", body)
		if want(t, 200, got); len(got.Body) > 2*len(body)+400*verdict.MaxBatch {
			t.Errorf("%d bytes of %.3q got a reply of %d", len(body), name, len(got.Body))
		}
	}
}

func TestA503ArrivesInTimeWhilePostgresHangs(t *testing.T) {
	db := rig.NewDatabase(t).Migrated()
	base := serve(t, db.URL, setup{})
	_, err := db.Session().Exec(t.Context(), "BEGIN; LOCK users")
	rig.Must(t, err)
	requests := [][3]string{
		{"GET", "/v1/check?name=alice"}, {"GET", "/v1/suggest?name=alice"}, {"GET", "/readyz"},
		{"POST", "/v1/check", batch("alice", 1000)}, {"POST", "/v1/signup", `{"name":"alice"}`},
	}
	outcomes := make(chan error)
	for i, r := range slices.Repeat(requests, 3) {
		// Spread out, so that the later ones wait for a connection first.
		time.AfterFunc(time.Duration(i)*50*time.Millisecond, func() {
			began := time.Now()
			got, _ := rig.Send(r[0], base+r[1], r[2]) // a failure shows as status 0
			// The promise is 2 s. The rest is for a busy machine.
			took := time.Since(began)
			outcomes <- rig.Expect(got.Status == 503 && took < 2800*time.Millisecond, fmt.Sprint(r[1], " ", got.Status, " after ", took))
		})
	}
	for range 3 * len(requests) {
		if err := <-outcomes; err != nil {
			t.Error(err)
		}
	}
}

func BenchmarkChecks(b *testing.B) {
	url := rig.NewDatabase(b).Migrated().URL
	handler := newServer(b, url, setup{filter: emptyFilter{}}).Handler()
	for _, c := range []struct{ story, method, target, body string }{
		{"single", "GET", "/v1/check?name=alice", ""},
		{"single from Postgres", "GET", "/v1/check?name=alice&max_staleness=0", ""},
		{"batch", "POST", "/v1/check", batch("alice.smith", verdict.MaxBatch)},
		{"batch from Postgres", "POST", "/v1/check?max_staleness=0", batch("alice.smith", verdict.MaxBatch)},
	} {
		b.Run(c.story, func(b *testing.B) {
			b.ReportAllocs()
			request := httptest.NewRequest(c.method, c.target, strings.NewReader(c.body))
			for b.Loop() {
				recorder := httptest.NewRecorder()
				recorder.Body, request.Body = nil, io.NopCloser(strings.NewReader(c.body))
				if handler.ServeHTTP(recorder, request); recorder.Code != http.StatusOK {
					b.Fatal(recorder.Code)
				}
			}
		})
	}
}

func TestAQuickBatchIsChargedForOnlyIfAFilterAnsweredIt(t *testing.T) {
	t.Parallel()
	url, quick := rig.NewDatabase(t).Migrated().URL, `{"quick":true,"names":["a.free.name"]}`
	for second, c := range map[int]setup{200: {}, 429: {filter: emptyFilter{}}} {
		c.RateLimit = 0.01
		base := serve(t, url, c)
		want(t, 200, rig.Fetch(t, http.MethodPost, base+"/v1/check", quick))
		want(t, second, rig.Fetch(t, http.MethodPost, base+"/v1/check", quick))
	}
}

// gatedFilter keeps each look-up waiting until its gate is closed.
type gatedFilter struct {
	emptyFilter
	entered, gate chan struct{}
}

func (f gatedFilter) Lookup(ctx context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	f.entered <- struct{}{}
	<-f.gate
	return f.emptyFilter.Lookup(ctx, hashes, maybe)
}

func TestQuickBatchesAtOnceShareOneAllowance(t *testing.T) {
	t.Parallel()
	filter := gatedFilter{entered: make(chan struct{}, 8), gate: make(chan struct{})}
	base := serve(t, rig.NewDatabase(t).Migrated().URL, setup{Config: api.Config{RateLimit: 0.01}, filter: filter})
	const quick = `{"quick":true,"names":["a.free.name"]}`
	first := upload(t, base, "/v1/check", len(quick), quick)
	<-filter.entered
	second := upload(t, base, "/v1/check", len(quick), quick)
	rig.Must(t, second.SetDeadline(time.Now().Add(10*time.Second)))
	open := sync.OnceFunc(func() { close(filter.gate) })
	defer open()
	want(t, 429, response(t, second))
	open()
	want(t, 200, response(t, first))
}
