package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/services/admin"
)

// awaitState waits until status, its command and the metrics all show a state.
func awaitState(t *testing.T, v *rig.Vacancy, state health.State, parts ...string) {
	t.Helper()
	v.AwaitStatus(string(state), func(s admin.Status) bool { return s.State == state && s.Healthy == (state == health.Healthy) })
	code := 1
	if state == health.Healthy {
		code = 0
	}
	v.AwaitReport(code, parts...)
	rig.Eventually(t, "the metric", func() error {
		text := rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "").Body
		return rig.Expect(strings.Contains(text, fmt.Sprintf("vacancy_fleet_state{state=%q} 1", state)), text)
	})
}

func TestStatusIsNotHealthyWhileLookUpsFail(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	role, url := db.NewRole("REPLICATION")
	db.Do("CREATE TABLE t (name text PRIMARY KEY); GRANT SELECT ON t TO " + role)
	db.Run("attach", tableT()...).Want(0)
	v := db.Serve(tableT("--database-url", url)...).CatchUp()
	for _, c := range []struct{ fault, cause, cure, mend string }{
		{"REVOKE SELECT ON t FROM " + role, "permission denied", "GRANT SELECT ON", "GRANT SELECT ON t TO " + role},
		{"ALTER TABLE t RENAME name TO handle", "has no column name", "restore it", "ALTER TABLE t RENAME handle TO name"},
	} {
		db.Do(c.fault)
		awaitState(t, v, health.Failing, "get a 503", c.cause, c.cure)
		if got := rig.Fetch(t, http.MethodGet, v.API+"/readyz", ""); got.Status != http.StatusServiceUnavailable {
			t.Errorf("after %s, /readyz got %+v", c.fault, got)
		}
		db.Do(c.mend)
		awaitState(t, v, health.Healthy)
	}
}

func TestStatusIsNotHealthyWhileTheApplicationsWritesFail(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (id int, name text) PARTITION BY RANGE (id); CREATE INDEX ON t (name);
		CREATE TABLE low PARTITION OF t (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (10)`)
	// This role cannot turn updates off.
	role, url := db.NewRole("REPLICATION")
	db.Do("GRANT SELECT ON t TO " + role)
	db.Run("attach", tableT()...).Want(0)
	db.Run("doctor", tableT("--database-url", url)...).Want(0, "does not own publication", "OWNER TO")
	v := db.Serve(tableT("--database-url", url)...).CatchUp()
	for _, c := range []struct{ fault, table, mend string }{
		{"ALTER TABLE low DROP CONSTRAINT low_pkey", "low", "ALTER TABLE low ADD PRIMARY KEY (id)"},
		{"CREATE TABLE high PARTITION OF t DEFAULT", "high", "ALTER TABLE high REPLICA IDENTITY FULL"},
	} {
		db.Do(c.fault)
		awaitState(t, v, health.Harming, "The application's writes fail", c.table+" REPLICA IDENTITY FULL")
		db.Do(c.mend)
		awaitState(t, v, health.Healthy)
	}
}

func TestAPINodesThatVanishAreMissedUntilReplaced(t *testing.T) {
	t.Parallel()
	fleet := rig.NewDatabase(t).Seeded(10).Fleet(rig.NewNATS(t).URL, 1, 2)
	worker := fleet.Workers[0]
	worker.AwaitFleet(3)
	fleet.Nodes[0].Terminate()
	fleet.Nodes[1].Kill()
	awaitState(t, worker, health.Failing, "No API node is left: node api-2 fell silent", "start a replacement")
	fleet.AddNode()
	worker.AwaitStatus("the replacement to clear it", func(s admin.Status) bool { return s.Healthy && !warns(s, health.SilentNode) })
}

func warns(s admin.Status, code health.Code) bool {
	return slices.ContainsFunc(s.Warnings, func(w health.Warning) bool { return w.Code == code })
}

func TestStatusWarnsOfSettingsThatDoNotFit(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name text PRIMARY KEY)")
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1, tableT("--match", "lower")...)
	worker := fleet.Workers[0]
	awaitState(t, worker, health.Healthy, "warning: No index serves", "CREATE INDEX CONCURRENTLY")
	db.Do("CREATE INDEX ON t (lower(name))")

	// A restart is no second process.
	fleet.Nodes[0].Kill()
	fleet.Nodes[0].Start()
	fleet.Nodes[0].CatchUp()
	if status := worker.Status(); warns(status, health.DuplicateID) {
		t.Errorf("after a restart: %+v", status.Warnings)
	}
	twin := fleet.AddNode("--id", "api-1", "--max-staleness", "5s")
	worker.AwaitReport(0, "the same id, api-1: give each its own --id", "5000 ms on api-1", "--max-staleness")
	twin.Terminate()
	worker.AwaitStatus("no warning", func(s admin.Status) bool { return len(s.Warnings) == 0 })
}
