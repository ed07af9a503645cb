package publish

import (
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestScansThatSettleNothingBackOffAndARequestDoesNot(t *testing.T) {
	var p Planner
	broken, now := healthy(), time.Minute
	broken.Joins = false
	var rests []time.Duration
	for range 5 {
		step := p.Next(broken, now)
		if step.Action != StartScan {
			t.Fatalf("got %+v", step)
		}
		p.Ended(step.Order, true, now)
		rest := p.Next(broken, now).Backoff
		rests, now = append(rests, rest), now+rest
	}
	if want := []time.Duration{time.Second, time.Second, time.Second, 2 * time.Second, 4 * time.Second}; !slices.Equal(rests, want) {
		t.Errorf("it rested for %v", rests)
	}
	promised := p.Ask(wire.RebuildRequest{Capacity: 500}, broken)
	want := Order{promised, "requested", wire.RebuildRequest{Capacity: 500}}
	if step := p.Next(broken, now-4*time.Second); step.Order != want {
		t.Errorf("a request got %+v", step)
	}
}

func TestARestartWaitsForAWitnessAndThenCarriesOrScans(t *testing.T) {
	witness := []wire.ID{{8}}
	for story, c := range map[string]struct {
		change func(*Planner, *Facts)
		at     time.Duration
		want   Action
	}{
		"there is a witness":        {func(*Planner, *Facts) {}, 0, CarryOver},
		"its own node is behind":    {func(_ *Planner, f *Facts) { f.Stranded = nil }, 0, AwaitWitness},
		"it stays behind":           {func(_ *Planner, f *Facts) { f.Stranded = nil }, witnessPatience, StartScan},
		"one may yet come":          {func(_ *Planner, f *Facts) { f.Opening = Opening{} }, 0, AwaitWitness},
		"none came":                 {func(_ *Planner, f *Facts) { f.Opening = Opening{Complete: true} }, 0, StartScan},
		"a scan has been promised":  {func(p *Planner, f *Facts) { p.Ask(wire.RebuildRequest{}, *f) }, 0, StartScan},
		"the filter is an old scan": {func(_ *Planner, f *Facts) { f.Stranded.Header.Scan[0]++ }, 0, StartScan},
	} {
		var p Planner
		p.NewChain(0)
		f := Facts{
			Wanted: secondRun(), Announced: &wire.Announcement{Header: firstScan()}, Opening: Opening{Resent: witness, Complete: true},
			Stranded: &follow.Stranded{Header: firstScan(), Witnesses: witness},
		}
		c.change(&p, &f)
		if step := p.Next(f, c.at); step.Action != c.want || step.Action == CarryOver && step.Carried.Generation != 4 {
			t.Errorf("%s: got %+v", story, step)
		}
	}
}
