package admin

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Status is the fleet as one process has heard it.
type Status struct {
	// State is healthy, falling_back, failing or harming. Healthy is true for the first.
	State   health.State `json:"state"`
	Healthy bool         `json:"healthy"`
	// Summary is one sentence on the fleet's state, its cause and its cure.
	Summary string `json:"summary"`
	// Explanation is the same, in parts.
	Explanation health.Explanation `json:"explanation"`
	Warnings    []health.Warning   `json:"warnings"`
	Nodes       []wire.NodeReport  `json:"nodes"`
	// Namespaces has the state of each that a live node has. A deployment that names none has one, with an empty name.
	Namespaces []health.Namespace `json:"namespaces"`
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
	f := s.survey()
	return Status{
		State: f.State, Healthy: f.State == health.Healthy, Summary: f.Summary(), Explanation: f.Explanation(),
		Warnings: f.Warnings, Nodes: f.Nodes, Namespaces: f.Namespaces, Worker: f.Worker, Standbys: f.Standbys, Dev: s.Dev.status(),
	}
}

func (s *Server) survey() bus.FleetView { return s.Roster.Survey(s.Dev != nil && s.Dev.Paused.Load()) }
