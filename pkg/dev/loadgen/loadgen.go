// Package loadgen drives checks at a server and measures them. It speaks HTTP/1.1
// over bare connections, because a full client would cost more than the server.
package loadgen

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// grace is how long a request may outlast the run.
const grace = 10 * time.Second

// Config describes one run.
type Config struct {
	URL         *url.URL // of the route, with any fixed query
	Token       string
	Connections int
	Duration    time.Duration
	Rate        float64 // requests a second, or 0 for flat out
	Batch       int     // names in a request; 1 uses GET
	Brief       bool    // a batch asks for the brief reply, as the Go and Node clients do
	Taken       []string
	TakenShare  float64
	// Skew, if over 1, draws Taken by Zipf's law with that exponent, the first most often.
	Skew float64
	// FreeShape is the form of a free name: each z is a random letter, f a hex digit and 9 a digit. The default is 12 letters.
	FreeShape  string
	FreeSuffix string // ends each free name, and needs no escape in a URL or in JSON
	// Queries are further parameters, such as namespace=a. Each connection adds the next.
	Queries []string
}

// Result is what a run measured. The times are of whole requests.
type Result struct {
	Checks          uint64  `json:"checks"`
	ChecksPerSecond float64 `json:"checks_per_second"`
	P50MS           float64 `json:"p50_ms"`
	P95MS           float64 `json:"p95_ms"`
	P99MS           float64 `json:"p99_ms"`
	Avoided         uint64  `json:"avoided"`         // answered by the filter or the cache
	Remembered      uint64  `json:"remembered"`      // answered by the cache
	FalsePositives  uint64  `json:"false_positives"` // "maybe", and then free
	Invalid         uint64  `json:"invalid"`         // refused by the policy
	// Errors counts the responses other than 200, by status.
	Errors map[int]uint64 `json:"errors,omitempty"`
}

// run is what the connections share.
type run struct {
	Config
	began time.Time
	sent  atomic.Int64

	mu     sync.Mutex
	result Result
	times  Histogram
}

// Run makes the run, unless a connection fails.
func Run(ctx context.Context, c Config) (Result, error) {
	r := &run{Config: c, result: Result{Errors: map[int]uint64{}}}
	clients := make([]*client, c.Connections)
	for i := range clients {
		conn, err := dial(ctx, c.URL)
		if err != nil {
			return Result{}, err
		}
		defer conn.Close()
		clients[i] = &client{run: r, conn: conn, in: bufio.NewReader(conn)}
		if c.Skew > 1 {
			clients[i].zipf = rand.NewZipf(rand.New(rand.NewPCG(rand.Uint64(), 0)), c.Skew, 1, uint64(len(c.Taken)-1))
		}
		if len(c.Queries) > 0 {
			clients[i].query = "&" + c.Queries[i%len(c.Queries)]
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	r.began = time.Now()
	for _, cl := range clients {
		group.Go(func() error { return cl.drive(ctx) })
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	r.result.ChecksPerSecond = float64(r.result.Checks) / time.Since(r.began).Seconds()
	r.result.P50MS, r.result.P95MS, r.result.P99MS = r.times.MS(0.50), r.times.MS(0.95), r.times.MS(0.99)
	return r.result, nil
}

func dial(ctx context.Context, u *url.URL) (net.Conn, error) {
	dialer, address := &net.Dialer{Timeout: grace}, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme))
	if u.Scheme == "https" {
		return (&tls.Dialer{NetDialer: dialer}).DialContext(ctx, "tcp", address)
	}
	return dialer.DialContext(ctx, "tcp", address)
}
