package lag

import (
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const ms = time.Millisecond

// arrive shows g a token sent at one time and back at another, after one sent at before.
func arrive(g *Gauge, before, sent, back time.Duration) {
	g.Observe(back, proof.Reading{State: proof.Proven, Age: back - before})
	g.Observe(back, proof.Reading{State: proof.Proven, Age: back - sent})
}

func TestAFallbackBetweenTwoReportsIsKept(t *testing.T) {
	g := Gauge{Bound: 100 * ms}
	arrive(&g, 0, 25*ms, 30*ms)
	arrive(&g, 25*ms, 150*ms, 165*ms)
	g.Observe(170*ms, proof.Reading{State: proof.Proven, Age: 20 * ms})
	report := wire.NodeReport{Fresh: true}
	g.Describe(170*ms, &report)
	if *report.WorstMS != 140 || len(report.Episodes) != 1 {
		t.Fatalf("got a worst of %d, and %+v", *report.WorstMS, report.Episodes)
	}
	if e := report.Episodes[0]; e.BeganMSAgo != 45 || *e.EndedMSAgo != 5 || e.Reason != wire.Lagging {
		t.Errorf("got %+v", e)
	}

	g.Reset()
	arrive(&g, time.Hour, time.Hour+25*ms, time.Hour+28*ms)
	report = wire.NodeReport{Fresh: true}
	if g.Describe(time.Hour+28*ms, &report); *report.WorstMS != 28 || report.Episodes != nil {
		t.Errorf("an hour later, got %+v", report)
	}
}

func TestAFallbackKeepsItsStartAndItsFirstCause(t *testing.T) {
	g := Gauge{Bound: time.Second}
	var report wire.NodeReport
	for i, reason := range []wire.StaleReason{wire.Lagging, wire.ChainBroken, wire.Loading} {
		now := time.Duration(i+2) * time.Hour
		g.Observe(now, proof.Reading{State: proof.Proven, Age: now})
		report = wire.NodeReport{Reason: reason}
		g.Describe(now, &report)
	}
	want := wire.Episode{Number: 1, Reason: wire.ChainBroken, BeganMSAgo: (4*time.Hour - time.Second).Milliseconds()}
	if len(report.Episodes) != 1 || report.Episodes[0] != want {
		t.Errorf("got %+v", report.Episodes)
	}
}
