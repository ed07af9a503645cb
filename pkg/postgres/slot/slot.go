// Package slot makes, reads and removes what Vacancy installs in Postgres: a replication slot and a publication.
// It never alters a user's table.
package slot

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// State is the state of the deployment's replication slot.
type State struct {
	Server    string // as Backend names it
	Exists    bool
	Temporary bool   // it goes when its holder's connection does
	Lost      bool   // Postgres has invalidated it
	Failover  bool   // standbys may keep a copy of it
	Holder    uint32 // the process streaming from it, or 0
	Confirmed pglogrepl.LSN
	Retained  int64 // bytes of WAL that it keeps, or that the parked one does
	Behind    int64 // bytes of WAL past Confirmed
	// Parked is set while a worker keeps the slot's position for whoever takes the name next.
	Parked bool
	// Vouched is set if there is a publication of the slot's name, or a worker holds the slot. A slot bears no other mark of its owner.
	Vouched bool
	// Published is set if the publication is Vacancy's and has tables, so that the slot's holder has it to look after.
	Published bool
	// Unsafe is set while streaming would harm the database.
	Unsafe error

	// Capped is set while max_slot_wal_keep_size limits what a slot keeps. Otherwise the slot should be temporary, unless the
	// operator has asked for a permanent one.
	Capped, WantTemporary bool
	// Limit is the most WAL that a temporary slot may keep, in bytes.
	Limit int64

	// Synchronous is set while commits may wait for a standby. Every transaction
	// with an id below OldestXID has ended, and none has NextXID or above yet.
	Synchronous        bool
	OldestXID, NextXID uint64
}

// limitSQL is State.Limit. A checkpoint's worth of WAL is on the disk anyway.
const limitSQL = `greatest(2 * pg_size_bytes(current_setting('max_wal_size')), 1 << 30)`

//go:embed slot.sql
var slotSQL string

// Read reads the slot's state. A slot of the same name that is not this database's is a ForeignError.
func Read(ctx context.Context, db *primary.DB) (State, error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var slot State
	var foreign ForeignError
	var isForeign bool
	var standbys string
	_, statement, _ := strings.Cut(slotSQL, "\n\n")
	statement = strings.NewReplacer("@server", primary.ServerSQL, "@limit", limitSQL, "@mark", table.Literal(PublicationMark),
		"@name", table.Literal(db.Name()), "@parked", table.Literal(ParkedName(db.Name()))).Replace(statement)
	err := db.Control().QueryRow(ctx, statement).Scan(&slot.Server, &slot.Exists, &slot.Temporary, &isForeign, &foreign.Database, &foreign.Plugin,
		&slot.Lost, &slot.Failover, &slot.Holder, &slot.Confirmed, &slot.Retained, &slot.Behind, &slot.Parked, &slot.Vouched, &slot.Published,
		&standbys, &slot.Capped, &slot.Limit, &slot.OldestXID, &slot.NextXID)
	if err != nil {
		return slot, fmt.Errorf("read slot %s: %w", db.Name(), err)
	}
	slot.Unsafe, slot.Synchronous = CheckStandbys(standbys, db.Name()), standbys != ""
	slot.WantTemporary = !slot.Capped && !db.AcceptUncapped && !db.FailoverSlot
	if isForeign {
		foreign.Name, foreign.InUse = db.Name(), slot.Holder != 0
		return slot, foreign.cured()
	}
	return slot, nil
}

// Uncapped returns the warning, with its cure, for a slot that can keep any amount of WAL without the operator having accepted that.
func (s State) Uncapped(db *primary.DB) error {
	if s.Capped || s.WantTemporary || db.AcceptUncapped {
		return nil
	}
	return cure.With(errors.New("max_slot_wal_keep_size is unlimited, so a stopped Vacancy's failover slot would keep WAL until the disk is full"),
		"%s or, if it cannot be set, give --accept-uncapped-wal", db.Powers().CapWAL())
}

// ErrOverLimit means that a slot which Postgres does not limit keeps more WAL than Vacancy allows itself.
var ErrOverLimit = errors.New("the slot keeps more WAL than its limit")

func overLimit(retained, limit int64) error {
	if retained <= limit {
		return nil
	}
	return cure.With(fmt.Errorf("%w of %d MiB", ErrOverLimit, limit>>20), "end any transaction that has long been open")
}

// CheckLimit fails if the slot is temporary, and keeps more than Limit.
func (s State) CheckLimit() error {
	if !s.Temporary {
		return nil
	}
	return overLimit(s.Retained, s.Limit)
}

// SetFailover says, on a replication connection, whether standbys may keep a copy of the slot. It needs Postgres 17.
func SetFailover(ctx context.Context, db *primary.DB, conn *pgconn.PgConn, failover bool) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	if err := conn.Exec(ctx, fmt.Sprintf("ALTER_REPLICATION_SLOT %s (FAILOVER %t)", table.Quote(db.Name()), failover)).Close(); err != nil {
		return fmt.Errorf("set whether slot %s is a failover slot: %w", db.Name(), err)
	}
	return nil
}

// Drop drops the slot if it is this database's and no one holds it.
func Drop(ctx context.Context, db *primary.DB) error { return drop(ctx, db, false) }

func drop(ctx context.Context, db *primary.DB, whoseverItIs bool) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	_, err := db.Control().Exec(ctx, `SELECT pg_drop_replication_slot(slot_name) FROM pg_catalog.pg_replication_slots
		WHERE slot_name = $1 AND ($2 OR database = current_database() AND plugin = 'pgoutput')`, db.Name(), whoseverItIs)
	if err != nil {
		return fmt.Errorf("drop slot %s: %w", db.Name(), err)
	}
	return nil
}

// Probe writes p into the WAL, in a transaction of its own that waits for no
// standby.
func Probe(ctx context.Context, db *primary.DB, p wire.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	const emit = `SELECT pg_catalog.pg_logical_emit_message(true, $1::text, $2::bytea)`
	if _, err := db.Control().Exec(ctx, emit, db.Name(), wire.EncodeProbe(p)); err != nil {
		return fmt.Errorf("write probe: %w", err)
	}
	return nil
}

// StandbyName matches one item of a list in a setting.
var StandbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// CheckStandbys refuses a synchronous_standby_names that would match the worker.
// The setting is read because pg_stat_replication.sync_state is null to a role
// without pg_read_all_stats, and is set only once the harm has begun.
func CheckStandbys(setting, name string) error {
	for _, standby := range StandbyName.FindAllString(setting, -1) {
		standby = strings.Trim(standby, `"`)
		if standby == "*" || strings.EqualFold(standby, name) {
			return cure.With(fmt.Errorf("synchronous_standby_names = '%s' would make Vacancy the synchronous standby, and commits would have no replica", setting),
				"list the real standbys by name in synchronous_standby_names, then SELECT pg_reload_conf()")
		}
	}
	return nil
}
