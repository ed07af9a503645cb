package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/hint"
)

// Level grades a Finding.
type Level string

// The levels. Only Failure stops Vacancy.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitempty"`
}

// Findings is a list of results, in the order that they are best cured.
type Findings []Finding

// Err returns the first failure.
func (fs Findings) Err() error {
	for _, f := range fs {
		if f.Level == Failure {
			return hint.With(errors.New("check postgres: "+f.Detail), "%s", f.Cure)
		}
	}
	return nil
}

// Fails reports whether the named check has a failure.
func (fs Findings) Fails(check string) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Check == check && f.Level == Failure })
}

// Failed returns err as a finding.
func Failed(check string, err error) Finding {
	return Finding{check, Failure, err.Error(), hint.Of(err)}
}

// judge records good if passed, and otherwise bad with its cure.
func (fs *Findings) judge(check string, passed bool, good string, level Level, bad, cure string) {
	if passed {
		*fs = append(*fs, Finding{check, OK, good, ""})
	} else {
		*fs = append(*fs, Finding{check, level, bad, cure})
	}
}

const walCapText = "max_slot_wal_keep_size is unlimited, so a stopped Vacancy would keep WAL until the disk is full"

// DiagnoseServer checks the server and the role, changing nothing. With
// streaming it includes what a worker needs.
func (db *DB) DiagnoseServer(ctx context.Context, streaming bool) (Findings, error) {
	conn, err := db.control.Acquire(ctx)
	if err != nil {
		return nil, db.connectError(err)
	}
	defer conn.Release()
	var (
		version, slots, senders, mostSlots, mostSenders int
		pid                                             uint32
		versionText, walLevel, role                     string
		standbys, walCap                                string
		hasSlot, slotElsewhere, streams, mayReplicate   bool
	)
	err = conn.QueryRow(ctx, `
		SELECT current_setting('server_version_num')::int, current_setting('server_version'), pg_backend_pid(),
		       current_setting('wal_level'), quote_ident(current_user),
		       current_setting('synchronous_standby_names'), current_setting('max_slot_wal_keep_size'),
		       current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_catalog.pg_replication_slots),
		       current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_catalog.pg_stat_replication),
		       current_setting('max_replication_slots')::int, current_setting('max_wal_senders')::int,
		       s.slot_name IS NOT NULL, coalesce(s.active, false),
		       s.slot_name IS NOT NULL AND (s.database IS DISTINCT FROM current_database() OR s.plugin <> 'pgoutput'),
		       r.rolsuper OR r.rolreplication OR EXISTS (
		         SELECT FROM pg_catalog.pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'member'))
		FROM pg_catalog.pg_roles r LEFT JOIN pg_catalog.pg_replication_slots s ON s.slot_name = $1
		WHERE r.rolname = current_user`, db.name).Scan(&version, &versionText, &pid, &walLevel, &role,
		&standbys, &walCap, &slots, &senders, &mostSlots, &mostSenders, &hasSlot, &streams, &slotElsewhere, &mayReplicate)
	if err != nil {
		return nil, fmt.Errorf("read server settings: %w", err)
	}

	can, err := readPowers(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("read server settings: %w", err)
	}
	db.powers.Store(&can)

	var fs Findings
	fs.judge("version", version >= 150000, "Postgres "+versionText,
		Failure, "Postgres "+versionText+" is too old", "upgrade to Postgres 15 or later")
	fs = append(fs, Finding{Check: "primary", Level: OK, Detail: "the server is a primary"}) // Open accepts no other
	// Nor does it accept a session that is shared, or that loses its settings, unless it keeps nothing there.
	route := "direct"
	if db.pooled {
		route = "through a pooler, so each look-up makes its own settings"
	}
	fs.judge("connection", db.pooled || pid == conn.Conn().PgConn().PID(), route,
		Warning, "the connection passes through a proxy, which must never share its session", poolerCure)
	if !streaming {
		return fs, nil
	}
	if err := checkDecoding(version); err != nil {
		fs = append(fs, Finding{"version", Warning, err.Error() + ", and every check goes to Postgres", hint.Of(err)})
	}
	if err := checkDecodingMemory(version); err != nil {
		fs = append(fs, Finding{"version", Warning, err.Error(), hint.Of(err)})
	}
	fs.judge("wal_level", walLevel == "logical", "logical",
		Failure, fmt.Sprintf(`wal_level is %q, need "logical"`, walLevel), can.change("wal_level", "logical", true))
	fs.judge("privileges", mayReplicate, "role "+role+" may replicate",
		Failure, "role "+role+" lacks REPLICATION", can.letReplicate(role))
	needs, err := db.diagnoseStreaming(ctx, conn, can)
	if err != nil {
		return nil, err
	}
	fs = append(fs, needs...)
	if slotElsewhere {
		fs = append(fs, Finding{"slots", Failure, "slot " + db.name + " belongs to another database or program", "choose another --name"})
	} else if hasSlot {
		comment, _, err := db.publication(ctx, conn)
		if err != nil {
			return nil, err
		}
		fs.judge("slots", strings.HasPrefix(comment, publicationMark), "slot "+db.name+" exists",
			Warning, "slot "+db.name+" has no publication of Vacancy's beside it, so it may be another program's",
			"if it is, choose another --name: Vacancy would consume it")
	}
	// One of each for the stream, and one for a rebuild. A worker that would
	// only stand by is not turned away because a rebuild is under way.
	spare := func(check, setting string, most, free int, held bool) {
		need, level := 2, Failure
		if held {
			need = 1
		}
		if streams {
			level = Warning
		}
		fs.judge(check, free >= need, fmt.Sprintf("%d spare", free), level, fmt.Sprintf("%s leaves %d spare, need %d", setting, free, need),
			can.change(setting, fmt.Sprint(most+need-free), true))
	}
	spare("slots", "max_replication_slots", mostSlots, slots, hasSlot)
	spare("senders", "max_wal_senders", mostSenders, senders, streams)
	if err := checkStandbys(standbys, db.name); err != nil {
		fs = append(fs, Failed("synchronous standbys", err))
	} else {
		fs = append(fs, Finding{Check: "synchronous standbys", Level: OK, Detail: "Vacancy cannot be taken for one"})
	}
	fs.judge("WAL cap", walCap != "-1" || db.AcceptUncapped, "max_slot_wal_keep_size is "+walCap, Warning, walCapText, can.capWAL())
	return fs, nil
}

