package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/services/admin"
)

func TestASlotLeftOnAFormerPrimaryIsReportedUntilItIsDropped(t *testing.T) {
	t.Parallel()
	old := rig.NewCluster(t).Seeded(10)
	next := old.StartCopy(rig.Port(t), "--write-recovery-conf")
	oldHost := rig.Address(old.Cluster.Port)
	both := *next
	both.URL = strings.Replace(old.URL, oldHost, oldHost+","+rig.Address(next.Cluster.Port), 1) + "&target_session_attrs=read-write"
	v := both.Serve().CatchUp()
	if status := v.Status(); warns(status, health.SlotLeft) {
		t.Fatalf("before the failover: %+v", status.Warnings)
	}

	old.AwaitReplay(next)
	next.Do("SELECT pg_promote()")
	old.Set("default_transaction_read_only", "on")
	status := v.AwaitStatus("the warning", func(s admin.Status) bool { return s.Healthy && warns(s, health.SlotLeft) })
	warning := status.Warnings[slices.IndexFunc(status.Warnings, func(w health.Warning) bool { return w.Code == health.SlotLeft })].Text
	cure := regexp.MustCompile(`SELECT \S+`).FindString(warning)
	rig.Contains(t, warning, "left on "+oldHost+",")
	rig.Contains(t, rig.Fetch(t, "GET", v.Admin+"/metrics", "").Body, `vacancy_fleet_warning{code="slot_left"} 1`)
	both.Run("doctor").Want(0, "left on "+oldHost+",", cure)

	v.Terminate()
	both.Run("detach").Want(0, "Removed slot", "left on "+oldHost+",", cure)

	v = both.Serve()
	v.AwaitStatus("a new process to warn", func(s admin.Status) bool { return warns(s, health.SlotLeft) })
	old.Do(cure)
	v.AwaitStatus("the warning to clear", func(s admin.Status) bool { return !warns(s, health.SlotLeft) })
	both.Run("doctor").Want(0, "none was left on "+oldHost)
}
