package staleness

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/admin"
)

// solo is one process with every role, under traffic. Its URL also leads to a standby's port.
type solo struct {
	*rig.Vacancy
	t         *testing.T
	name      string
	db        *rig.Database
	sparePort int
	traffic   *rig.Traffic
}

func newSolo(t *testing.T, name string, db *rig.Database, flags ...string) *solo {
	s := &solo{t: t, name: name, db: db, sparePort: rig.Port(t)}
	db.Do(tableSQL("accounts"))
	db.Do(insertSQL, oldNames())
	url := strings.Replace(db.URL, "/postgres?", ","+rig.Address(s.sparePort)+"/postgres?", 1) + "&target_session_attrs=read-write"
	s.Vacancy = rig.Launch(t, "serve", append(flags,
		"--database-url", url, "--table", "accounts", "--column", "name", "--max-staleness", bound.String(), "--audit-rate", "0")...)
	s.CatchUp()
	s.traffic = (&rig.Traffic{Bound: bound, Nodes: []*rig.Vacancy{s.Vacancy}, Rest: 100 * time.Millisecond}).Start(t)
	return s
}

// write commits some names, and has them judged from then on.
func (s *solo) write() {
	names := rig.Names(s.traffic.NewName(), 20)
	s.db.Do(insertSQL, names)
	s.traffic.Committed(names...)
}

func (s *solo) effort() effort {
	s.CatchUp()
	w := s.AwaitStatus("a snapshot", func(status admin.Status) bool {
		return status.Healthy && status.Worker.Snapshot != nil && status.Worker.Rebuilding == nil &&
			status.Nodes[0].Generation == status.Worker.Snapshot.Header.Generation
	}).Worker
	return effort{scans: w.Scans, carries: w.Carries, scan: w.Snapshot.Header.Scan}
}

// suffer writes names on either side of an upheaval, and then asks the filter for them all.
func (s *solo) suffer(upheaval string, costs cost, cause func()) {
	s.write()
	before, began := s.effort(), time.Now()
	cause()
	ended := time.Now()
	s.write()
	s.traffic.Sweep()
	recovered := time.Since(ended)
	if err := costs.on(s.db, false).check(before, s.effort()); err != nil {
		s.t.Errorf("%s: %v", upheaval, err)
	}
	results.add(s.name+": "+upheaval, s.traffic.Take(s.t), began, recovered)
}

func (s *solo) failOver(standby *rig.Database) {
	s.db.AwaitReplay(standby)
	s.db.Halt(syscall.SIGQUIT)
	standby.Do("SELECT pg_promote()")
	s.db = standby
}

func TestThePromiseHoldsWhenOneProcessCarriesItsFilter(t *testing.T) {
	t.Parallel()
	for checker, in := range map[string]tier{"redis": regular, "memory": heavy} {
		name := "carried with --checker " + checker
		if !chosen(t, name, in) {
			continue
		}
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			s := newSolo(t, name, rig.NewCluster(t), rig.CheckerFlags(t, checker)...)
			s.suffer("a restart", noScan, func() { s.db.Halt(syscall.SIGINT)() })
			s.suffer("a crash", noScan, func() { s.db.Halt(syscall.SIGQUIT)() })
			s.suffer("a failover with the slot", noScanFrom16, func() { s.failOver(s.db.StartStandbyWithSlot(s.sparePort, deployment)) })
			s.suffer("files restored", twoScans, func() {
				backup := s.db.BackUpWithSlot(s.sparePort, deployment)
				s.db.Do(deleteSQL, oldNames())
				s.Command("rebuild").Want(0)
				s.effort()
				s.db.Halt(syscall.SIGQUIT)
				rig.Must(t, backup.Start(context.Background()))
				s.db = rig.Connect(t, backup, "postgres")
				s.traffic.Committed(oldNames()...)
			})
		})
	}
}

func TestThePromiseHoldsWithAFailoverSlot(t *testing.T) {
	t.Parallel()
	const name = "carried with --failover-slot"
	if !chosen(t, name, heavy) {
		t.Skip("other faults are chosen")
	}
	db := rig.NewCluster(t, "hot_standby_feedback=on")
	if version := rig.Value[int](db, "SELECT current_setting('server_version_num')::int / 10000"); version < 17 {
		t.Skipf("failover slots need Postgres 17, and this is %d: set VACANCY_POSTGRES_BIN", version)
	}
	s := newSolo(t, name, db, "--failover-slot")
	standby := db.StartCopy(s.sparePort, "--write-recovery-conf", "--create-slot", "--slot=standby", "--dbname=dbname=postgres")
	db.Set("synchronized_standby_slots", "standby")
	standby.Set("sync_replication_slots", "on")
	rig.Eventually(t, "the slot to be synchronised", func() error {
		// The copy lasts only once the slot has moved past where the standby began, which this record lets it do.
		db.Do("SELECT pg_log_standby_snapshot()")
		const syncedSQL = "SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND synced AND NOT temporary)"
		return rig.Expect(rig.Value[bool](standby, syncedSQL, deployment), "no lasting copy")
	})
	s.suffer("a failover", noScan, func() { s.failOver(standby) })
}
