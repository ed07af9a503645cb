package source

import (
	"fmt"
	"time"
)

// LimitLockWaits has the scan fail if a table stays locked for so long. Otherwise it waits without limit.
func (s *Scan) LimitLockWaits(limit time.Duration) error {
	if _, err := s.conn.PgConn().Exec(s.guard, fmt.Sprintf("SET LOCAL lock_timeout = %d", limit.Milliseconds())).ReadAll(); err != nil {
		return fmt.Errorf("limit the scan's waits for locks: %w", because(s.guard, err))
	}
	return nil
}
