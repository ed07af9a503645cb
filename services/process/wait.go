package process

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/wait"
)

// OpenWhenUp is Open, which waits for as long as Postgres is down.
func OpenWhenUp(ctx context.Context, c Config) (*Process, error) {
	waits, complain := wait.Backoff{First: 100 * time.Millisecond, Most: 2 * time.Second}, rate.Sometimes{Interval: time.Minute}
	for {
		outage := c.outage(ctx)
		if outage == nil {
			p, err := Open(ctx, c)
			if err == nil || c.outage(ctx) == nil {
				return p, err
			}
			outage = err
		}
		complain.Do(func() { c.Log.Warn("waiting for Postgres", "error", cure.Line(outage)) })
		if !wait.Sleep(ctx, waits.Next()) {
			return nil, ctx.Err()
		}
	}
}

// outage returns why Postgres takes no connection, unless waiting would not mend that.
func (c *Config) outage(ctx context.Context) error {
	db, err := c.OpenDatabase(ctx)
	if err == nil {
		db.Close()
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if connecting && !errors.Is(err, pgsession.ErrPooled) && !pgsession.Refused(err) {
		return err
	}
	return nil
}
