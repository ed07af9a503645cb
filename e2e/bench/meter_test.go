package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

// tick is the unit of the times in /proc/PID/stat.
const tick = 10 * time.Millisecond

// postgresCPU returns the CPU time that all of a cluster's processes have used. That of live
// ones is exact. That of ended ones is the postmaster's sum of them, rounded down to a tick.
func postgresCPU(b *testing.B, db *rig.Database) (used time.Duration) {
	postmaster := db.Cluster.Pid
	rig.Eventually(b, "a reading of Postgres's CPU during which no process ended", func() error {
		children := fmt.Sprintf("/proc/%d/task/%[1]d/children", postmaster)
		live, err := os.ReadFile(children)
		if err != nil {
			return err
		}
		// This comes before the live ones, so that a process which ends in between is an error, and is not counted twice.
		if used, err = endedCPU(postmaster); err != nil {
			return err
		}
		for _, pid := range append(strings.Fields(string(live)), fmt.Sprint(postmaster)) {
			schedstat, err := os.ReadFile("/proc/" + pid + "/schedstat")
			if err != nil {
				return err
			}
			var ran time.Duration
			if _, err := fmt.Sscan(string(schedstat), &ran); err != nil {
				return err
			}
			used += ran
		}
		return nil
	})
	return used
}

// endedCPU returns the CPU time of the children that a process has waited for.
func endedCPU(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The program's name, in brackets, is the second field, and cutime and cstime the 16th and 17th.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system int64
	_, err = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	return time.Duration(user+system) * tick, err
}

// walWritten returns the bytes of WAL that a cluster has ever written.
func walWritten(db *rig.Database) float64 {
	return rig.Value[float64](db, "SELECT (pg_current_wal_insert_lsn() - '0/0')::float8")
}
