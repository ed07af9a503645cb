package doctor

import (
	"context"
	"fmt"
	"math"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// The break-even rate, in checks a second, is fitted to the table "On a busy database" in docs/performance.md.
const idleBreakEven, perCommit, commitExponent = 11, 1.6, 0.85

// BreakEven estimates the checks a second above which a filter costs Postgres less than a query for each. The walsender wakes
// for every commit in the cluster, though less than once for each as they come closer together.
func BreakEven(commitsPerSecond float64) float64 {
	return idleBreakEven + perCommit*math.Pow(commitsPerSecond, commitExponent)
}

// Worth says from what rate of checks the filter pays, going by the transactions that have written since the last checkpoint began.
func Worth(ctx context.Context, db *primary.DB) Finding {
	const check = "break-even"
	const small = "a smaller site can run with --checker postgres, which needs no slot or publication"
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var commits float64
	err := db.Control().QueryRow(ctx, `SELECT greatest(age(split_part(next_xid, ':', 2)::xid), 0)
		/ greatest(extract(epoch FROM now() - checkpoint_time), 1)::float8 FROM pg_catalog.pg_control_checkpoint()`).Scan(&commits)
	if err != nil {
		return Finding{Check: check, Level: OK, Detail: fmt.Sprintf("not estimated (%v); %s", err, small)}
	}
	return Finding{Check: check, Level: OK, Detail: fmt.Sprintf("at this server's %.0f commits a second, the filter pays above about %.0f checks a second; %s",
		commits, BreakEven(commits), small)}
}
