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

	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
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
func (p *Primary) Ping(maxAge time.Duration) map[string]error {
	if last := p.lastPing.Load(); last != nil && last.sound.Load() && time.Since(last.began) < p.rest.Period(maxAge) {
		return last.each
	}
	each, _, _ := p.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		last := cmp.Or(p.lastPing.Load(), &ping{})
		time.Sleep(pingGap - min(pingGap, time.Since(last.began)))
		next := &ping{began: time.Now()}

		each, all := map[string]error{}, p.watch.Deployment()
		// Those in trouble go last, so that their waits cannot use up the others' time.
		names := all.Names()
		for _, troubled := range []bool{false, true} {
			for _, name := range names {
				if _, tried := each[name]; !tried && (troubled || last.each[name] == nil) {
					each[name] = p.ping(ctx, name, all.Namespace(name))
				}
			}
		}
		next.each = each
		next.sound.Store(errors.Join(slices.Collect(maps.Values(each))...) == nil)
		p.lastPing.Store(next)
		return each, nil
	})
	return each.(map[string]error)
}

// ping tries one namespace, and tries it again if its description turns out to be out of date.
func (p *Primary) ping(ctx context.Context, name string, s *table.Namespace) error {
	if err := s.Unusable(); err != nil {
		return err
	}
	err := p.try(ctx, s)
	var changed bool
	if primary.Outdated(err) {
		changed = p.watch.Redescribe(ctx, name, s)
	}
	if changed {
		err = p.try(ctx, p.watch.Deployment().Namespace(name))
	}
	if err != nil {
		return fmt.Errorf("try a look-up: %w", err)
	}
	return nil
}

func (p *Primary) try(ctx context.Context, s *table.Namespace) error {
	asked := []string{zeros}
	if s.CheckIndexes() != nil {
		// Any name would cost a scan. With none, columns and grants are still checked.
		asked = []string{}
	}
	return p.db.OnPrimary(ctx, p.pingPool, func(conn *pgx.Conn) error {
		batch := &pgx.Batch{}
		batch.Queue(s.ConfirmSQL(), s.ConfirmArgs(table.Asked{Names: asked, Scopes: asked})...)
		p.db.Sent().Add(1)
		return p.send(ctx, conn, batch)
	})
}
