package source

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// A prepared statement keeps what each literal meant when it was parsed, and so do the
// functions that it calls. Postgres does not parse it again when an enum's labels are
// renamed, for one. So a connection forgets its plans once they are planLife old.

const (
	planLife   = time.Second
	plannedKey = "vacancy.planned"
)

// plansAge reports whether a prepared ConfirmSQL can come to mean something else than
// its text does. That takes a literal or a call in some table's condition.
func (s *Source) plansAge() bool {
	return s.some(func(t *Table) bool { return strings.ContainsAny(t.spec.Where, "'$(") })
}

// RenewPlans has conn parse its statements again, unless it has done so lately or s's
// cannot age.
func (s *Source) RenewPlans(ctx context.Context, conn *pgx.Conn) error {
	if !s.plansAge() {
		return nil
	}
	data, now := conn.PgConn().CustomData(), time.Now()
	if planned, _ := data[plannedKey].(time.Time); now.Sub(planned) < planLife {
		return nil
	}
	if _, err := conn.Exec(ctx, "DISCARD PLANS"); err != nil {
		return fmt.Errorf("discard old plans: %w", err)
	}
	data[plannedKey] = now
	return nil
}
