package primary_test

import (
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// smallLockTable has 1,000 entries.
var smallLockTable = []string{"max_locks_per_transaction=10", "max_connections=100", "max_prepared_transactions=0"}

// lookUps starts a process, and returns how it looks a name up. during runs while
// the look-up's locks are held.
func lookUps(t *testing.T, pg *rig.Database) func(during func()) error {
	db := pg.Open(pg.URL)
	s := rig.DescribeT(t, db)
	pool, err := db.Pool(t.Context(), 4, rig.Patience, table.ConfirmSettings())
	rig.Must(t, err)
	t.Cleanup(pool.Close)
	return func(during func()) error {
		return db.OnPrimary(t.Context(), pool, func(conn *pgx.Conn) error {
			return pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
				_, err := tx.Exec(t.Context(), s.Namespace("").ConfirmSQL(), s.Namespace("").ConfirmArgs(table.Asked{Names: []string{"ada"}})...)
				during()
				return err
			})
		})
	}
}

func TestAFleetsLookUpsKeepToAQuarterOfTheLockTable(t *testing.T) {
	pg := rig.NewCluster(t, smallLockTable...)
	pg.PartitionT(40)
	var mu sync.Mutex
	var most int
	count := func() {
		mu.Lock()
		defer mu.Unlock()
		var held int
		if err := pg.QueryRow(t.Context(), "SELECT count(*) FROM pg_locks, pg_sleep(0.01) WHERE relation >= 16384").Scan(&held); err != nil {
			t.Error(err)
		}
		most = max(most, held)
	}
	var fleet sync.WaitGroup
	for _, lookUp := range []func(func()) error{lookUps(t, pg), lookUps(t, pg), lookUps(t, pg)} {
		for range 12 {
			fleet.Go(func() {
				if err := lookUp(count); err != nil {
					t.Error(err)
				}
			})
		}
	}
	fleet.Wait()
	if most < 80 || most > 250 {
		t.Errorf("look-ups held %d locks of 1,000", most)
	}
}

func TestAFrozenProcessLosesItsTurnAndDoctorNamesTheSettingToRaise(t *testing.T) {
	pg := rig.NewCluster(t, smallLockTable...)
	pg.PartitionT(90)
	db := pg.Open(pg.URL)
	fs, err := doctor.Tables(t.Context(), db, rig.DescribeT(t, db).Namespace(""), true)
	rig.Must(t, err)
	rig.WantFinding(t, fs, "locks", doctor.Warning, "of the lock table's 1000", "max_locks_per_transaction to 11")

	frozen, other := lookUps(t, pg), lookUps(t, pg)
	if frozen(func() { rig.Must(t, other(func() {})) }) == nil {
		t.Error("two look-ups ran at once")
	}
}
