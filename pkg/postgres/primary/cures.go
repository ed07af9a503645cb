package primary

import (
	"context"
	"fmt"
	"strings"
)

// Powers is what decides which cures this role's owner can follow. A managed database has no superuser to offer.
type Powers struct {
	altersSystem bool
	// onRDS means that the role rds_replication exists, which stands in place of the attribute REPLICATION.
	onRDS bool
}

// ReadPowers finds out what db's role can do.
func (db *DB) ReadPowers(ctx context.Context, q Querier) (p Powers, err error) {
	err = q.QueryRow(ctx, `SELECT current_setting('is_superuser')::bool AND coalesce(current_setting('allow_alter_system', true)::bool, true),
		to_regrole('rds_replication') IS NOT NULL`).Scan(&p.altersSystem, &p.onRDS)
	db.powers.Store(&p)
	return p, err
}

// Powers returns what ReadPowers last found.
func (db *DB) Powers() Powers { return *db.powers.Load() }

// Change returns the cure that gives a server's setting a value. If restart is false, a reload is enough.
func (p Powers) Change(setting, value string, restart bool) string {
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

// LetReplicate returns the cure for a role that may not stream.
func (p Powers) LetReplicate(role string) string {
	if p.onRDS {
		return "run GRANT rds_replication TO " + role
	}
	return "run ALTER ROLE " + role + " REPLICATION"
}

// CreateRoleSQL returns the statements that make a role which can log in and, if it must, stream.
func (p Powers) CreateRoleSQL(role string, streams bool) []string {
	switch {
	case !streams:
		return []string{"CREATE ROLE " + role + " LOGIN PASSWORD '…'"}
	case p.onRDS:
		return append(p.CreateRoleSQL(role, false), "GRANT rds_replication TO "+role)
	}
	return []string{"CREATE ROLE " + role + " LOGIN REPLICATION PASSWORD '…'"}
}

// CapWAL returns the cure that has Postgres limit what a slot keeps.
func (p Powers) CapWAL() string {
	return p.Change("max_slot_wal_keep_size", "'10GB'", false) + "; choose what the disk can spare"
}

// NeededFunctions are those that every role may execute at first, and that providers have been known to take away.
// Probes checks pg_logical_emit_message.
var NeededFunctions = []string{
	"pg_control_system()", "pg_postmaster_start_time()", "pg_current_wal_lsn()", "pg_current_snapshot()", "pg_blocking_pids(integer)",
}

const otherFunctions = "a worker also needs pg_logical_emit_message and the functions that copy and drop slots, and --lookup-url needs " +
	"pg_control_init, pg_current_wal_insert_lsn, pg_last_wal_replay_lsn and pg_walfile_name"

// GrantFunctions returns the cure for a role that may not execute some functions.
func (db *DB) GrantFunctions(functions []string) string {
	return fmt.Sprintf("run GRANT EXECUTE ON FUNCTION %s TO %s; %s", strings.Join(functions, ", "), db.Role(), otherFunctions)
}
