package leftslot_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/leftslot"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

const CreateSlot = "SELECT pg_create_logical_replication_slot('postgres', 'pgoutput')"

func address(pg *rig.Database) string { return rig.Address(pg.Cluster.Port) }

func find(t *testing.T, url, lookupURL string) (*primary.DB, *leftslot.Finder) {
	t.Helper()
	db, err := primary.Open(t.Context(), url, "postgres")
	rig.Must(t, err)
	t.Cleanup(db.Close)
	finder, err := leftslot.New(db, lookupURL)
	rig.Must(t, err)
	finder.SetPatience(100 * time.Millisecond)
	return db, finder
}

func wantLevels(t *testing.T, findings doctor.Findings, want ...doctor.Level) {
	t.Helper()
	if !slices.EqualFunc(findings, want, func(f doctor.Finding, level doctor.Level) bool { return f.Level == level }) {
		t.Fatalf("got %+v, want %v", findings, want)
	}
}

func TestASwitchoverLeavesASlotThatHoldsTheNewPrimarysCatalogs(t *testing.T) {
	t.Parallel()
	old := rig.NewCluster(t, "hot_standby_feedback=on", "wal_receiver_status_interval=1")
	old.Do(CreateSlot)
	next := old.StartCopy(rig.Port(t), "--write-recovery-conf")
	silent, err := net.Listen("tcp", "127.0.0.1:0") // which never accepts
	rig.Must(t, err)
	defer silent.Close()
	url := strings.Replace(old.URL, address(old), address(old)+","+address(next), 1)
	db, finder := find(t, url, strings.Replace(old.URL, address(old), silent.Addr().String(), 1))
	rig.Background(t, func(ctx context.Context) error { return finder.Run(ctx, slog.New(slog.DiscardHandler)) })

	password := next.Config().ConnConfig.Password
	old.Set("primary_conninfo", fmt.Sprintf("host=127.0.0.1 port=%d user=postgres password=%s", next.Cluster.Port, password))
	old.AwaitReplay(next)
	rig.Must(t, old.Cluster.Close())
	next.Do("SELECT pg_promote()")
	next.Do(CreateSlot)
	rig.Must(t, os.WriteFile(old.Cluster.Data()+"/standby.signal", nil, 0o644))
	rig.Must(t, old.Cluster.Start(t.Context()))
	old.Reset()
	rig.Eventually(t, "a warning", func() error {
		_, _ = slot.Read(t.Context(), db) // any query finds the new primary, as a process's would
		return rig.Expect(finder.Problem().String() != "", "none")
	})
	warning := finder.Problem().String()
	rig.Contains(t, warning, "left on "+address(old)+", where")

	next.Do("CREATE TABLE churn (); DROP TABLE churn")
	const held = "SELECT coalesce(bool_or(backend_xmin::text = $1), false) = $2 FROM pg_stat_replication"
	xmin := rig.Value[string](old, "SELECT catalog_xmin::text FROM pg_replication_slots")
	next.Await("the slot to hold vacuum back", held, xmin, true)

	old.Do(regexp.MustCompile(`SELECT \S+`).FindString(warning))
	rig.Eventually(t, "the warning to clear", func() error { return rig.Expect(finder.Problem().String() == "", finder.Problem().String()) })
	next.Await("vacuum to be let go", held, xmin, false)
}

func TestOtherSlotsAndInvalidatedOnesRaiseNoWarning(t *testing.T) {
	t.Parallel()
	primary := rig.NewCluster(t)
	primary.Do(CreateSlot)
	_, finder := find(t, primary.URL, primary.URL)
	wantLevels(t, finder.Diagnose(t.Context()), doctor.OK)

	other := rig.NewCluster(t)
	_, pooled := other.Pooler()
	_, finder = find(t, primary.URL, pooled)
	other.Do("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput'), pg_create_physical_replication_slot('postgres', true)")
	wantLevels(t, finder.Diagnose(t.Context()), doctor.OK)

	other.Do("SELECT pg_drop_replication_slot('postgres')")
	other.Do(CreateSlot)
	wantLevels(t, finder.Diagnose(t.Context()), doctor.Warning)

	other.Set("max_slot_wal_keep_size", "0")
	rig.Eventually(t, "the slot to be invalidated", func() error {
		other.Do("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
		other.Do("CHECKPOINT")
		status := rig.Value[string](other, "SELECT wal_status FROM pg_replication_slots WHERE slot_name = 'postgres'")
		return rig.Expect(status == "lost", status)
	})
	wantLevels(t, finder.Diagnose(t.Context()), doctor.OK)
}

func TestAHostThatRefusesIsNamedWithoutThePassword(t *testing.T) {
	t.Parallel()
	pg := rig.NewDatabase(t)
	_, finder := find(t, pg.URL, fmt.Sprintf("postgres://nobody:%s@%s/postgres?sslmode=disable", rig.RolePassword, address(pg)))
	findings := finder.Diagnose(t.Context())
	wantLevels(t, findings, doctor.Warning)
	rig.Contains(t, findings[0].Detail, "could not look", address(pg), "28P01")
	if strings.Contains(fmt.Sprint(findings), rig.RolePassword) {
		t.Errorf("the password is in %v", findings)
	}
}
