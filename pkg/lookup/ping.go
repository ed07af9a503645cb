package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/source"
)

const (
	// pingGap is the least time between the starts of two pings.
	pingGap = 250 * time.Millisecond
	// pingTimeout lets the server end a ping before we would, which spares the connection.
	pingTimeout = 1500 * time.Millisecond
	// zeros is valid as a name, and as a scope of any type: text, integer or UUID.
	zeros = "00000000000000000000000000000000"
)

// ping is the outcome of one attempt, by namespace.
type ping struct {
	began time.Time
	each  map[string]error
	sound atomic.Bool // nothing has failed, in it or since
}

// Ping runs each namespace's confirming statement, and returns the outcomes within Patience, in a map that the
// caller must not change. Concurrent calls share one attempt, and there are at most four a second. It has a
// connection of its own, so it waits behind no look-up, and Statements does not count it.
//
// It spares Postgres while all is well: it returns the last outcomes if they are younger than maxAge, or than
// a resting process's period, and neither they nor any look-up since has failed.
func (c *Coalescer) Ping(maxAge time.Duration) map[string]error {
	if last := c.lastPing.Load(); last != nil && last.sound.Load() && time.Since(last.began) < c.watch.Rest.Period(maxAge) {
		return last.each
	}
	each, _, _ := c.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		last := cmp.Or(c.lastPing.Load(), &ping{})
		time.Sleep(pingGap - min(pingGap, time.Since(last.began)))
		next := &ping{began: time.Now()}

		each, all := map[string]error{}, c.watch.Source()
		// Those in trouble go last, so that their waits cannot use up the others' time.
		names := all.Namespaces()
		for _, troubled := range []bool{false, true} {
			for _, name := range names {
				if _, tried := each[name]; !tried && (troubled || last.each[name] == nil) {
					each[name] = c.ping(ctx, name, all.Namespace(name))
				}
			}
		}
		next.each = each
		next.sound.Store(errors.Join(slices.Collect(maps.Values(each))...) == nil)
		c.lastPing.Store(next)
		return each, nil
	})
	return each.(map[string]error)
}

// ping tries one namespace, and tries it again if its description turns out to be out of date.
func (c *Coalescer) ping(ctx context.Context, name string, s *source.Source) error {
	if err := s.Unusable(); err != nil {
		return err
	}
	err := c.try(ctx, s)
	if source.Outdated(err) && c.watch.Redescribe(ctx, name, s) {
		err = c.try(ctx, c.watch.Source().Namespace(name))
	}
	if err != nil {
		return fmt.Errorf("try a look-up: %w", err)
	}
	return nil
}

func (c *Coalescer) try(ctx context.Context, s *source.Source) error {
	asked := []string{zeros}
	if s.CheckIndexes() != nil {
		// Any name would cost a scan. With none, columns and grants are still checked.
		asked = []string{}
	}
	return c.db.OnPrimary(ctx, c.pingPool, func(conn *pgx.Conn) error {
		batch := &pgx.Batch{}
		batch.Queue(s.ConfirmSQL(), s.ConfirmArgs(source.Asked{Names: asked, Scopes: asked})...)
		c.db.Sent().Add(1)
		return c.watch.Send(ctx, conn, batch)
	})
}
