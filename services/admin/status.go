package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Status is the fleet as one process has heard it.
type Status struct {
	// Healthy is true if there is a node, and every node is fresh.
	Healthy bool `json:"healthy"`
	// Summary is one sentence on the fleet's state and its cause.
	Summary string            `json:"summary"`
	Nodes   []wire.NodeReport `json:"nodes"`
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
	status.Standbys = slices.DeleteFunc(status.Standbys, func(w wire.WorkerReport) bool { return w.ID == worker.ID || w.Active })
	status.Healthy, status.Summary = summarize(status, s.Bus.Err())
	return status
}

func summarize(status Status, busErr error) (healthy bool, summary string) {
	stale := slices.DeleteFunc(slices.Clone(status.Nodes), func(n wire.NodeReport) bool { return n.Fresh })
	total := len(status.Nodes)
	switch {
	case total == 0 && busErr != nil:
		return false, sentence("no node can be heard: " + hint.Line(busErr))
	case total == 0:
		return false, "No node has reported in the last 5 seconds."
	case len(stale) == 0 && !slices.ContainsFunc(status.Nodes, HasFilter):
		return true, "No filter is in use, so every check goes to Postgres."
	case len(stale) == 0 && total == 1:
		return true, "The node is fresh, so its filter answers for free names."
	case len(stale) == 0:
		return true, fmt.Sprintf("All %d nodes are fresh, so their filters answer for free names.", total)
	}
	// The writer knows best what is wrong with a shared filter.
	witness := stale[max(0, slices.IndexFunc(stale, func(n wire.NodeReport) bool { return n.Writer }))]
	who := fmt.Sprintf("%d of %d nodes are stale, so their", len(stale), total)
	if len(stale) == 1 {
		who = fmt.Sprintf("node %s is stale, so its", stale[0].ID)
	}
	return false, sentence(who + " checks go to Postgres: " + cause(status, witness, busErr) + heldBack(status.Worker))
}

// heldBack tells of a backoff that is long enough to be worth skipping.
func heldBack(worker wire.WorkerReport) string {
	if worker.BackoffMS <= 1000 {
		return ""
	}
	return fmt.Sprintf("; the next rebuild is held back for %d s, unless you run `vacancy rebuild`", (worker.BackoffMS+999)/1000)
}

// HasFilter reports whether a node keeps or reads a filter.
func HasFilter(n wire.NodeReport) bool { return n.Checker != "postgres" }

// cause names what is furthest upstream of all that is wrong.
func cause(status Status, node wire.NodeReport, busErr error) string {
	worker := status.Worker
	switch {
	case status.Dev != nil && status.Dev.Paused:
		return "replication is paused"
	case busErr != nil:
		return hint.Line(busErr)
	case worker.Problem != "":
		return worker.Problem
	case worker.ID == "":
		return "no worker is running"
	case !worker.Active:
		return "no worker holds the slot yet"
	case node.Reason == wire.WrongSubject || node.Reason == wire.Unavailable || node.Reason == wire.WrongSource && worker.Rebuilding == nil:
		return node.Detail
	case worker.Rebuilding != nil && worker.Rebuilding.Blocker != "":
		return "a rebuild is waiting for " + worker.Rebuilding.Blocker
	case worker.Rebuilding != nil && node.Reason != wire.Lagging:
		return "a rebuild is under way (" + worker.Rebuilding.Cause + ")"
	}
	if n := len(worker.Rebuilds); n > 0 && worker.Rebuilds[n-1].Error != "" && node.Reason != wire.Lagging {
		return "the last rebuild failed: " + worker.Rebuilds[n-1].Error
	}
	if node.Reason == wire.Loading {
		return cmp.Or(node.Detail, "the filter is loading")
	}
	return cmp.Or(node.Detail, "replication is further behind than the bound")
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
