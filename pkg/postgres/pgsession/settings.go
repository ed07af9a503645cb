// Package pgsession opens sessions that Vacancy can rely on: not in a storm, not
// shared through a pooler, and with settings that hold.
package pgsession

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// ErrPooled means that the session may be shared with other programs.
var ErrPooled = errors.New("the connection leads to a pooler, whose sessions others may share")

// CheckUnshared refuses a session that was not started for conn. It was if the
// driver has been told its real pid, or if it began with a start-up parameter of
// ours. A pooler invents a pid, and passes on parameters by SET or not at all.
func CheckUnshared(ctx context.Context, conn *pgconn.PgConn, pid uint32, application string) error {
	if pid == conn.PID() {
		return nil
	}
	results, err := conn.Exec(ctx, `SELECT FROM pg_catalog.pg_settings WHERE source = 'client'
		AND (name, setting) IN (('row_security', 'off'), ('application_name', `+table.Literal(application)+`))`).ReadAll()
	if err != nil {
		return fmt.Errorf("look for a pooler: %w", err)
	}
	if results[0].CommandTag.RowsAffected() == 0 {
		return ErrPooled
	}
	return nil
}

// Apply sets settings, and verifies them in a later transaction. It keeps to the
// simple protocol, which is all that a replication connection has.
func Apply(ctx context.Context, conn *pgconn.PgConn, pid uint32, settings map[string]string) error {
	var pairs []string
	for name, value := range settings {
		pairs = append(pairs, "("+table.Literal(name)+", "+table.Literal(value)+")")
	}
	// Some parameters are not settings, and some can be set only at start-up.
	set, err := conn.Exec(ctx, `SELECT name, pg_catalog.set_config(name, value, false)
		FROM (VALUES `+strings.Join(pairs, ", ")+`) wanted(name, value)
		WHERE (pg_catalog.current_setting(name, true) IS NOT NULL OR name LIKE '%.%')
		  AND name NOT IN (SELECT name FROM pg_catalog.pg_settings WHERE context LIKE '%backend')`).ReadAll()
	if err != nil {
		return fmt.Errorf("apply session settings: %w", err)
	}
	holds := fmt.Sprintf("SELECT WHERE pg_catalog.pg_backend_pid() = %d", pid)
	for _, row := range set[0].Rows {
		holds += fmt.Sprintf(" AND pg_catalog.current_setting(%s, true) = %s", table.Literal(string(row[0])), table.Literal(string(row[1])))
	}
	held, err := conn.Exec(ctx, holds).ReadAll()
	if err != nil {
		return fmt.Errorf("verify session settings: %w", err)
	}
	if held[0].CommandTag.RowsAffected() == 0 {
		return ErrPooled
	}
	return nil
}
