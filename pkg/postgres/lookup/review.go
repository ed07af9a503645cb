package lookup

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// reviewEvery is how often a running statement is checked for anyone who still
// waits. To cancel a quicker one would cost Postgres more than to finish it.
const reviewEvery = 100 * time.Millisecond

// reviewer cancels one worker's statement once all its callers have left. Ending
// the statement's context would do that too, but at the price of the connection.
type reviewer struct {
	mu    sync.Mutex
	timer *time.Timer
	conn  *pgconn.PgConn // nil between statements
	batch []*request
	// unsure means that a cancellation may yet reach the server.
	unsure bool
}

func (v *reviewer) begin(conn *pgconn.PgConn, batch []*request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.conn, v.batch = conn, batch
	if v.timer == nil {
		v.timer = time.AfterFunc(reviewEvery, v.review)
	}
	v.timer.Reset(reviewEvery)
}

// end waits for a cancellation under way, which must not strike the next statement.
func (v *reviewer) end(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.timer.Stop()
	if v.unsure {
		_ = v.conn.Close(ctx) // the socket is closed whatever this returns
	}
	v.conn, v.batch, v.unsure = nil, nil, false
}

func (v *reviewer) review() {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.conn == nil || v.unsure:
	case slices.ContainsFunc(v.batch, (*request).wanted):
		v.timer.Reset(reviewEvery)
	default:
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		// CancelRequest returns no error for a request that is still on its way.
		v.unsure = v.conn.CancelRequest(ctx) != nil || ctx.Err() != nil
	}
}
