package history

import (
	"testing"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const start = 1_800_000_000_000

// steady is a fresh node that began with the history, and answers a name each millisecond.
func steady(uptime int64) wire.NodeReport {
	checks := wire.Checks{ByReason: map[string]uint64{"absent": uint64(uptime)}}
	checks.Namespaces = map[string]wire.Checks{"handles": {ByReason: checks.ByReason}}
	return wire.NodeReport{ID: "a", Fresh: true, UptimeMS: uptime, BoundMS: 1000, StalenessMS: new(uptime % 250), WorstMS: new(int64(255)), Checks: checks}
}

func TestDriftingReportsMakeNoWaveAndADeadNodeEnds(t *testing.T) {
	h := New(start)
	for uptime := int64(0); uptime <= 20_000; uptime += 10 {
		if uptime%1030 == 0 && uptime <= 10_300 {
			h.Hear(start+uptime, steady(uptime))
		}
		if uptime%1000 == 0 {
			h.Tick(start+uptime, wire.WorkerReport{}, health.Assessment{})
		}
	}
	samples := h.Since(start+20_000, start).Samples
	if len(samples) != 18 {
		t.Fatalf("got %d samples", len(samples))
	}
	for i, s := range samples {
		node, alive := s.Nodes["a"]
		want := uint64(min(1000, max(0, 10_300-1000*i)))
		if s.Answers["absent"] != want || s.Namespaces["handles"]["absent"] != want || alive != (want > 0) || alive && *node.StalenessMS != 255 {
			t.Errorf("second %d is %+v", i, s)
		}
	}
}

func TestAnswersGivenInASilenceCountButItsStalenessIsUnknown(t *testing.T) {
	h := New(start)
	h.Hear(start+1000, steady(1000))
	before := h.Since(start+30_000, 0)
	h.Hear(start+30_000, steady(30_000))
	after := h.Since(start+40_000, 0)
	if s := after.Samples[15]; after.Revision == before.Revision || s.Answers["absent"] != 1000 || len(s.Nodes) != 0 {
		t.Errorf("got revision %d, and %+v", after.Revision, s)
	}
}

func TestAnswersFromBeforeTheStartAreNotCounted(t *testing.T) {
	h := New(start)
	h.Hear(start+1000, steady(500_000))
	if samples := h.Since(start+5000, 0).Samples; len(samples) != 1 || samples[0].Answers["absent"] != 0 {
		t.Errorf("got %+v", samples)
	}
}

func TestAFallbackKeepsItsRealStartAndEndsWithItsNode(t *testing.T) {
	h := New(start)
	h.Hear(start, wire.NodeReport{ID: "a", UptimeMS: 9e6, Episodes: []wire.Episode{{Number: 1, Reason: wire.Lagging, BeganMSAgo: 3_600_000}}})
	h.Tick(start+1000, wire.WorkerReport{}, because(health.FallingBack, "no worker is running"))
	want := Episode{"a/0/1", "a", start - 3_600_000, start, true, wire.Lagging, "No worker is running.", 1}
	for _, now := range []int64{start + 2000, start + 9000} {
		h.Tick(now, wire.WorkerReport{}, because(health.FallingBack, "something else"))
		if got := h.Since(now, 0).Episodes; len(got) != 1 || got[0] != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		want.Open = false
	}
}

func TestLagIsUnknownWhileNoTokenComesBack(t *testing.T) {
	for staleness, known := range map[int64]bool{5100: true, 9000: false} {
		h := New(start)
		h.Hear(start+500, wire.NodeReport{ID: "a", StalenessMS: &staleness, LagMS: new(int64(5000))})
		if got := h.Since(start+5000, 0).Samples[0].Nodes["a"]; (got.LagMS != nil) != known {
			t.Errorf("at a staleness of %d, got %+v", staleness, got)
		}
	}
}

func TestARestingNodeHasNoStalenessUntilItsTokenIsOverdue(t *testing.T) {
	for _, fresh := range []bool{true, false} {
		h := New(start)
		h.Hear(start+500, wire.NodeReport{ID: "a", Resting: true, Fresh: fresh, BoundMS: 1000, StalenessMS: new(int64(29_000))})
		page := h.Since(start+5000, 0)
		if n := page.Samples[0].Nodes["a"]; !n.Resting || n.Fresh != fresh || (n.StalenessMS == nil) != fresh {
			t.Errorf("fresh is %t: got %+v", fresh, page)
		}
	}
}

func TestWhatVacancyCostsIsSummedOverTheFleet(t *testing.T) {
	h := New(start)
	h.Hear(start+1000, wire.NodeReport{ID: "worker", Fresh: true, UptimeMS: 1000, OwnStatements: 5})
	h.Hear(start+1000, wire.NodeReport{ID: "api", Fresh: true, UptimeMS: 1000, OwnStatements: 2, Checks: wire.Checks{Audited: 3}})
	if s := h.Since(start+5000, 0).Samples[0]; s.OwnStatements != 7 || s.Audited != 3 || len(s.Answers) > 0 {
		t.Errorf("got %+v", s)
	}
}

func TestBlipsKeepTheirCauseAndDoNotPushOutAnOutage(t *testing.T) {
	h, now := New(start), int64(start+5000)
	tick := func(fleet health.Assessment) {
		now += 250
		h.Tick(now, wire.WorkerReport{}, fleet)
	}
	for range 40 {
		tick(because(health.Harming, "the key is gone"))
	}
	if open := h.Since(now, 0).Incidents; len(open) != 1 || !open[0].Open {
		t.Errorf("got %+v", open)
	}
	for blip := range 2 * maxIncidents {
		// No tick sees the node stale.
		tick(health.Assessment{State: health.Healthy, Upstream: cure.Fault{Cause: "replication is paused"}})
		tick(health.Assessment{State: health.Healthy})
		fallback := wire.Episode{Number: uint64(blip), Reason: wire.Lagging, BeganMSAgo: 100, EndedMSAgo: new(int64(40))}
		h.Hear(now, wire.NodeReport{ID: "a", UptimeMS: now - start, Fresh: true, Episodes: []wire.Episode{fallback}})
	}
	tick(health.Assessment{State: health.Healthy})
	all := h.Since(now, 0).Incidents
	if blip := all[0]; blip.State != health.FallingBack || blip.To-blip.From != 60 || blip.Causes[0].Explanation.Cause != "Replication is paused." || blip.Open {
		t.Errorf("the latest is %+v", blip)
	}
	if outage := all[len(all)-1]; len(all) != maxIncidents || outage.To-outage.From != 9750 || outage.Cause != "The key is gone." || outage.Open {
		t.Errorf("the first of %d is %+v", len(all), outage)
	}
}

func because(state health.State, cause string) health.Assessment {
	return health.Assessment{State: state, Finding: health.Finding{Fault: cure.Fault{Cause: cause}}}
}

func TestOneOutageIsOneIncidentWhoseCauseKeepsUp(t *testing.T) {
	h, now := New(start), int64(start+5000)
	last := func(ticks int, fleet health.Assessment) Incident {
		t.Helper()
		for range ticks {
			now += 250
			fallback := wire.Episode{Number: 1, Reason: wire.Lagging, BeganMSAgo: now - start - 5100}
			if fleet.State == health.Healthy {
				fallback.EndedMSAgo = new(int64(100))
			}
			h.Hear(now, wire.NodeReport{ID: "a", UptimeMS: now - start, Episodes: []wire.Episode{fallback}})
			h.Tick(now, wire.WorkerReport{}, fleet)
		}
		all := h.Since(now, 0).Incidents
		if len(all) != 1 {
			t.Fatalf("got %+v", all)
		}
		return all[0]
	}
	last(1, because(health.FallingBack, "it lags"))
	last(2, because(health.FallingBack, "Postgres is down"))
	last(20, because(health.Failing, "Postgres is down"))
	if got := last(8, because(health.FallingBack, "no worker is running")); got.Cause != "No worker is running." || !got.Open {
		t.Errorf("got %+v", got)
	}
	got, story := last(1, health.Assessment{State: health.Healthy}), ""
	for _, c := range got.Causes {
		story += string(c.State) + ": " + c.Explanation.Cause + " "
	}
	if got.Open || got.State != health.Failing || got.Cause != "Postgres is down." ||
		story != "failing: Postgres is down. falling_back: No worker is running. " {
		t.Errorf("got %+v", got)
	}
}

func TestANamespaceCountsIts503s(t *testing.T) {
	h, n := New(start), steady(1000)
	n.Checks.Unanswered, n.Checks.Namespaces["handles"] = 241, wire.Checks{Unanswered: 241}
	h.Hear(start+1000, n)
	if s := h.Since(start+5000, 0).Samples[0]; s.Namespaces["handles"]["unanswered"] != 241 || s.Unanswered != 241 {
		t.Errorf("got %+v", s)
	}
}
