package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// rebuiltFor waits for a finished rebuild whose cause holds the given text.
func rebuiltFor(v *rig.Vacancy, cause string) admin.Status {
	return v.AwaitStatus("a rebuild caused by "+cause, func(s admin.Status) bool {
		return slices.ContainsFunc(s.Worker.Rebuilds, func(r wire.Rebuild) bool { return r.Phase == wire.Done && strings.Contains(r.Cause, cause) })
	})
}

func blocked(s admin.Status) bool {
	return s.Worker.Rebuilding != nil && s.Worker.Rebuilding.Blocker != ""
}

// It runs alone and with a wide bound, since any fallback fails it.
func TestRebuildsUnderLoadCostNoAnswerAndOneScanEach(t *testing.T) {
	const rebuilds = 6
	db := rig.NewDatabase(t).Seeded(50_000)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 3, "--max-staleness", "5s")
	traffic := (&rig.Traffic{Bound: 5 * time.Second, Nodes: fleet.Nodes, Write: db.Writer()}).Start(t)
	for i := range rebuilds {
		node, signup := fleet.Nodes[i%3], fmt.Sprint("signup", i)
		response, err := node.Signup(signup)
		rig.Must(t, err)
		var result struct {
			Generation int
			Nodes      []string
		}
		rig.Must(t, json.Unmarshal([]byte(node.Command("rebuild", "--json").Want(0).Stdout), &result))
		if result.Generation != i+2 || len(result.Nodes) != 4 {
			t.Errorf("rebuild %d reports %+v", i, result)
		}
		if got := node.Check(signup); response.Status != http.StatusCreated || got.Available {
			t.Errorf("a signup (%d) was followed by %+v", response.Status, got)
		}
	}
	fleet.Nodes[0].Command("verify").Want(0, "api-3", "holds all")
	if tally := traffic.Stop(); tally.ByFilter == 0 || tally.FellBack+tally.Refused+tally.Failed > 0 {
		t.Errorf("want only fresh answers, got %+v", tally)
	}
	if scans := fleet.Workers[0].Status().Worker.Scans; scans != rebuilds+1 {
		t.Errorf("%d scans for a start and %d rebuilds", scans, rebuilds)
	}
}

func TestACommitStreamedButNotYetVisibleSurvivesARebuild(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(100)
	v := db.Serve().CatchUp()
	release := db.HangCommit("INSERT INTO users (username) VALUES ('limbo')")
	// The filter knows the name, and Postgres does not show it.
	v.Await("limbo", verdict.Available, verdict.Maybe)

	rig.Fetch(t, http.MethodPost, v.Admin+"/v1/rebuild", "")
	status := v.AwaitStatus("the rebuild to name its blocker", blocked)
	rig.Contains(t, status.Worker.Rebuilding.Blocker, "application test")
	v.Command("rebuild", "--timeout", "1s").Want(2, "timed out")
	release()
	rebuiltFor(v, "requested")
	v.AwaitFleet(1)
	v.Holds("limbo")
}

func TestRequestsDuringAScanShareTheNextAndCtrlCHarmsNothing(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Seeded(100)
	v := db.Serve().CatchUp()
	writer := db.Session()
	_, err := writer.Exec(t.Context(), "BEGIN; INSERT INTO users (username) VALUES ('slow')")
	rig.Must(t, err)

	command := rig.NewProcess(t, rig.Binary(t), []string{"rebuild", "--admin-url", v.Admin}, func() error { return nil })
	command.Start()
	rig.Eventually(t, "the command to name the blocker", func() error {
		return rig.Expect(strings.Contains(command.Log(), "waiting for transaction"), command.Log())
	})
	rig.Must(t, command.Stop(syscall.SIGINT))
	rig.Contains(t, command.Log(), "goes on by itself")

	for range 5 {
		ticket := rig.Fetch(t, http.MethodPost, v.Admin+"/v1/rebuild", "")
		rig.Contains(t, ticket.Body, `"generation":3`)
	}
	_, err = writer.Exec(t.Context(), "COMMIT")
	rig.Must(t, err)
	status := v.AwaitStatus("generation 3", func(s admin.Status) bool { return s.Healthy && s.Nodes[0].Generation == 3 })
	if status.Worker.Scans != 3 {
		t.Errorf("%d scans, want 3", status.Worker.Scans)
	}
	v.Holds("slow")
}

func TestRebuildNamesTheNodesThatDoNotSwap(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1)
	stray := fleet.AddNode("--database-url", rig.NewDatabase(t).Seeded(0).URL)
	fleet.Nodes[0].AwaitStatus("the stray node", func(s admin.Status) bool { return strings.Contains(s.Summary, "this node is set up for") })
	stray.Await("free", verdict.Available, verdict.Loading)
	rig.Eventually(t, "a time-out that names it", func() error {
		outcome := fleet.Nodes[0].Command("rebuild", "--timeout", "2s").Want(2)
		return rig.Expect(strings.Contains(outcome.Stderr, "nodes to swap: api-2 (generation 0, wrong_subject)\n"), outcome.Stderr)
	})
	fleet.Nodes[0].Command("verify").Want(2, "not verified: its filter is stale")
}

