package pgsession

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
)

// Counter is a tracer that counts statements. A new connection, with its set-up, counts as one.
type Counter struct{ atomic.Uint64 }

type uncountedKey struct{}

// Uncounted returns a context whose batches a Counter leaves out.
func Uncounted(ctx context.Context) context.Context {
	return context.WithValue(ctx, uncountedKey{}, true)
}

// TraceQueryStart counts a statement.
func (c *Counter) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	c.Add(1)
	return ctx
}

// TraceBatchStart counts a batch's statements.
func (c *Counter) TraceBatchStart(ctx context.Context, _ *pgx.Conn, start pgx.TraceBatchStartData) context.Context {
	if ctx.Value(uncountedKey{}) == nil {
		c.Add(uint64(start.Batch.Len()))
	}
	return ctx
}

// TraceConnectStart counts a connection.
func (c *Counter) TraceConnectStart(ctx context.Context, _ pgx.TraceConnectStartData) context.Context {
	c.Add(1)
	return ctx
}

// TraceQueryEnd does nothing.
func (*Counter) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}

// TraceBatchQuery does nothing.
func (*Counter) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

// TraceBatchEnd does nothing.
func (*Counter) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}

// TraceConnectEnd does nothing.
func (*Counter) TraceConnectEnd(context.Context, pgx.TraceConnectEndData) {}
