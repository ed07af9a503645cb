package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// planNode is a step of a plan, as EXPLAIN (FORMAT JSON) gives it.
type planNode struct {
	Type           string     `json:"Node Type"`
	IndexCondition string     `json:"Index Cond"`
	Inputs         []planNode `json:"Plans"`
}

// has reports whether n, or any step beneath it, is as asked.
func (n planNode) has(is func(planNode) bool) bool {
	return is(n) || slices.ContainsFunc(n.Inputs, func(input planNode) bool { return input.has(is) })
}

func (n planNode) seeksName() bool { return strings.Contains(n.IndexCondition, "vacancy_name") }

func (n planNode) readsElsewhere() bool { return n.Type == "Custom Scan" || n.Type == "Foreign Scan" }

// planLookup returns the plan of a look-up in t alone.
func planLookup(ctx context.Context, q primary.Querier, t table.Table) (planNode, error) {
	t.Indexed = true
	alone := &table.Description{Set: table.Set{Tables: []table.Table{t}}}
	args := append([]any{pgx.QueryExecModeDescribeExec}, alone.ConfirmArgs(table.Asked{Names: []string{"a"}, Scopes: []string{"a"}})...)
	var explained [1]struct{ Plan planNode }
	err := q.QueryRow(ctx, "EXPLAIN (FORMAT JSON) "+alone.ConfirmSQL(), args...).Scan(&explained)
	return explained[0].Plan, err
}

// readsElsewhere reports whether something other than Postgres's own storage gives t its
// rows. The condition is left out, since it may read any other table.
func readsElsewhere(ctx context.Context, q primary.Querier, t table.Table) (bool, error) {
	t.Spec.Where = ""
	plan, err := planLookup(ctx, q, t)
	return plan.has(planNode.readsElsewhere), err
}

// CheckPlannedHere refuses a set with a table that readsElsewhere. Each new source id
// brings a scan, so every scan for a rebuild asks this.
func CheckPlannedHere(ctx context.Context, q primary.Querier, s *table.Set, scanned []wire.Column) error {
	for _, c := range scanned {
		at := slices.IndexFunc(s.Tables, func(t table.Table) bool { return t.Is(c) })
		if at < 0 {
			continue // the worker has it, and has asked
		}
		t := s.Tables[at]
		elsewhere, err := readsElsewhere(ctx, q, t)
		if err != nil {
			return fmt.Errorf("plan a look-up on %s: %w", t.SQL(), err)
		}
		if elsewhere {
			return explainProblem(t, plannedElsewhere)
		}
	}
	return nil
}

// describePlan proves that t's confirming query runs. It records whether the plan looks
// for the name in an index, where it reads rows from, and which locks it takes.
func describePlan(ctx context.Context, db *primary.DB, t *table.Table) error {
	var plan planNode
	trying := condition{"--where", t.Spec.Where}
	try := func(tx pgx.Tx) (err error) {
		// Through a pooler, the session has none of its usual settings.
		settings := fmt.Sprint("SET LOCAL enable_seqscan = off; SET LOCAL row_security = off; SET LOCAL lock_timeout = ", primary.LockPatience.Milliseconds())
		if _, err := tx.Exec(ctx, settings); err != nil {
			return err
		}
		if plan, err = planLookup(ctx, tx, *t); err != nil {
			return err
		}
		if plan.has(planNode.readsElsewhere) {
			if t.PlannedElsewhere, err = readsElsewhere(ctx, tx, *t); err != nil {
				return err
			}
		}
		if t.Spec.Protect != "" {
			trying = condition{"--protect", t.Spec.Protect}
			explain := fmt.Sprintf("EXPLAIN SELECT (%s\n) IS TRUE FROM %s", t.Spec.Protect, t.SQL())
			if err := tx.QueryRow(ctx, explain, pgx.QueryExecModeDescribeExec).Scan(nil); err != nil {
				return err
			}
		}
		t.Locks, err = measureLocks(ctx, tx)
		return err
	}
	// How many look-ups may run at once depends on the locks that this measures. Until then, assume only one.
	err := db.ControlInTurn(ctx, 1, func(conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, try)
	})
	switch code := primary.Code(err); {
	case err == nil:
	case code == primary.InsufficientPrivilege && hidesRows(ctx, db, *t):
		return cure.With(fmt.Errorf("row security on %s hides rows from this role", t.SQL()), "run ALTER ROLE %s BYPASSRLS", db.Role())
	case code == primary.InsufficientPrivilege:
		return cure.With(fmt.Errorf("read %s: %w", t.SQL(), err), "run GRANT SELECT ON %s TO %s", t.SQL(), db.Role())
	case trying.sql != "" && (strings.HasPrefix(code, "42") || strings.HasPrefix(code, "22")):
		return cure.With(fmt.Errorf("try %s on %s: %w", trying.flag, t.SQL(), err),
			`write a condition on the table's columns, such as "deleted_at IS NULL"`)
	default:
		return fmt.Errorf("plan the confirming query on %s: %w", t.SQL(), err)
	}
	// The plan for a table of a few pages says nothing of its indexes.
	planned := t.Tiny && t.Rule.Index != "" || plan.has(planNode.seeksName)
	t.Indexed = t.Indexed && planned
	return nil
}

// hidesRows reports whether row security applies to this role on t.
func hidesRows(ctx context.Context, db *primary.DB, t table.Table) (hides bool) {
	_ = db.Control().QueryRow(ctx, `SELECT row_security_active($1::oid)`, t.OID).Scan(&hides) // it only chooses a cure
	return hides
}

// measureLocks counts the locks that q's transaction holds on users' relations.
func measureLocks(ctx context.Context, q primary.Querier) (u table.LockUse, err error) {
	err = q.QueryRow(ctx, `SELECT count(DISTINCT relation), current_setting('max_locks_per_transaction')::int,
		  current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int
		FROM pg_catalog.pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384`).Scan(&u.Each, &u.Allowance, &u.Sessions)
	return u, err
}
