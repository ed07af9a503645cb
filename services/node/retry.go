package node

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/wait"
)

// maxRedisWait is short, because checks go to Postgres until the next try.
const maxRedisWait = time.Second

// pacer times a loop that talks to Redis: evenly while that works, and ever more
// slowly while it fails.
type pacer struct {
	every   time.Duration
	retries wait.Backoff
}

func redisPace(every time.Duration) *pacer {
	return &pacer{every, wait.Backoff{First: 2 * every, Most: maxRedisWait}}
}

// wait waits for the loop's next turn, and reports false if ctx ended first.
func (p *pacer) wait(ctx context.Context, failed bool) bool {
	if failed {
		return wait.Sleep(ctx, p.retries.Next())
	}
	p.retries.Reset()
	return wait.Sleep(ctx, p.every)
}
