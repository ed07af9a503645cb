package health

import (
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func api(id string) wire.NodeReport {
	return wire.NodeReport{ID: id, Checker: wire.MemoryChecker, Fresh: true, BoundMS: 1000, Checks: wire.Checks{ByReason: map[string]uint64{}}}
}

func fault(cause, remedy string) cure.Fault { return cure.Fault{Cause: cause, Cure: remedy} }

func TestEveryReasonForAFallbackHasACauseAndACure(t *testing.T) {
	for _, reason := range []wire.StaleReason{
		wire.Loading, wire.Lagging, wire.ChainBroken, wire.SourceChanged, wire.Damaged,
		wire.WrongSubject, wire.WrongSource, wire.NotCovered, wire.TooLarge, wire.Unavailable,
	} {
		node := api("a")
		node.Fresh, node.Reason = false, reason
		got := Assess(Fleet{Nodes: []wire.NodeReport{node}, Worker: wire.WorkerReport{ID: "a", Active: true}}).Explanation()
		if got.Effect == "" || got.Cause == "" || got.Cure == "" {
			t.Errorf("%s: got %+v", reason, got)
		}
	}
}

func TestTheWorstReportDecidesTheState(t *testing.T) {
	lag := func(f *Fleet) { f.Nodes[1].Fresh, f.Nodes[1].Reason = false, wire.Lagging }
	for story, c := range map[string]struct {
		change  func(*Fleet)
		state   State
		summary string
		warning Code
	}{
		"all is well":                   {func(*Fleet) {}, Healthy, "All 2 nodes are fresh", ""},
		"a node lags":                   {lag, FallingBack, "Node api is stale", ""},
		"it lags for want of a worker":  {func(f *Fleet) { lag(f); f.Worker = wire.WorkerReport{} }, FallingBack, "no worker is running", ""},
		"look-ups fail on a stale node": {func(f *Fleet) { lag(f); f.Nodes[1].Failing = fault("denied", "grant") }, Failing, "on node api: denied: grant", ""},
		"writes fail too": {func(f *Fleet) {
			f.Nodes[1].Failing, f.Nodes[0].Harming = fault("denied", "grant"), fault("no key", "add one")
		}, Harming, "no key: add one", ""},
		"no one reports":                    {func(f *Fleet) { f.Nodes = nil }, Failing, "No node can be heard", ""},
		"the last API node died":            {func(f *Fleet) { f.Nodes, f.Missed = f.Nodes[:1], f.Nodes[1:] }, Failing, "No API node is left", SilentNode},
		"one of two died":                   {func(f *Fleet) { f.Missed = []wire.NodeReport{api("other")} }, Healthy, "fresh", SilentNode},
		"the last one was stopped":          {func(f *Fleet) { f.Nodes = f.Nodes[:1] }, Healthy, "fresh", NoAPI},
		"no index":                          {func(f *Fleet) { f.Nodes[1].Unindexed.Cause = "scans" }, Healthy, "fresh", Unindexed},
		"one id twice":                      {func(f *Fleet) { f.Nodes = append(f.Nodes, api("api")) }, Healthy, "fresh", DuplicateID},
		"two bounds":                        {func(f *Fleet) { f.Nodes[1].BoundMS = 5000 }, Healthy, "fresh", MixedBounds},
		"a bound that nothing uses":         {func(f *Fleet) { f.Nodes[1].BoundMS, f.Nodes[1].Checker = 5000, wire.PostgresChecker }, Healthy, "fresh", ""},
		"a long bound hides a worker's end": {func(f *Fleet) { f.Worker = wire.WorkerReport{} }, Healthy, "fresh", WorkerHeldUp},
		"or the loss of NATS":               {func(f *Fleet) { f.NoNATS.Cause = "down" }, Healthy, "fresh", NoNATS},
		"a former primary has the slot":     {func(f *Fleet) { f.Nodes[1].SlotLeft.Cause = "drop it" }, Healthy, "fresh", SlotLeft},
		"no cap on WAL":                     {func(f *Fleet) { f.Worker.Warning.Cause = "unlimited" }, Healthy, "fresh", SlotUncapped},
	} {
		own := api("worker")
		own.Checks = wire.Checks{}
		f := Fleet{Nodes: []wire.NodeReport{own, api("api")}, Worker: wire.WorkerReport{ID: "worker", Active: true}}
		c.change(&f)
		got, warning := Assess(f), Code("")
		if len(got.Warnings) > 0 {
			warning = got.Warnings[0].Code
		}
		if got.State != c.state || !strings.Contains(got.Summary(), c.summary) || warning != c.warning || len(got.Warnings) > 1 {
			t.Errorf("%s: got %+v", story, got)
		}
		if warning != "" && !slices.Contains(Codes(), warning) {
			t.Errorf("%s has no metric", warning)
		}
	}
}

func TestRestIsHealthyForAsLongAsTokensComeBack(t *testing.T) {
	node := func(id string, answers, resting, fresh bool) wire.NodeReport {
		n := api(id)
		if n.Resting, n.Fresh = resting, fresh; !fresh {
			n.Reason = wire.Lagging
		}
		if !answers {
			n.Checks = wire.Checks{}
		}
		return n
	}
	own, awake, resting := node("worker", false, true, true), node("a", true, false, true), node("b", true, true, true)
	stale, overdue := node("c", true, false, false), node("d", true, true, false)
	for _, c := range []struct {
		nodes   []wire.NodeReport
		state   State
		summary string
	}{
		{[]wire.NodeReport{resting}, Healthy, "Node b is resting: below --rest-below, checks go straight to Postgres"},
		{[]wire.NodeReport{own, resting}, Healthy, "All 2 nodes are resting: "},
		{[]wire.NodeReport{own, awake, resting}, Healthy, "2 of 3 nodes are resting: "},
		{[]wire.NodeReport{own, awake}, Healthy, "Every API node is fresh, so filters answer for free names; node worker is resting"},
		{[]wire.NodeReport{awake, overdue}, FallingBack, "Node d is resting, and would be stale on waking: the last token did not come back"},
		{[]wire.NodeReport{resting, stale}, FallingBack, "Node c is stale, so its checks go to Postgres"},
		{[]wire.NodeReport{own, stale, overdue}, FallingBack, "2 of 3 nodes are stale"},
	} {
		got := Assess(Fleet{Nodes: c.nodes, Worker: wire.WorkerReport{ID: "worker", Active: true}})
		if got.State != c.state || !strings.HasPrefix(got.Summary(), c.summary) || len(got.Warnings) > 0 {
			t.Errorf("want %q, got %+v", c.summary, got)
		}
	}
}
