package lookup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/pgsession"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// send runs confirming statements on conn, which must be of one of the database's pools.
func (p *Primary) send(ctx context.Context, conn *pgx.Conn, lookups *pgx.Batch) error {
	batch := p.db.Prelude(conn)
	if !p.db.Pooled() {
		if err := renewPlans(ctx, conn, &p.watch.Deployment().Set); err != nil {
			return err
		}
	}
	batch.QueuedQueries = slices.Concat(batch.QueuedQueries, lookups.QueuedQueries)
	return conn.SendBatch(pgsession.Uncounted(ctx), batch).Close()
}

// A prepared statement keeps what each literal meant when it was parsed, and so do the
// functions that it calls. Postgres does not parse it again when an enum's labels are
// renamed, for one. So a connection forgets its plans once they are planLife old.

const (
	planLife   = time.Second
	plannedKey = "vacancy.planned"
	customKey  = "vacancy.custom"
)

// renewPlans readies conn for ConfirmSQL. If s's plans can age, conn parses its statements
// again, unless it has done so lately.
func renewPlans(ctx context.Context, conn *pgx.Conn, s *table.Set) error {
	if err := choosePlanMode(ctx, conn, s); err != nil {
		return err
	}
	if !s.PlansAge() {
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
func choosePlanMode(ctx context.Context, conn *pgx.Conn, s *table.Set) error {
	data, wanted := conn.PgConn().CustomData(), s.Some(func(t *table.Table) bool { return t.Claimed })
	if custom, _ := data[customKey].(bool); custom == wanted {
		return nil
	}
	mode := table.ConfirmSettings()["plan_cache_mode"]
	if wanted {
		mode = "force_custom_plan"
	}
	if _, err := conn.Exec(ctx, "SET plan_cache_mode = "+mode); err != nil {
		return fmt.Errorf("choose how look-ups are planned: %w", err)
	}
	data[customKey] = wanted
	return nil
}
