package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

func TestANodeRestsInGoodHealthAndWakesToAFilterThatKeptUp(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(100)
	v := db.Serve("--rest-below", "50").CatchUp()
	resting := v.AwaitStatus("rest", func(s admin.Status) bool { return s.Nodes[0].Resting })
	db.Insert("ann")
	for name, want := range map[string]verdict.Status{"ann": verdict.Taken, "bob": verdict.Available} {
		if got := v.Check(name); got.Status != want || got.Source != verdict.Postgres || got.Reason != verdict.Resting {
			t.Errorf("while resting, got %+v", got)
		}
	}

	// Polling goes on until the proof is far older than the bound.
	rested := v.AwaitStatus("an old proof", func(s admin.Status) bool {
		rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "")
		return time.Duration(*s.Nodes[0].StalenessMS)*time.Millisecond > 5*time.Second
	})
	if node := rested.Nodes[0]; !node.Resting || !node.Fresh || len(node.Episodes) > len(resting.Nodes[0].Episodes) {
		t.Errorf("resting counts as a fault: %+v", node)
	}
	v.AwaitReport(0, "rest")
	v.Command("verify").Want(0)

	rig.Eventually(t, "traffic to wake it", func() error {
		got, err := v.AskAll(append(rig.Names("free", 100), "ann"))
		rig.Must(t, err)
		if got[100].Status != verdict.Taken {
			t.Fatalf("got %+v", got[100])
		}
		return rig.Expect(got[0].Source == verdict.Filter, got[0])
	})
}
