package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// Ping runs each confirming statement, and returns within Patience. If a server
// refused it, the error wraps a *pgconn.PgError. Concurrent calls share one
// attempt, and there are at most four a second. It has a connection of its own, so
// it waits behind no look-up, and Statements does not count it.
func (c *Coalescer) Ping() error {
	_, err, _ := c.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		time.Sleep(pingGap - min(pingGap, time.Since(c.pinged)))
		c.pinged = time.Now()

		var first error
		var working bool
		all := c.watch.Source()
		for _, name := range all.Namespaces() {
			err := c.ping(ctx, all.Namespace(name))
			first, working = cmp.Or(first, err), working || err == nil
		}
		if first != nil && working {
			return nil, fmt.Errorf("%w: %w", ErrPartly, first)
		}
		return nil, first
	})
	if err != nil {
		return fmt.Errorf("try a look-up: %w", err)
	}
	return nil
}

// ErrPartly means that Ping worked for some namespaces, and not for others.
var ErrPartly = errors.New("in one namespace")

func (c *Coalescer) ping(ctx context.Context, s *source.Source) error {
	asked := []string{zeros}
	if s.CheckIndexes() != nil {
		// Any name would cost a scan. With none, columns and grants are still checked.
		asked = []string{}
	}
	return c.db.OnPrimary(ctx, c.pingPool, func(conn *pgx.Conn) error {
		if err := c.watch.Source().RenewPlans(ctx, conn); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, s.ConfirmSQL(), s.ConfirmArgs(asked, asked)...)
		return err
	})
}
