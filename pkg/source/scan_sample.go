package source

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Sample returns up to n taken names from all over each table, reading only
// about as many rows. scope must have passed CheckScope.
func (db *DB) Sample(ctx context.Context, s *Source, scope string, n int) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if err := s.Unusable(); err != nil {
		return nil, err
	}
	n /= len(s.Tables)
	for _, t := range s.Tables {
		var estimate float64
		if err := db.control.QueryRow(ctx, `SELECT reltuples FROM pg_catalog.pg_class WHERE oid = $1::text::regclass`, t.SQL()).Scan(&estimate); err != nil {
			return nil, fmt.Errorf("estimate the size of %s: %w", t.SQL(), err)
		}
		sql := fmt.Sprintf("SELECT %s FROM %s", printed(t.Column.quoted, t.kind), t.SQL())
		if estimate > float64(n) {
			sql += fmt.Sprintf(" TABLESAMPLE SYSTEM (%g)", 100*float64(n)/estimate)
		}
		sql += " WHERE " + t.Column.quoted + " IS NOT NULL"
		var args []any
		if t.Scope != nil {
			sql, args = sql+" AND "+t.Scope.equals("$1::text"), []any{scope}
		}
		if t.spec.Where != "" {
			sql += " AND (" + t.spec.Where + "\n)"
		}
		err := db.controlInTurn(ctx, s.locks().turns(), func(conn *pgx.Conn) (err error) {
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
