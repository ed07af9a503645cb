package lookup

import (
	"context"
	"fmt"
	"slices"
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

// Ping runs the confirming statement, and returns within Patience. If a server
// refused it, the error wraps a *pgconn.PgError. Concurrent calls share one
// attempt, and there are at most four a second. It has a connection of its own, so
// it waits behind no look-up, and Statements does not count it.
func (c *Coalescer) Ping() error {
	_, err, _ := c.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		time.Sleep(pingGap - min(pingGap, time.Since(c.pinged)))
		c.pinged = time.Now()

		s, asked := c.watch.Source(), []string{zeros}
		if slices.ContainsFunc(s.Tables, func(t source.Table) bool { return !t.Indexed }) {
			// Any name would cost a scan. With none, columns and grants are still checked.
			asked = []string{}
		}
		return nil, c.db.OnPrimary(ctx, c.pingPool, func(conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, s.ConfirmSQL(), s.ConfirmArgs(asked, asked)...)
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("try a look-up: %w", err)
	}
	return nil
}
