package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Publication says whether s is attached and unharmed, or else whether
// this role may attach it.
func Publication(ctx context.Context, db *primary.DB, s *table.Deployment) Finding {
	const check = "publication"
	statements, err := slot.AttachSQL(ctx, db, s, slot.Request{})
	if err != nil {
		return Failed(check, err)
	}
	p, err := slot.ReadPublication(ctx, catalog.Now(db), s.Tables)
	if err := cmp.Or(err, p.Harm()); err != nil {
		return Failed(check, err)
	}
	if warning := cmp.Or(p.Paused(), p.CheckOwned(db)); len(statements) == 0 && warning != nil {
		return Warned(check, warning)
	}
	if len(statements) == 0 {
		return Finding{Check: check, Level: OK, Detail: "attached as " + db.Name()}
	}
	problem, err := catalog.Now(db).Unstreamed(ctx, &s.Set)
	if err != nil {
		return Failed(check, err)
	}
	if problem == nil || errors.Is(problem, catalog.ErrUpdatesOff) {
		const detail = "attached, but a generated column in the replica identity would make the application's UPDATE and DELETE fail"
		return Finding{check, Warning, detail, slot.AttachCure}
	}
	tables := make([]uint32, len(s.Tables))
	for i, t := range s.Tables {
		tables[i] = t.OID
	}
	var allowed bool
	err = db.Control().QueryRow(ctx, `SELECT bool_and(pg_has_role(relowner, 'USAGE')) AND has_database_privilege(current_database(), 'CREATE')
		FROM pg_catalog.pg_class WHERE oid = ANY ($1)`, tables).Scan(&allowed)
	switch {
	case err != nil:
		return Failed(check, fmt.Errorf("read the table's owner: %w", err))
	case !allowed:
		return Finding{check, Failure, "not attached, and this role may not publish the table", slot.AttachCure}
	}
	return Finding{Check: check, Level: OK, Detail: "not attached yet: `vacancy attach` or the first `vacancy serve` will do it"}
}

// Probes checks that this role may write probes, and looks for other
// programs that would be sent them.
func Probes(ctx context.Context, db *primary.DB) (Findings, error) {
	var function string
	var allowed bool
	var others []string
	// The function gained an argument in Postgres 17. A slot decodes only its own
	// database's messages, and other deployments ignore ours.
	err := db.Control().QueryRow(ctx, `
		SELECT f.oid::regprocedure::text, has_function_privilege(f.oid, 'EXECUTE'), ARRAY(
		  SELECT slot_name::text FROM pg_catalog.pg_replication_slots
		  WHERE database = current_database() AND slot_name <> $1 AND NOT EXISTS (
		    SELECT FROM pg_catalog.pg_publication p WHERE starts_with(obj_description(p.oid, 'pg_publication'), $2)
		      AND (slot_name = pubname OR temporary AND (starts_with(slot_name, pubname || '_scan_') OR slot_name = pubname || '_next')))
		  ORDER BY 1)
		FROM pg_catalog.pg_proc f
		WHERE proname = 'pg_logical_emit_message' AND pronamespace = 'pg_catalog'::regnamespace AND proargtypes[2] = 'bytea'::regtype`,
		db.Name(), slot.PublicationMark).Scan(&function, &allowed, &others)
	if err != nil {
		return nil, fmt.Errorf("check who writes and reads probes: %w", err)
	}
	var fs Findings
	fs.judge("probes", allowed, "this role may write them",
		Failure, "role "+db.Role()+" may not execute pg_logical_emit_message, so no filter would ever be fresh",
		"run GRANT EXECUTE ON FUNCTION "+function+" TO "+db.Role())
	fs.judge("other consumers", len(others) == 0, "no other program has a logical slot in this database",
		Warning, "other logical slots may be sent every probe: "+strings.Join(others, ", "),
		fmt.Sprintf("have each drop messages with the prefix %s: message.prefix.exclude.list=%[1]s in Debezium, filter-msg-prefixes=%[1]s in wal2json", db.Name()))
	return fs, nil
}

// Failover checks that the slot can be a failover slot, and says what that costs.
func Failover(ctx context.Context, db *primary.DB) Finding {
	const check = "failover slot"
	var standbys *string // nil before Postgres 17
	if err := db.Control().QueryRow(ctx, `SELECT current_setting('synchronized_standby_slots', true)`).Scan(&standbys); err != nil {
		return Failed(check, fmt.Errorf("read synchronized_standby_slots: %w", err))
	}
	const inTheWay = "a slot left on a former primary is in the way of synchronising one there"
	switch {
	case standbys == nil:
		return Finding{check, Failure, "--failover-slot needs Postgres 17 or later", "leave the flag out, or upgrade"}
	case *standbys == "":
		return Finding{check, Warning, "synchronized_standby_slots is empty, so a failover may find the slot's copy behind, and cost a scan; " + inTheWay,
			"list the standbys' physical slots there, knowing that probes then stop while one of them is down"}
	}
	return Finding{Check: check, Level: OK, Detail: "probes stop while a standby of " + *standbys + " is down, and " + inTheWay}
}
