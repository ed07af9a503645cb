// Package staleness tries to break the promise. A fleet of real processes runs
// under traffic that judges every answer, while one fault follows another.
//
// VACANCY_FAULT, a regular expression, chooses the faults to run.
package staleness

import (
	"cmp"
	"os"
	"regexp"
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
	prepare func(*stage) // may be nil
	// inject causes the fault, and returns what ends it, if anything need.
	inject func(*stage) (heal func())
}

// Groups of about equal length run side by side.
func fleetFaults() []fault {
	return slices.Concat(processFaults(), []fault{workerWakesLate()}, linkFaults(), streamFaults(), storageFaults(), twinFaults())
}

func postgresFaults() []fault {
	return slices.Concat(slotFaults(), serverFaults(), tableFaults(), transactionFaults(), settingFaults(), []fault{overload()})
}

func TestThePromiseHoldsUnderEveryFault(t *testing.T) {
	chosen, err := regexp.Compile(os.Getenv("VACANCY_FAULT"))
	rig.Must(t, err)
	skipped, err := regexp.Compile(cmp.Or(os.Getenv("VACANCY_SKIP_FAULT"), "^$"))
	rig.Must(t, err)
	for name, faults := range map[string][]fault{"fleet": fleetFaults(), "postgres": postgresFaults(), "cluster": append([]fault{leaderKilled(), namespaceAdded()}, cacheFaults()...)} {
		faults = slices.DeleteFunc(faults, func(f fault) bool { return !chosen.MatchString(f.name) || skipped.MatchString(f.name) })
		if len(faults) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, name == "cluster")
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
	s.settle()
	s.traffic.Take(s.t)
	s.slugs.Take(s.t)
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
	s.settle()
	s.traffic.Sweep()
	s.slugs.Sweep()

	tally := s.traffic.Take(s.t)
	tally.Add(s.slugs.Take(s.t))
	if tally.Add(s.churn.take()); tally.ByFilter == 0 {
		s.t.Errorf("%s: the filter never answered", f.name)
	}
	results.add(f.name, tally, began, recovered)
}
