package admin

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/internal/health"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Status is the fleet as one process has heard it.
type Status struct {
	// State is healthy, falling_back, failing or harming. Healthy is true for the first.
	State   health.State `json:"state"`
	Healthy bool         `json:"healthy"`
	// Summary is one sentence on the fleet's state, its cause and its cure.
	Summary  string            `json:"summary"`
	Warnings []health.Warning  `json:"warnings"`
	Nodes    []wire.NodeReport `json:"nodes"`
	// Worker is the active worker or, if there is none, one that can say why.
	Worker   wire.WorkerReport   `json:"worker"`
	Standbys []wire.WorkerReport `json:"standbys"`
	Dev      *DevStatus          `json:"dev,omitempty"`
}

func (s *Server) serveStatus(c echo.Context) error {
	s.Roster.Settle(c.Request().Context())
	return c.JSON(http.StatusOK, s.status())
}

func (s *Server) status() Status {
	status := Status{Nodes: s.Roster.Nodes(), Standbys: s.Roster.Workers(), Dev: s.Dev.status()}
	worker, active := s.Roster.Active()
	if !active && len(status.Standbys) > 0 {
		worker = status.Standbys[max(0, slices.IndexFunc(status.Standbys, func(w wire.WorkerReport) bool { return w.Problem != "" }))]
	}
	status.Worker = worker
	// Another that claims to be active has died, and is not yet forgotten.
	status.Standbys = slices.DeleteFunc(status.Standbys, func(w wire.WorkerReport) bool {
		return w.ID == worker.ID && w.Instance == worker.Instance || w.Active
	})
	fleet := health.Fleet{Nodes: status.Nodes, Missed: s.Roster.Missed(), Worker: worker, Paused: status.Dev != nil && status.Dev.Paused}
	if err := s.Bus.Problem(); err != nil {
		fleet.NoNATS = hint.Line(err)
	}
	a := health.Assess(fleet)
	status.State, status.Healthy, status.Summary, status.Warnings = a.State, a.State == health.Healthy, a.Summary, a.Warnings
	return status
}

// HasFilter reports whether a node keeps or reads a filter.
func HasFilter(n wire.NodeReport) bool { return n.HasFilter() }
