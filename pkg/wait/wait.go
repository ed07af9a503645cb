// Package wait has the ways in which Vacancy's loops wait.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	return Bell(nil).Wait(ctx, d)
}

// Bell wakes one loop. Rings that come while the loop is busy count as one.
type Bell chan struct{}

// NewBell returns a silent bell.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait waits for a ring or for d, and reports false if ctx has ended.
func (b Bell) Wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-b:
	}
	return ctx.Err() == nil
}

// Poll runs check every so often until ctx ends, and ends ctx when check fails.
func Poll(ctx context.Context, every time.Duration, fail context.CancelCauseFunc, check func() error) {
	for Sleep(ctx, every) {
		if err := check(); err != nil {
			fail(err)
		}
	}
}

// Because prefers the reason that ctx ended to the error that this caused.
func Because(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}