var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// checkStandbys refuses a synchronous_standby_names that would match the worker.
// The setting is read because pg_stat_replication.sync_state is null to a role
// without pg_read_all_stats, and is set only once the harm has begun.
func checkStandbys(setting, name string) error {
	for _, standby := range standbyName.FindAllString(setting, -1) {
		if standby = strings.Trim(standby, `"`); standby == "*" || strings.EqualFold(standby, name) {
			return hint.With(fmt.Errorf("synchronous_standby_names = '%s' would make Vacancy the synchronous standby, and commits would have no replica", setting),
				"list the real standbys by name in synchronous_standby_names, then SELECT pg_reload_conf()")
		}
	}
	return nil
}

// DiagnoseTables checks s, changing nothing. With filtering it includes what a
// filter needs.
func (db *DB) DiagnoseTables(ctx context.Context, s *Source, filtering bool) (Findings, error) {
	var fs Findings
	for _, t := range s.Tables {
		rule := fmt.Sprintf("%s (%s): %s", t, t.Column.Type, t.Rule.Match)
		if t.spec.Namespace != "" {
			rule = t.spec.Namespace + ": " + rule
		}
		if t.Rule.Index != "" {
			rule += ", by index " + t.Rule.Index
		}
		fs = append(fs, Finding{Check: "match rule", Level: OK, Detail: rule})
		checks, err := db.diagnoseChecks(ctx, t)
		if err != nil {
			return nil, err
		}
		fs = slices.Concat(fs, t.warnings, checks)
		fs = append(fs, Finding{Check: "privileges", Level: OK, Detail: "every row of " + t.SQL() + " is readable, whatever its row security"})
		fs.judge("index", t.Indexed, "an index serves the confirming query on "+t.SQL(),
			Warning, "no index serves the confirming query, so each one scans "+t.SQL(), "run "+t.indexSQL())
		if t.forgets != nil {
			fs = append(fs, Finding{"cache", Warning, t.forgets.Error(), hint.Of(t.forgets)})
		} else if t.identity != "" {
			fs = append(fs, Finding{Check: "cache", Level: OK, Detail: "the taken names of " + t.SQL() + " can be remembered"})
		}
		if !filtering {
			continue
		}
		rows, err := readIDs(ctx, db.control, []Table{t}, db.name)
		if err != nil {
			return nil, err
		}
		if row := rows[0]; row.problem != "" && ofPublication[row.problem] == "" {
			fs = append(fs, Failed("table", t.explainProblem(row.problem)))
			continue
		}
		if t.plannedElsewhere {
			fs = append(fs, Failed("table", t.explainProblem(plannedElsewhere)))
			continue
		}
		identity, err := db.diagnoseIdentity(ctx, t)
		if err != nil {
			return nil, err
		}
		fs = append(fs, identity)
	}
	for _, name := range s.Namespaces() {
		if part := s.namespaces[name]; part.Width() > 0 && part.specs[0].MinLength > part.Width() {
			detail := fmt.Sprintf("--min-length %d is more than the column's %d characters", part.specs[0].MinLength, part.Width())
			fs = append(fs, Finding{"length", Failure, detail, "lower it, or widen the column"})
		}
	}
	return append(fs, s.locks().diagnose(*db.powers.Load())), nil
}

func (t Table) indexSQL() string {
	key := t.Column.quoted
	if t.Rule.Match.stored() != Exact {
		key = fmt.Sprintf("%s(%s)", t.Rule.Match, key)
	}
	if t.Scope != nil {
		key += ", " + t.Scope.quoted
	}
	return fmt.Sprintf("CREATE INDEX CONCURRENTLY ON %s (%s)", t.SQL(), key)
}
