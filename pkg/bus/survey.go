package bus

import (
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// FleetView is the fleet at one moment.
type FleetView struct {
	health.Fleet
	health.Assessment
	Standbys []wire.WorkerReport
}

// Survey returns the fleet's reports and its health.
func (r *Roster) Survey(paused bool) FleetView {
	workers := r.Workers()
	worker, active := r.Active()
	if !active && len(workers) > 0 {
		worker = workers[max(0, slices.IndexFunc(workers, func(w wire.WorkerReport) bool { return !w.Problem.IsZero() }))]
	}
	f := health.Fleet{Nodes: r.Nodes(), Missed: r.Missed(), Worker: worker, NoNATS: cure.FaultOf(r.bus.Problem()), Paused: paused}
	// Another that claims to be active has died, and is not yet forgotten.
	return FleetView{f, health.Assess(f), slices.DeleteFunc(workers, func(w wire.WorkerReport) bool {
		return w.ID == worker.ID && w.Instance == worker.Instance || w.Active
	})}
}
