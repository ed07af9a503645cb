package process

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/internal/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/source"
)

// OpenWhenUp is Open, which waits for as long as Postgres is down.
func OpenWhenUp(ctx context.Context, c Config) (*Process, error) {
	waits, complain := pace.Backoff{First: 100 * time.Millisecond, Most: 2 * time.Second}, rate.Sometimes{Interval: time.Minute}
	for {
		outage := c.outage(ctx)
		if outage == nil {
			p, err := Open(ctx, c)
			if err == nil || c.outage(ctx) == nil {
				return p, err
			}
			outage = err
		}
		complain.Do(func() { c.Log.Warn("waiting for Postgres", "error", hint.Line(outage)) })
		if !pace.Sleep(ctx, waits.Next()) {
			return nil, ctx.Err()
		}
	}
}

// outage returns why Postgres takes no connection, unless waiting would not mend that.
func (c *Config) outage(ctx context.Context) error {
	db, err := source.Open(ctx, c.DatabaseURL, c.Name)
	if err == nil {
		db.Close()
	}
	// Any answer but these is a refusal of this login or these settings.
	const cannotConnectNow, tooManyConnections = "57", "53"
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if code := source.Code(err); connecting && !errors.Is(err, pgsession.ErrPooled) &&
		(code == "" || strings.HasPrefix(code, cannotConnectNow) || strings.HasPrefix(code, tooManyConnections)) {
		return err
	}
	return nil
}
