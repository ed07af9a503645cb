package scan

import (
	"context"
	"fmt"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/wait"
)

// watchdogSQL runs for as long as backend %[1]d does, and ends it once it has been
// unable to send for %[2]d ms. Each COMMIT gives fresh statistics, and lets go of
// the watchdog's own snapshot.
const watchdogSQL = `DO $$
DECLARE scan record; sent bigint; moved timestamptz := clock_timestamp();
  born timestamptz := (SELECT backend_start FROM pg_catalog.pg_stat_activity WHERE pid = %[1]d);
BEGIN LOOP
  SELECT a.wait_event = 'ClientWrite' AND a.state <> 'disabled' AS stuck, c.bytes_processed INTO scan
  FROM pg_catalog.pg_stat_activity a LEFT JOIN pg_catalog.pg_stat_progress_copy c USING (pid)
  WHERE a.pid = %[1]d AND a.backend_start = born;
  EXIT WHEN NOT FOUND;
  IF scan.stuck IS NOT TRUE OR scan.bytes_processed IS DISTINCT FROM sent THEN
    sent := scan.bytes_processed; moved := clock_timestamp();
  ELSIF clock_timestamp() - moved > interval '%[2]d ms' THEN
    PERFORM pg_catalog.pg_terminate_backend(%[1]d);
  END IF;
  PERFORM pg_catalog.pg_sleep(0.1);
  COMMIT;
END LOOP; END $$`

// limitStall has Postgres end the scan, which is backend pid, if it is not read
// for so long. Only tcp_user_timeout ends a backend that is waiting to send. Where
// that does nothing, as on a Unix socket, a second session keeps watch.
func limitStall(db *primary.DB, scan *Scan, pid uint32, stall time.Duration) error {
	results, err := scan.conn.PgConn().Exec(scan.guard, "SHOW tcp_user_timeout").ReadAll()
	if err != nil {
		return fmt.Errorf("limit the scan's stalls: %w", wait.Because(scan.guard, err))
	}
	if string(results[0].Rows[0][0]) != "0" {
		return nil
	}
	conn, err := db.Connect(scan.guard, nil)
	if err != nil {
		return err
	}
	// It ends by itself just after the scan. Cancelling it would log an error.
	ctx, cancel := context.WithCancel(context.WithoutCancel(scan.guard))
	context.AfterFunc(scan.guard, func() { time.AfterFunc(time.Second, cancel) })
	watchdog := conn.PgConn().Exec(ctx, fmt.Sprintf(watchdogSQL, pid, stall.Milliseconds()))
	scan.guards.Go(func() {
		defer primary.Hangup(conn.PgConn())
		if err := watchdog.Close(); err != nil {
			scan.release(cure.With(fmt.Errorf("watch the scan for stalls: %w", err), "connect over TCP, or GRANT USAGE ON LANGUAGE plpgsql to this role"))
		}
	})
	return nil
}
