package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

// Server checks the server and the role, changing nothing. With
// streaming it includes what a worker needs.
func Server(ctx context.Context, db *primary.DB, streaming bool) (Findings, error) {
	conn, err := db.Control().Acquire(ctx)
	if err != nil {
		return nil, db.ConnectError(err)
	}
	defer conn.Release()
	var (
		version, slots, senders, mostSlots, mostSenders int
		pid                                             uint32
		versionText, walLevel, role                     string
		walCap                                          string
		mayReplicate                                    bool
	)
	err = conn.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int, current_setting('server_version'), pg_backend_pid(),
		       current_setting('wal_level'), quote_ident(current_user),
		       current_setting('max_slot_wal_keep_size'),
		       current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_catalog.pg_replication_slots),
		       current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_catalog.pg_stat_replication),
		       current_setting('max_replication_slots')::int, current_setting('max_wal_senders')::int,
		       r.rolsuper OR r.rolreplication OR EXISTS (
		         SELECT FROM pg_catalog.pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'member'))
		FROM pg_catalog.pg_roles r WHERE r.rolname = current_user`).Scan(&version, &versionText, &pid, &walLevel, &role,
		&walCap, &slots, &senders, &mostSlots, &mostSenders, &mayReplicate)
	if err != nil {
		return nil, fmt.Errorf("read server settings: %w", err)
	}

	can, err := db.ReadPowers(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("read server settings: %w", err)
	}

	var fs Findings
	fs.judge("version", version >= 150000, "Postgres "+versionText,
		Failure, "Postgres "+versionText+" is too old", "upgrade to Postgres 15 or later")
	fs = append(fs, Finding{Check: "primary", Level: OK, Detail: "the server is a primary"}) // Open accepts no other
	// Open has also refused a pooler, except for a process with no filter, which keeps nothing in its sessions.
	route := "direct"
	if db.Pooled() {
		route = "through a pooler, so each look-up makes its own settings"
	}
	fs.judge("connection", db.Pooled() || pid == conn.Conn().PgConn().PID(), route,
		Warning, "the connection passes through a proxy, which must never share its session", primary.PoolerCure)
	if !streaming {
		return fs, nil
	}
	if err := catalog.CheckDecoding(version); err != nil {
		fs = append(fs, Finding{"version", Warning, err.Error() + ", and every check goes to Postgres", cure.Of(err)})
	}
	if err := catalog.CheckDecodingMemory(version); err != nil {
		fs = append(fs, Finding{"version", Warning, err.Error(), cure.Of(err)})
	}
	fs.judge("wal_level", walLevel == "logical", "logical",
		Failure, fmt.Sprintf(`wal_level is %q, need "logical"`, walLevel), can.Change("wal_level", "logical", true))
	fs.judge("privileges", mayReplicate, "role "+role+" may replicate",
		Failure, "role "+role+" lacks REPLICATION", can.LetReplicate(role))
	needs, err := diagnoseStreaming(ctx, db, conn, can)
	if err != nil {
		return nil, err
	}
	fs = append(fs, needs...)
	if fs.Fails("functions") {
		return fs, nil
	}
	state, err := slot.Read(ctx, db)
	if _, foreign := errors.AsType[slot.ForeignError](err); err != nil && !foreign {
		return nil, err
	}
	if err := cmp.Or(err, state.CheckOwner(db)); err != nil {
		fs = append(fs, Failed("slots", err))
	}
	fs = append(fs, diagnoseRoom("slots", "max_replication_slots", mostSlots, slots, state.Exists, state, can),
		diagnoseRoom("senders", "max_wal_senders", mostSenders, senders, state.Holder != 0, state, can))
	if state.Unsafe != nil {
		fs = append(fs, Failed("synchronous standbys", state.Unsafe))
	} else {
		fs = append(fs, Finding{Check: "synchronous standbys", Level: OK, Detail: "Vacancy cannot be taken for one"})
	}
	return append(fs, diagnoseCap(db, state, walCap)), nil
}

// diagnoseRoom checks a setting that limits slots or senders. held says whether the stream has its own already.
func diagnoseRoom(check, setting string, most, free int, held bool, state slot.State, can primary.Powers) Finding {
	need, level := 2, Failure // one for the stream, and one for a rebuild
	if held {
		need = 1
	}
	// A worker that would only stand by is not turned away because a rebuild is under way.
	if state.Holder != 0 {
		level = Warning
	}
	// One more passes a temporary slot's position from session to session. Without it, that costs a scan.
	if state.WantTemporary {
		if free >= need {
			level = Warning
		}
		need++
	}
	if free >= need {
		return Finding{Check: check, Level: OK, Detail: fmt.Sprintf("%d spare", free)}
	}
	return Finding{check, level, fmt.Sprintf("%s leaves %d spare, need %d", setting, free, need), can.Change(setting, fmt.Sprint(most+need-free), true)}
}

func diagnoseCap(db *primary.DB, state slot.State, walCap string) Finding {
	const check = "WAL cap"
	if err := state.Uncapped(db); err != nil {
		return Warned(check, err)
	}
	if state.WantTemporary {
		return Finding{Check: check, Level: OK, Detail: fmt.Sprintf("max_slot_wal_keep_size is unlimited, so the slot is temporary, "+
			"and keeps at most %d MiB; setting that spares a scan at each restart", state.Limit>>20)}
	}
	return Finding{Check: check, Level: OK, Detail: "max_slot_wal_keep_size is " + walCap + ", and the slot outlives its worker"}
}

// diagnoseStreaming checks the functions and the output plugin that a worker needs.
func diagnoseStreaming(ctx context.Context, db *primary.DB, conn primary.Querier, p primary.Powers) (fs Findings, _ error) {
	var denied []string
	var plugins *string // nil where the server has no such setting, or hides it from this role
	err := conn.QueryRow(ctx, `SELECT ARRAY(SELECT f FROM unnest($1::text[]) f WHERE NOT has_function_privilege(f, 'EXECUTE')),
		(SELECT setting FROM pg_catalog.pg_settings WHERE name = 'output_plugin_libraries')`, primary.NeededFunctions).Scan(&denied, &plugins)
	if err != nil {
		return nil, fmt.Errorf("read server settings: %w", err)
	}
	fs.judge("functions", len(denied) == 0, "this role may execute those that Vacancy calls",
		Failure, "role "+db.Role()+" may not execute "+strings.Join(denied, ", "), db.GrantFunctions(denied))
	if plugins != nil {
		listed := slot.StandbyName.FindAllString(*plugins, -1)
		allowed := slices.Contains(listed, "pgoutput") || slices.Contains(listed, `"pgoutput"`)
		fs.judge("plugin", allowed, "pgoutput is allowed", Failure, fmt.Sprintf("output_plugin_libraries is '%s', and lacks pgoutput", *plugins),
			p.Change("output_plugin_libraries", strings.Join(append(listed, "pgoutput"), ", "), false))
	}
	return fs, nil
}
