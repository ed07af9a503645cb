package scan

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Sample returns up to n taken names from all over each table, reading only
// about as many rows. scope must have passed CheckScope.
func Sample(ctx context.Context, db *primary.DB, s *table.Namespace, scope string, n int) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	if err := s.Unusable(); err != nil {
		return nil, err
	}
	n /= len(s.Tables)
	for _, t := range s.Tables {
		var estimate float64
		if err := db.Control().QueryRow(ctx, `SELECT reltuples FROM pg_catalog.pg_class WHERE oid = $1::text::regclass`, t.SQL()).Scan(&estimate); err != nil {
			return nil, fmt.Errorf("estimate the size of %s: %w", t.SQL(), err)
		}
		sql := fmt.Sprintf("SELECT %s FROM %s", table.Printed(t.Column.Quoted, t.Kind), t.SQL())
		if estimate > float64(n) {
			sql += fmt.Sprintf(" TABLESAMPLE SYSTEM (%g)", 100*float64(n)/estimate)
		}
		sql += " WHERE " + t.Column.Quoted + " IS NOT NULL"
		var args []any
		if t.Scope != nil {
			sql, args = sql+" AND "+t.Scope.Equals("$1::text"), []any{scope}
		}
		if t.Spec.Where != "" {
			sql += " AND (" + t.Spec.Where + "\n)"
		}
		err := db.ControlInTurn(ctx, s.Locks().Turns(), func(conn *pgx.Conn) (err error) {
			rows, _ := conn.Query(ctx, fmt.Sprintf("%s LIMIT %d", sql, n), args...)
			names, err = pgx.AppendRows(names, rows, pgx.RowTo[string])
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("sample %s: %w", t, err)
		}
	}
	return names, nil
}
