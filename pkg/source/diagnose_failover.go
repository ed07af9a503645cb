package source

import (
	"context"
	"fmt"
)

// DiagnoseFailover checks that the slot can be a failover slot, and says what that costs.
func (db *DB) DiagnoseFailover(ctx context.Context) Finding {
	const check = "failover slot"
	var standbys *string // nil before Postgres 17
	if err := db.control.QueryRow(ctx, `SELECT current_setting('synchronized_standby_slots', true)`).Scan(&standbys); err != nil {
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
