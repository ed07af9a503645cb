package patroni_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/services/admin"
)

const manual = "../../docs/failover.md"

func documentedSettings(t *testing.T) (settings map[string]any) {
	rig.Must(t, yaml.Unmarshal([]byte(rig.Documented(t, manual, "use_slots")), &settings))
	return settings
}

// deployment is a worker and an API node on a cluster, held to the promise while names are written.
type deployment struct {
	*cluster
	fleet   *rig.Fleet
	traffic *rig.Traffic
}

func deploy(t *testing.T, settings map[string]any) *deployment {
	c := newCluster(t, settings)
	if settings["slots"] != nil { // Patroni has made the slot first
		c.db.Run("attach", "--replace").Want(0)
	}
	fleet := c.db.Fleet(rig.NewNATS(t).URL, 1, 1)
	traffic := &rig.Traffic{Bound: time.Second, Nodes: fleet.Nodes, Write: c.db.Writer(), Rest: 100 * time.Millisecond}
	return &deployment{cluster: c, fleet: fleet, traffic: traffic.Start(t)}
}

// failOver loses the primary, and waits for Patroni to promote the standby.
func (d *deployment) failOver() {
	// Replication is asynchronous, so only what the standby is known to have is sure to survive.
	safeUntil := time.Now()
	d.awaitStandby()
	d.primary.crash()
	d.traffic.Disown(safeUntil)
	d.awaitPromotion()
	d.standby.Start()
}

// costs makes a change of primary, and fails the test unless the worker then made so many scans and carries.
func (d *deployment) costs(what string, change func(), scans, carries uint64) {
	d.t.Helper()
	d.traffic.Sweep()
	worker := d.fleet.Workers[0]
	before := worker.Status().Worker
	change()
	promoted := time.Now()
	d.fleet.Nodes[0].CatchUp()
	took := time.Since(promoted)
	d.traffic.Sweep()
	d.awaitStandby()
	d.fleet.Settle()
	after := worker.AwaitStatus("a scan or a carry", func(s admin.Status) bool {
		return s.Worker.Scans+s.Worker.Carries > before.Scans+before.Carries
	}).Worker
	if s, c := after.Scans-before.Scans, after.Carries-before.Carries; s != scans || c != carries {
		d.t.Errorf("%s cost %d scans and %d carries, want %d and %d", what, s, c, scans, carries)
	}
	tally := d.traffic.Take(d.t)
	if tally.ByFilter == 0 || tally.FellBack+tally.Refused == 0 {
		d.t.Errorf("the checks did not meet both a fresh filter and %s: %+v", what, tally)
	}
	d.t.Logf("%s: fresh %s after the promotion, with %d names checked", what, took.Round(time.Millisecond), tally.Checks)
}

// awaitCopy waits until Patroni has brought the standby's copy of the slot to where the primary's is now.
func (d *deployment) awaitCopy() {
	d.t.Helper()
	position := rig.Value[string](d.primary.db, "SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = $1", slot)
	d.standby.db.Await("Patroni to advance its copy of the slot",
		"SELECT confirmed_flush_lsn >= $2::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $1", slot, position)
	d.awaitStandby()
}

func warnsOfLeftSlot(s admin.Status) bool {
	return slices.ContainsFunc(s.Warnings, func(w health.Warning) bool { return w.Code == health.SlotLeft })
}

// wantNoSlotLeft fails the test unless status and doctor both come to find no fault with the standby.
func (d *deployment) wantNoSlotLeft() {
	d.t.Helper()
	d.fleet.Nodes[0].AwaitStatus("no warning of a left slot", func(s admin.Status) bool { return !warnsOfLeftSlot(s) })
	if report := d.db.Run("doctor").Want(0).Stdout; strings.Contains(report, "pg_drop_replication_slot") {
		d.t.Errorf("doctor warns of a left slot:\n%s", report)
	}
}

func (d *deployment) stop() {
	d.traffic.Stop()
	d.fleet.Nodes[0].Terminate()
	d.fleet.Workers[0].Terminate()
}

func (d *deployment) detach() rig.Outcome { return d.db.Run("detach", "--nats-url", d.fleet.NATSURL) }

func TestAPermanentSlotSparesTheScan(t *testing.T) {
	t.Parallel()
	d := deploy(t, documentedSettings(t))
	d.awaitCopy()
	scans, carries := uint64(1), uint64(0)
	if d.db.CarriesOverPromotion() {
		scans, carries = 0, 1
	}
	d.costs("a switchover", d.switchOver, scans, carries)
	d.awaitCopy()
	d.wantNoSlotLeft()
	d.costs("a failover", d.failOver, scans, carries)
	d.awaitCopy()
	d.wantNoSlotLeft()

	d.stop()
	d.detach().Want(0, "Removed slot", "Removed publication", "left on "+d.standby.address())
	d.primary.awaitSlot(true) // Patroni makes it again for as long as it is listed
	d.configure(`{"slots": null}`)
	d.primary.awaitSlot(false)
	d.standby.awaitSlot(false)
	d.detach().Want(0, "nothing of "+slot+" to remove")
}

func TestWithNoPermanentSlotEachChangeCostsARebuild(t *testing.T) {
	t.Parallel()
	settings := documentedSettings(t)
	delete(settings, "slots")
	d := deploy(t, settings)
	d.costs("a switchover", d.switchOver, 1, 0)
	d.standby.awaitSlot(false)
	d.wantNoSlotLeft()
	d.costs("a failover", d.failOver, 1, 0)
	d.standby.awaitSlot(false)
	d.wantNoSlotLeft()

	d.stop()
	if warnings := d.detach().Want(0, "Removed slot", "Removed publication").Stderr; warnings != "" {
		t.Errorf("detach warns: %s", warnings)
	}
	d.primary.awaitSlot(false)
}

func TestAnIgnoredSlotIsLeftOnTheFormerPrimaryAndReported(t *testing.T) {
	t.Parallel()
	settings := documentedSettings(t)
	delete(settings, "slots")
	settings["ignore_slots"] = []map[string]string{{"name": slot}}
	d := deploy(t, settings)
	d.costs("a switchover", d.switchOver, 1, 0)
	d.fleet.Nodes[0].AwaitStatus("a warning of the left slot", warnsOfLeftSlot)
	d.standby.db.Do(rig.Documented(t, manual, "pg_drop_replication_slot"))
	d.wantNoSlotLeft()
	d.stop()
}
