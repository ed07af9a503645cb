package table

// A look-up locks every partition and each of its indexes, in a table of fixed
// size that all sessions share. So large look-ups take turns.

// LockShare divides the lock table: look-ups keep within a quarter.
const LockShare = 4

// LockUse sets the locks of one look-up against the server's room for them.
type LockUse struct {
	Each      int // locks that one look-up takes
	Allowance int // max_locks_per_transaction
	Sessions  int // max_connections + max_prepared_transactions
}

// Entries returns the size of the lock table.
func (u LockUse) Entries() int { return u.Allowance * u.Sessions }

// Turns returns how many look-ups may run at once, or 0 for any number: one that
// is within its own session's allowance takes nobody else's.
func (u LockUse) Turns() int {
	if u.Each <= u.Allowance {
		return 0
	}
	return max(1, u.Entries()/LockShare/u.Each)
}
