package source

import (
	"context"
	"fmt"
	"strings"
)

// DiagnoseProbes checks that this role may write probes, and looks for other
// programs that would be sent them.
func (db *DB) DiagnoseProbes(ctx context.Context) (Findings, error) {
	var function string
	var allowed bool
	var others []string
	// The function gained an argument in Postgres 17. A slot decodes only its own
	// database's messages, and other deployments ignore ours.
	err := db.control.QueryRow(ctx, `
		SELECT f.oid::regprocedure::text, has_function_privilege(f.oid, 'EXECUTE'), ARRAY(
		  SELECT slot_name::text FROM pg_catalog.pg_replication_slots
		  WHERE database = current_database() AND slot_name <> $1 AND NOT EXISTS (
		    SELECT FROM pg_catalog.pg_publication p WHERE starts_with(obj_description(p.oid, 'pg_publication'), $2)
		      AND (slot_name = pubname OR temporary AND starts_with(slot_name, pubname || '_scan_')))
		  ORDER BY 1)
		FROM pg_catalog.pg_proc f
		WHERE proname = 'pg_logical_emit_message' AND pronamespace = 'pg_catalog'::regnamespace AND proargtypes[2] = 'bytea'::regtype`,
		db.name, publicationMark).Scan(&function, &allowed, &others)
	if err != nil {
		return nil, fmt.Errorf("check who writes and reads probes: %w", err)
	}
	var fs Findings
	fs.judge("probes", allowed, "this role may write them",
		Failure, "role "+db.role()+" may not execute pg_logical_emit_message, so no filter would ever be fresh",
		"run GRANT EXECUTE ON FUNCTION "+function+" TO "+db.role())
	fs.judge("other consumers", len(others) == 0, "no other program has a logical slot in this database",
		Warning, "other logical slots may be sent every probe: "+strings.Join(others, ", "),
		fmt.Sprintf("have each drop messages with the prefix %s: message.prefix.exclude.list=%[1]s in Debezium, filter-msg-prefixes=%[1]s in wal2json", db.name))
	return fs, nil
}
