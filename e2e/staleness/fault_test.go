// Package staleness tries to break the promise. A fleet of real processes runs
// under traffic that judges every answer, while one fault follows another.
//
// VACANCY_TIER chooses faults by their tiers, and VACANCY_FAULT those whose names match a regular expression.
// VACANCY_SLOT=temporary runs them on a Postgres that limits no slot.
package staleness

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

var results report

func TestMain(m *testing.M) {
	code := rig.Main(m)
	results.print(os.Stdout)
	os.Exit(code)
}

// fault is one way for things to go wrong.
type fault struct {
	name    string
	tier    tier
	prepare func(*stage) // may be nil
	// inject causes the fault, and returns what ends it, if anything need.
	inject func(*stage) (heal func())
	costs  cost
	// permanent is set if the fault needs a slot that outlives its worker.
	permanent bool
}

func (f fault) impossible() bool { return f.permanent && allTemporary() }

// family holds faults of one kind, such as those of the slot. One of them is its sample.
type family = []fault

func fleetFamilies() []family {
	return []family{append(processFaults(), workerWakesLate()), linkFaults(), streamFaults(), storageFaults(), twinFaults()}
}

func postgresFamilies() []family {
	return []family{slotFaults(), serverFaults(), restoreFaults(), tableFaults(), transactionFaults(), settingFaults(), updateFaults(), {overload()}}
}

func clusterFamilies() []family {
	return []family{{leaderKilled()}, {namespaceAdded(), keysNotDescribed()}, cacheFaults(), columnFaults()}
}

// Groups of about equal length run side by side, each on a stage of its own.
func TestThePromiseHoldsUnderEveryFault(t *testing.T) {
	t.Parallel()
	for _, group := range []struct {
		name     string
		layout   layout
		families []family
	}{
		{name: "fleet", families: fleetFamilies()},
		{name: "postgres", families: postgresFamilies()},
		{name: "cluster", families: clusterFamilies(), layout: layout{clustered: true}},
		{name: "temporary", families: []family{handOverFaults()}, layout: layout{temporary: true}},
		{name: "resting", families: []family{{restartWhileResting()}}, layout: layout{rests: true}},
	} {
		faults := slices.DeleteFunc(slices.Concat(group.families...), func(f fault) bool { return f.impossible() || !chosen(t, f.name, f.tier) })
		if len(faults) == 0 {
			continue
		}
		t.Run(group.name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, group.layout)
			for _, f := range faults {
				s.suffer(f, 4*bound)
			}
		})
	}
}

// suffer puts the stage through a fault, and waits until every filter answers
// again with every name in it.
func (s *stage) suffer(f fault, hold time.Duration) {
	if f.prepare != nil {
		f.prepare(s)
	}
	costs := f.costs.on(s.db(), s.temporary)
	if costs == noScan || costs == nothing {
		s.readyToCarry()
	}
	before := s.effort()
	s.traffic.Take(s.t)
	s.slugs.Take(s.t)
	s.keys.Take(s.t)
	s.synced.Take(s.t)
	s.churn.take()
	s.t.Log(f.name)

	began := time.Now()
	heal := f.inject(s)
	// The fault must outlast the bound, or a missing name would be excused.
	time.Sleep(hold)
	healed := time.Now()
	if heal != nil {
		heal()
	}
	for _, node := range s.nodes {
		node.CatchUp()
	}
	recovered := time.Since(healed)
	if err := costs.check(before, s.effort()); err != nil {
		s.t.Errorf("%s: %v", f.name, err)
	}
	s.traffic.Sweep()
	s.slugs.Sweep()
	s.keys.Sweep()

	tally := s.traffic.Take(s.t)
	tally.Add(s.slugs.Take(s.t))
	tally.Add(s.keys.Take(s.t))
	tally.Add(s.synced.Take(s.t))
	if tally.Add(s.churn.take()); tally.ByFilter == 0 {
		s.t.Errorf("%s: the filter never answered", f.name)
	}
	results.add(f.name, tally, began, recovered)
}
