package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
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
func planLookup(ctx context.Context, q querier, t Table) (planNode, error) {
	t.Indexed = true
	alone := &Source{Tables: []Table{t}}
	args := append([]any{pgx.QueryExecModeDescribeExec}, alone.ConfirmArgs(Asked{Names: []string{"a"}, Scopes: []string{"a"}})...)
	var explained [1]struct{ Plan planNode }
	err := q.QueryRow(ctx, "EXPLAIN (FORMAT JSON) "+alone.ConfirmSQL(), args...).Scan(&explained)
	return explained[0].Plan, err
}

// readsElsewhere reports whether something other than Postgres's own storage gives t its
// rows. The condition is left out, since it may read any other table.
func readsElsewhere(ctx context.Context, q querier, t Table) (bool, error) {
	t.spec.Where = ""
	plan, err := planLookup(ctx, q, t)
	return plan.has(planNode.readsElsewhere), err
}

// checkPlannedHere refuses a source with a table that readsElsewhere. Each new source id
// brings a scan, so every scan for a rebuild asks this.
func checkPlannedHere(ctx context.Context, q querier, s *Source, scanned []wire.Column) error {
	for _, c := range scanned {
		at := slices.IndexFunc(s.Tables, func(t Table) bool { return t.is(c) })
		if at < 0 {
			continue // the worker has it, and has asked
		}
		t := s.Tables[at]
		elsewhere, err := readsElsewhere(ctx, q, t)
		if err != nil {
			return fmt.Errorf("plan a look-up on %s: %w", t.SQL(), err)
		}
		if elsewhere {
			return t.explainProblem(plannedElsewhere)
		}
	}
	return nil
}

// describePlan proves that t's confirming query runs. It records whether the plan looks
// for the name in an index, where it reads rows from, and which locks it takes.
func (db *DB) describePlan(ctx context.Context, t *Table) error {
	var plan planNode
	try := func(tx pgx.Tx) (err error) {
		// Through a pooler, the session has none of its usual settings.
		settings := fmt.Sprint("SET LOCAL enable_seqscan = off; SET LOCAL row_security = off; SET LOCAL lock_timeout = ", lockPatience.Milliseconds())
		if _, err := tx.Exec(ctx, settings); err != nil {
			return err
		}
		if plan, err = planLookup(ctx, tx, *t); err != nil {
			return err
		}
		if plan.has(planNode.readsElsewhere) {
			if t.plannedElsewhere, err = readsElsewhere(ctx, tx, *t); err != nil {
				return err
			}
		}
		t.locks, err = measureLocks(ctx, tx)
		return err
	}
	// Its locks are not known yet, so it takes the one turn that there always is.
	err := db.controlInTurn(ctx, 1, func(conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, try)
	})
	switch code := Code(err); {
	case err == nil:
	case code == insufficientPrivilege && db.hidesRows(ctx, *t):
		return hint.With(fmt.Errorf("row security on %s hides rows from this role", t.SQL()), "run ALTER ROLE %s BYPASSRLS", db.role())
	case code == insufficientPrivilege:
		return hint.With(fmt.Errorf("read %s: %w", t.SQL(), err), "run GRANT SELECT ON %s TO %s", t.SQL(), db.role())
	case t.spec.Where != "" && (strings.HasPrefix(code, "42") || strings.HasPrefix(code, "22")):
		return hint.With(fmt.Errorf("try --where on %s: %w", t.SQL(), err),
			`write a condition on the table's columns, such as "deleted_at IS NULL"`)
	default:
		return fmt.Errorf("plan the confirming query on %s: %w", t.SQL(), err)
	}
	// The plan for a table of a few pages says nothing of its indexes.
	planned := t.tiny && t.Rule.Index != "" || plan.has(planNode.seeksName)
	t.Indexed = t.Indexed && planned
	return nil
}

// hidesRows reports whether row security applies to this role on t.
func (db *DB) hidesRows(ctx context.Context, t Table) (hides bool) {
	_ = db.control.QueryRow(ctx, `SELECT row_security_active($1::oid)`, t.oid).Scan(&hides) // it only chooses a cure
	return hides
}
