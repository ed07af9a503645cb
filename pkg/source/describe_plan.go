package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
)

// explain proves that t's confirming query runs, and reports whether its plan
// looks for the name in an index, and which locks it takes.
func (db *DB) explain(ctx context.Context, t Table) (indexed bool, locks lockUse, err error) {
	t.Indexed = true
	alone := &Source{Tables: []Table{t}}
	var plan []string
	try := func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL enable_seqscan = off"); err != nil {
			return err
		}
		args := append([]any{pgx.QueryExecModeDescribeExec}, alone.ConfirmArgs([]string{"a"}, []string{"a"})...)
		rows, _ := tx.Query(ctx, "EXPLAIN "+alone.ConfirmSQL(), args...)
		var err error
		if plan, err = pgx.CollectRows(rows, pgx.RowTo[string]); err == nil {
			locks, err = measureLocks(ctx, tx)
		}
		return err
	}
	// Its locks are not known yet, so it takes the one turn that there always is.
	err = db.controlInTurn(ctx, 1, func(conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, try)
	})
	switch code := Code(err); {
	case err == nil:
	case code == insufficientPrivilege && db.hidesRows(ctx, t):
		return false, locks, hint.With(fmt.Errorf("row security on %s hides rows from this role", t.SQL()), "run ALTER ROLE %s BYPASSRLS", db.role())
	case code == insufficientPrivilege:
		return false, locks, hint.With(fmt.Errorf("read %s: %w", t.SQL(), err), "run GRANT SELECT ON %s TO %s", t.SQL(), db.role())
	case t.spec.Where != "" && (strings.HasPrefix(code, "42") || strings.HasPrefix(code, "22")):
		return false, locks, hint.With(fmt.Errorf("try --where on %s: %w", t.SQL(), err), `write a condition on the table's columns, such as "deleted_at IS NULL"`)
	default:
		return false, locks, fmt.Errorf("plan the confirming query on %s: %w", t.SQL(), err)
	}
	// The plan for a table of a few pages says nothing of its indexes.
	return t.tiny && t.Rule.Index != "" || slices.ContainsFunc(plan, func(line string) bool {
		return strings.Contains(line, "Index Cond:") && strings.Contains(line, "vacancy_name")
	}), locks, nil
}

// hidesRows reports whether row security applies to this role on t.
func (db *DB) hidesRows(ctx context.Context, t Table) (hides bool) {
	_ = db.control.QueryRow(ctx, `SELECT row_security_active($1::oid)`, t.oid).Scan(&hides) // it only chooses a cure
	return hides
}
