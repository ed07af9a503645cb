package pgsession

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	firstConnectWait   = 50 * time.Millisecond
	longestConnectWait = 2 * time.Second
)

// Gate spaces out a process's attempts to connect while they fail. Replication
// has a lane of its own, since Postgres can refuse either kind and take the other.
type Gate struct{ ordinary, replication lane }

type lane struct {
	mu      sync.Mutex
	refusal error // of the last attempt; nil while attempts succeed
	until   time.Time
	trying  bool
	waits   wait.Backoff
}

// Admit returns the last refusal, or else lets one connection be made with
// config, which must follow at once. An attempt that fails after ctx has ended
// says nothing about the server.
func (g *Gate) Admit(ctx context.Context, config *pgx.ConnConfig) error {
	l := &g.ordinary
	if config.RuntimeParams["replication"] != "" {
		l = &g.replication
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	retry := l.refusal != nil
	if retry {
		if l.trying || time.Now().Before(l.until) {
			return l.refusal
		}
		l.trying = true
	}
	config.Tracer = attempt(func(err error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if retry {
			l.trying = false
		}
		switch {
		case err == nil:
			l.refusal = nil
		case ctx.Err() != nil:
		case l.refusal == nil:
			l.waits = wait.Backoff{First: firstConnectWait, Most: longestConnectWait}
			fallthrough
		case retry: // attempts that began together count as one
			l.refusal, l.until = err, time.Now().Add(l.waits.Next())
		}
	})
	return nil
}

// attempt is told how connecting ended. Only a tracer learns that from a pool.
type attempt func(error)

func (a attempt) TraceConnectEnd(_ context.Context, end pgx.TraceConnectEndData) { a(end.Err) }

func (attempt) TraceConnectStart(ctx context.Context, _ pgx.TraceConnectStartData) context.Context {
	return ctx
}

func (attempt) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (attempt) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
