package worker

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const complainEvery = 10 * time.Second

// part is one half of the worker.
type part string

const (
	replication part = "replication"
	upkeep      part = "snapshot upkeep"
)

// status is what the worker tells the fleet. Every part writes to it.
type status struct {
	log     *slog.Logger
	changed wait.Bell

	mu         sync.Mutex
	current    wire.WorkerReport
	problems   map[part]cure.Fault
	complained time.Time
}

func newStatus(id string, log *slog.Logger) *status {
	return &status{log: log, changed: wait.NewBell(), current: wire.WorkerReport{ID: id, Instance: rand.Uint32()}, problems: map[part]cure.Fault{}}
}

func (s *status) report() wire.WorkerReport {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := s.current
	report.Problem, report.Rebuilds = cmp.Or(s.problems[replication], s.problems[upkeep]), slices.Clone(report.Rebuilds)
	if r := report.Rebuilding; r != nil {
		report.Rebuilding = new(*r)
		report.Rebuilding.ElapsedMS = time.Since(r.Started).Milliseconds()
	}
	return report
}

// update changes what the next report will say.
func (s *status) update(change func(*wire.WorkerReport)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.current)
}

// publish is update, for what the fleet should hear at once.
func (s *status) publish(change func(*wire.WorkerReport)) {
	s.update(change)
	s.changed.Ring()
}

func (s *status) problem(of part) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.problems[of].String()
}

// setProblem reports what holds a part up, and logs it if that is news.
func (s *status) setProblem(of part, err error) {
	err = cure.Or(primary.Explain(err), string(of)+" has stopped", "the worker tries again by itself; if this lasts, run `vacancy doctor`")
	problem := cure.FaultOf(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if problem == s.problems[of] {
		return
	}
	// The same outage reads differently at each try, if only in a port number.
	if err != nil && (s.problems[of].IsZero() || time.Since(s.complained) > complainEvery) {
		s.complained = time.Now()
		s.log.Warn(string(of)+" is held up", "cause", problem)
	}
	s.problems[of] = problem
	s.changed.Ring()
}
