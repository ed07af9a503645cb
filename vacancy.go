// Package vacancy answers "is this username free?" inside your own process, while
// sparing Postgres. A Bloom filter, fed by logical replication, answers for free
// names in well under a microsecond. Postgres answers for the rest, and for every
// name while the filter cannot prove that it is fresh.
//
// A name committed more than Config.MaxStaleness ago is never reported available.
// A check is still only advice: keep your unique index, and let the insert decide.
//
// A Checker opens no port, handles no signal, and logs only to a logger that it is
// given. Its replication slot goes at Close, unless max_slot_wal_keep_size limits it.
// Its publication stays: run `vacancy detach` when you stop using it for good.
//
// To ask a Vacancy server instead, see package client.
package vacancy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/host/files"
	"github.com/vacancy/vacancy/pkg/wait"
	"github.com/vacancy/vacancy/services/process"
)

// Every error from this package is one of these to [errors.Is].
var (
	// ErrConfig means that Open was given settings that cannot work.
	ErrConfig = errors.New("vacancy: invalid configuration")
	// ErrSetup means that Open could not reach or use the database or DataDir.
	ErrSetup = errors.New("vacancy: cannot start")
	// ErrOption means that a check's options do not suit the table, as when a scope is missing.
	ErrOption = errors.New("vacancy: invalid option")
	// ErrUnavailable means that there is no answer now. The name may or may not be free.
	ErrUnavailable = errors.New("vacancy: unavailable")
	// ErrInvalid means that Has was given a value that the column could not hold.
	ErrInvalid = errors.New("vacancy: invalid value")
	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("vacancy: closed")
)

// failure is an error of one of the kinds above, with its cause and any cure.
func failure(kind, cause error) error {
	if cure := cure.Of(cause); cure != "" {
		return fmt.Errorf("%w: %w: %s", kind, cause, cure)
	}
	return fmt.Errorf("%w: %w", kind, cause)
}

// Checker checks names. It is safe for concurrent use, and a program needs only one.
type Checker struct {
	process *process.Process
	closed  atomic.Bool
	close   func() error
}

// Open checks the database, publishes the table if it must, and starts to load the
// filter. Postgres answers until that is done. ctx bounds only this call.
func Open(ctx context.Context, config Config) (*Checker, error) {
	settings, err := config.settings()
	if err != nil {
		return nil, failure(ErrConfig, err)
	}
	var lock io.Closer = io.NopCloser(nil)
	if config.DataDir != "" {
		if lock, err = files.LockDataDir(config.DataDir); err != nil {
			return nil, failure(ErrSetup, err)
		}
	}
	p, err := process.Open(ctx, settings)
	if err != nil {
		return nil, failure(ErrSetup, errors.Join(err, ctx.Err(), lock.Close()))
	}
	running, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- p.Run(running) }()
	return &Checker{process: p, close: sync.OnceValue(func() error {
		stop()
		err := <-ended
		p.Close()
		return errors.Join(err, lock.Close())
	})}, nil
}

// Close stops all that Open started, and waits until it has. It may be called twice.
func (c *Checker) Close() error {
	c.closed.Store(true)
	return c.close()
}

// Health is how the deployment is doing, as `vacancy status` would say.
type Health struct {
	Healthy bool
	// State is "healthy", "falling_back", "failing" or "harming".
	State string
	// Summary is one sentence on that state, its cause and its cure.
	Summary string
}

// Health describes this checker and, with a NATSURL, the rest of its fleet. Just after
// Open, it waits for up to 1.25 s, until it has heard from every process.
func (c *Checker) Health() Health {
	c.process.Roster.Settle(context.Background())
	f := c.process.Roster.Survey(false)
	return Health{f.State == health.Healthy, string(f.State), f.Summary()}
}

// WaitForFilter returns once the filter answers, or the checker rests. Checks are right
// without it, so call it only to keep load off Postgres. If ctx ends first, the error says what
// the filter is waiting for.
func (c *Checker) WaitForFilter(ctx context.Context) error {
	for !c.closed.Load() {
		if c.process.Checks.Fresh(ctx) {
			return nil
		}
		if !wait.Sleep(ctx, 5*time.Millisecond) {
			return failure(ErrUnavailable, fmt.Errorf("%w: %s", ctx.Err(), c.process.Roster.Survey(false).Summary()))
		}
	}
	return ErrClosed
}
