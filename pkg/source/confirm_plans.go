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
	customKey  = "vacancy.custom"
)

// plansAge reports whether a prepared ConfirmSQL can come to mean something else than
// its text does. That takes a literal or a call in some table's condition.
func (s *Source) plansAge() bool {
	return s.some(func(t *Table) bool { return strings.ContainsAny(t.spec.Where, "'$(") })
}

// RenewPlans readies conn for ConfirmSQL. If s's plans can age, conn parses its statements
// again, unless it has done so lately.
func (s *Source) RenewPlans(ctx context.Context, conn *pgx.Conn) error {
	if err := s.choosePlanMode(ctx, conn); err != nil {
		return err
	}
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

// choosePlanMode has conn plan each look-up by itself while an extension has claimed one of
// the tables. Citus cannot plan for parameters whose values it does not know.
func (s *Source) choosePlanMode(ctx context.Context, conn *pgx.Conn) error {
	data, wanted := conn.PgConn().CustomData(), s.some(func(t *Table) bool { return t.claimed })
	if custom, _ := data[customKey].(bool); custom == wanted {
		return nil
	}
	mode := ConfirmSettings()["plan_cache_mode"]
	if wanted {
		mode = "force_custom_plan"
	}
	if _, err := conn.Exec(ctx, "SET plan_cache_mode = "+mode); err != nil {
		return fmt.Errorf("choose how look-ups are planned: %w", err)
	}
	data[customKey] = wanted
	return nil
}