func TestGrowthAndDeletesCauseRebuilds(t *testing.T) {
	t.Parallel()
	const capacity, rate = 100_000, 0.01
	db := rig.NewDatabase(t).Seeded(100)
	v := db.Serve("--max-staleness", "3s").CatchUp()
	v.Command("rebuild", "--false-positive-rate", "0.9").Want(2, "is not between")
	v.Command("rebuild", "--capacity", fmt.Sprint(capacity), "--false-positive-rate", fmt.Sprint(rate)).Want(0, "room for 100,000")

	grown := rig.Names("grown", 2*capacity)
	db.Insert(grown...)
	v.CatchUp()
	rebuiltFor(v, "growth")
	v.AwaitStatus("a filter with room", func(s admin.Status) bool { return s.Healthy && s.Nodes[0].Capacity > 2*capacity })
	var maybes int
	for batch := range slices.Chunk(rig.Names("free", 20_000), verdict.MaxBatch) {
		results, err := v.AskAll(batch)
		rig.Must(t, err)
		maybes += len(slices.DeleteFunc(results, func(r verdict.Result) bool { return r.Reason != verdict.Maybe }))
	}
	if observed := float64(maybes) / 20_000; observed >= 2*rate {
		t.Errorf("the false-positive rate is still %g", observed)
	}
	rig.Contains(t, v.Log(), `cause="growth`)

	db.Do("DELETE FROM users WHERE username LIKE 'grown.1%'")
	rebuiltFor(v, "deletes")
	v.AwaitStatus("a smaller filter", func(s admin.Status) bool { return s.Healthy && s.Nodes[0].Names < capacity })
	v.Holds(grown[20_000:30_000]...)

	db.Do("VACUUM FULL users")
	rebuiltFor(v, "the source changed")
	v.Holds(grown[20_000:30_000]...)
}

func TestCheckpointsBoundStorageAndSpareNewNodesAScan(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(1000)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1)
	js, worker := rig.JetStream(t, fleet.NATSURL), fleet.Workers[0]
	long := rig.Names(strings.Repeat("x", 20), 2000)
	db.Insert(long...)
	for round := range uint64(2) {
		// Each update publishes the name again: some 1.5 MB a round.
		for range 30 {
			db.Do("UPDATE users SET created_at = now() WHERE username LIKE 'xxx%'")
		}
		worker.AwaitStatus("a checkpoint", func(s admin.Status) bool { return s.Worker.Checkpoints > round })
	}
	rig.Eventually(t, "old messages and snapshots to go", func() error {
		stream, objects := rig.Stream(t, js, db.Name).CachedInfo().State, rig.Stream(t, js, "OBJ_"+db.Name).CachedInfo().State
		return rig.Expect(stream.Bytes < 1<<20+1<<16 && objects.NumSubjects == 2, []uint64{stream.Bytes, objects.NumSubjects})
	})
	fleet.Nodes[0].Kill()
	fleet.Nodes[0].Start()
	fleet.Nodes[0].Holds(long...)
	fleet.AddNode().Holds(long...)
	if scans := worker.Status().Worker.Scans; scans != 1 {
		t.Errorf("%d scans, want only the first", scans)
	}
}

func TestTheStreamStaysBoundedWhileRebuildsFail(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t, "max_replication_slots=2").Seeded(0)
	long := rig.Names(strings.Repeat("x", 20), 2000)
	db.Insert(long...)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1)
	v, js := fleet.Nodes[0], rig.JetStream(t, fleet.NATSURL)
	db.Await("the scan's slot to go", "SELECT count(*) = 1 FROM pg_replication_slots")
	db.Do("SELECT pg_create_physical_replication_slot('the_spare_one')")
	_, err := js.Publish(t.Context(), db.Name+".chain", []byte("rubbish"))
	rig.Must(t, err)
	v.AwaitReport(1, "the last rebuild failed", "slots are in use", "the next rebuild is held back")

	for range 60 { // some 3 MB
		db.Do("UPDATE users SET created_at = now()")
	}
	v.AwaitStatus("the updates", func(s admin.Status) bool { return s.Worker.Published >= 120_000 })
	rig.Eventually(t, "old messages to go", func() error {
		bytes := rig.Stream(t, js, db.Name).CachedInfo().State.Bytes
		return rig.Expect(bytes < 1<<20, bytes)
	})
	db.Do("SELECT pg_drop_replication_slot('the_spare_one')")
	v.Command("rebuild").Want(0)
	v.Holds(long...)
}

func TestStatusWatchRepeatsUntilInterrupted(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Seeded(10).Serve().CatchUp()
	var watch *rig.Process
	watch = rig.NewProcess(t, rig.Binary(t), []string{"status", "--watch", "--admin-url", v.Admin}, func() error {
		return rig.Expect(strings.Count(watch.Log(), "FP OBSERVED") >= 2, watch.Log())
	})
	watch.Start()
	rig.Must(t, watch.Stop(syscall.SIGINT))
	rig.Contains(t, watch.Log(), "RETAINED WAL", "active", "GENERATION", "AVOIDED")
}

// Each change follows hard on the recovery from the one before. A node that has no
// filter to swap must not count against them.
func TestRebuildsThatDoTheirJobEarnNoBackoff(t *testing.T) {
	t.Parallel()
	db, server := rig.NewDatabase(t).Seeded(100), rig.NewNATS(t)
	db.Serve("--nats-url", server.URL, "--checker", "postgres")
	v := db.Serve("--nats-url", server.URL).CatchUp()
	for generation := uint64(2); generation < 8; generation++ {
		db.Do("ALTER TABLE users ALTER username TYPE text USING username || ''")
		v.AwaitStatus("the next generation", func(s admin.Status) bool {
			// Any two scans are a second apart.
			if s.Worker.BackoffMS > 1000 {
				t.Fatalf("generation %d is held back for %d ms", generation, s.Worker.BackoffMS)
			}
			return s.Healthy && len(s.Nodes) == 2 && max(s.Nodes[0].Generation, s.Nodes[1].Generation) >= generation
		})
	}
}
