package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/hint"
)

const poolerCure = "connect to Postgres directly: a pooler cannot carry replication or keep session settings"

var errPooled = hint.With(errors.New("the connection leads to a pooler, whose sessions others may share"), poolerCure)

// configure makes every connection from config have its start-up parameters as
// settings, though a proxy drop them, and also those of later that the server has.
func (db *DB) configure(config *pgx.ConnConfig, later map[string]string) {
	settings := maps.Clone(config.RuntimeParams)
	maps.Copy(settings, later)
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, queryTimeout)
		defer cancel()
		server, pid, err := Backend(ctx, conn)
		if err != nil {
			return err
		}
		// Before anything is set, or the application might inherit it.
		if err := db.checkUnshared(ctx, conn, pid); err != nil {
			return err
		}
		if err := apply(ctx, conn, pid, settings); err != nil {
			return err
		}
		db.noteServer(conn, server)
		return nil
	}
}

// checkUnshared refuses a session that was not started for conn. It was if the
// driver has been told its real pid, or if it began with a start-up parameter of
// ours. A pooler invents a pid, and passes on parameters by SET or not at all.
func (db *DB) checkUnshared(ctx context.Context, conn *pgconn.PgConn, pid uint32) error {
	if pid == conn.PID() {
		return nil
	}
	results, err := conn.Exec(ctx, `SELECT FROM pg_catalog.pg_settings WHERE source = 'client'
		AND (name, setting) IN (('row_security', 'off'), ('application_name', `+literal(db.name)+`))`).ReadAll()
	if err != nil {
		return fmt.Errorf("look for a pooler: %w", err)
	}
	if results[0].CommandTag.RowsAffected() == 0 {
		return errPooled
	}
	return nil
}

// apply sets settings, and verifies them in a later transaction. It keeps to the
// simple protocol, which is all that a replication connection has.
func apply(ctx context.Context, conn *pgconn.PgConn, pid uint32, settings map[string]string) error {
	var pairs []string
	for name, value := range settings {
		pairs = append(pairs, "("+literal(name)+", "+literal(value)+")")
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
		holds += fmt.Sprintf(" AND pg_catalog.current_setting(%s, true) = %s", literal(string(row[0])), literal(string(row[1])))
	}
	held, err := conn.Exec(ctx, holds).ReadAll()
	if err != nil {
		return fmt.Errorf("verify session settings: %w", err)
	}
	if held[0].CommandTag.RowsAffected() == 0 {
		return errPooled
	}
	return nil
}

// literal quotes text for SQL, whatever standard_conforming_strings is.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}
