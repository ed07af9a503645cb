// Package fleet gathers what one process has heard of all the others.
package fleet

import (
	"slices"

	"github.com/vacancy/vacancy/internal/health"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

// View is the fleet at one moment.
type View struct {
	health.Fleet
	health.Assessment
	Standbys []wire.WorkerReport
}

// Survey returns the fleet's reports and its health.
func Survey(b *bus.Bus, roster *bus.Roster, paused bool) View {
	workers := roster.Workers()
	worker, active := roster.Active()
	if !active && len(workers) > 0 {
		worker = workers[max(0, slices.IndexFunc(workers, func(w wire.WorkerReport) bool { return w.Problem != "" }))]
	}
	f := health.Fleet{Nodes: roster.Nodes(), Missed: roster.Missed(), Worker: worker, Paused: paused}
	if err := b.Problem(); err != nil {
		f.NoNATS = hint.Line(err)
	}
	// Another that claims to be active has died, and is not yet forgotten.
	return View{f, health.Assess(f), slices.DeleteFunc(workers, func(w wire.WorkerReport) bool {
		return w.ID == worker.ID && w.Instance == worker.Instance || w.Active
	})}
}
