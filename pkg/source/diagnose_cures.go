package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// powers is what decides which cures this role's owner can follow. A managed database has no superuser to offer.
type powers struct {
	altersSystem bool
	// onRDS means that the role rds_replication exists, which stands in place of the attribute REPLICATION.
	onRDS bool
}

func readPowers(ctx context.Context, q querier) (p powers, err error) {
	err = q.QueryRow(ctx, `SELECT current_setting('is_superuser')::bool AND coalesce(current_setting('allow_alter_system', true)::bool, true),
		to_regrole('rds_replication') IS NOT NULL`).Scan(&p.altersSystem, &p.onRDS)
	return p, err
}

// change returns the cure that gives a server's setting a value. If restart is false, a reload is enough.
func (p powers) change(setting, value string, restart bool) string {
	then := "reload its configuration"
	switch {
	case restart:
		then = "restart Postgres"
	case p.altersSystem:
		then = "SELECT pg_reload_conf()"
	}
	switch {
	case p.altersSystem:
		return fmt.Sprintf("run ALTER SYSTEM SET %s = %s, then %s", setting, value, then)
	case p.onRDS && setting == "wal_level":
		setting, value = "rds.logical_replication", "1"
	}
	return fmt.Sprintf("set %s to %s in your provider's console, or in postgresql.conf, then %s", setting, value, then)
}

func (p powers) letReplicate(role string) string {
	if p.onRDS {
		return "run GRANT rds_replication TO " + role
	}
	return "run ALTER ROLE " + role + " REPLICATION"
}

func (p powers) capWAL() string {
	return p.change("max_slot_wal_keep_size", "'10GB'", false) +
		"; choose what the disk can spare or, if it cannot be set, give --accept-uncapped-wal"
}

// neededFunctions are those that every role may execute at first, and that providers have been known to take away.
// DiagnoseProbes checks pg_logical_emit_message.
var neededFunctions = []string{
	"pg_control_system()", "pg_postmaster_start_time()", "pg_current_wal_lsn()", "pg_current_snapshot()", "pg_blocking_pids(integer)",
}

const otherFunctions = "a worker also needs pg_logical_emit_message and pg_drop_replication_slot, and --lookup-url needs " +
	"pg_control_checkpoint, pg_control_recovery, pg_control_init, pg_current_wal_insert_lsn, pg_last_wal_replay_lsn and pg_walfile_name"

func (db *DB) grantFunctions(functions []string) string {
	return fmt.Sprintf("run GRANT EXECUTE ON FUNCTION %s TO %s; %s", strings.Join(functions, ", "), db.role(), otherFunctions)
}

// diagnoseStreaming checks the functions and the output plugin that a worker needs.
func (db *DB) diagnoseStreaming(ctx context.Context, conn querier, p powers) (fs Findings, _ error) {
	var denied []string
	var plugins *string // nil where the server has no such setting, or hides it from this role
	err := conn.QueryRow(ctx, `SELECT ARRAY(SELECT f FROM unnest($1::text[]) f WHERE NOT has_function_privilege(f, 'EXECUTE')),
		(SELECT setting FROM pg_catalog.pg_settings WHERE name = 'output_plugin_libraries')`, neededFunctions).Scan(&denied, &plugins)
	if err != nil {
		return nil, fmt.Errorf("read server settings: %w", err)
	}
	fs.judge("functions", len(denied) == 0, "this role may execute those that Vacancy calls",
		Failure, "role "+db.role()+" may not execute "+strings.Join(denied, ", "), db.grantFunctions(denied))
	if plugins != nil {
		listed := standbyName.FindAllString(*plugins, -1)
		allowed := slices.Contains(listed, "pgoutput") || slices.Contains(listed, `"pgoutput"`)
		fs.judge("plugin", allowed, "pgoutput is allowed", Failure, fmt.Sprintf("output_plugin_libraries is '%s', and lacks pgoutput", *plugins),
			p.change("output_plugin_libraries", strings.Join(append(listed, "pgoutput"), ", "), false))
	}
	return fs, nil
}
