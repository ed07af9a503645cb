package admin

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	historySamples = 600
	// historyNodes bounds a sample, and so the history, in a large fleet.
	historyNodes = 64
)

// history is the fleet's last ten minutes, as this process heard them.
type history struct {
	mu      sync.Mutex
	samples []sample
	paces   map[string]nodePace
}

type sample struct {
	At               int64                 `json:"at"` // Unix milliseconds
	RetainedWALBytes int64                 `json:"retained_wal_bytes"`
	Nodes            map[string]nodeSample `json:"nodes"`
	// Answers and Unanswered are the whole fleet's names a second.
	Answers    map[string]uint64 `json:"answers"`
	Unanswered uint64            `json:"unanswered"`
}

type nodeSample struct {
	StalenessMS *int64 `json:"staleness_ms"`
	BoundMS     int64  `json:"bound_ms"`
	Fresh       bool   `json:"fresh"`
}

// Run records the fleet's history until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	for pace.Sleep(ctx, bus.ReportEvery) {
		s.history.record(time.Now(), s.status())
	}
	return nil
}

func (h *history) record(now time.Time, status Status) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := sample{
		At: now.UnixMilli(), RetainedWALBytes: status.Worker.RetainedWALBytes,
		Nodes: map[string]nodeSample{}, Answers: map[string]uint64{},
	}
	paces := map[string]nodePace{}
	for _, n := range status.Nodes {
		if len(next.Nodes) < historyNodes {
			next.Nodes[n.ID] = nodeSample{n.StalenessMS, n.BoundMS, n.Fresh}
		}
		p := h.paces[n.ID].next(n)
		paces[n.ID] = p
		for reason, rate := range p.answers {
			next.Answers[reason] += rate
		}
		next.Unanswered += p.unanswered
	}
	h.paces = paces
	h.samples = append(h.samples[max(0, len(h.samples)+1-historySamples):], next)
}

// nodePace is a node's names a second between two of its reports. Reports drift
// against samples, so a plain difference would show gaps and peaks.
type nodePace struct {
	last       wire.NodeReport
	answers    map[string]uint64
	unanswered uint64
}

func (p nodePace) next(n wire.NodeReport) nodePace {
	elapsed := n.UptimeMS - p.last.UptimeMS
	switch {
	case p.last.ID == "" || elapsed < 0: // new, or restarted
		return nodePace{last: n}
	case elapsed < bus.ReportEvery.Milliseconds()/2:
		return p
	}
	rate := func(before, now uint64) uint64 {
		return (1000*(now-min(before, now)) + uint64(elapsed)/2) / uint64(elapsed)
	}
	next := nodePace{last: n, answers: map[string]uint64{}, unanswered: rate(p.last.Checks.Unanswered, n.Checks.Unanswered)}
	for reason, count := range n.Checks.ByReason {
		next.answers[reason] = rate(p.last.Checks.ByReason[reason], count)
	}
	return next
}

func (h *history) serve(c echo.Context) error {
	var since int64
	if text := c.QueryParam("since"); text != "" {
		var err error
		if since, err = strconv.ParseInt(text, 10, 64); err != nil {
			return web.Refuse(http.StatusBadRequest, "since must be a time in Unix milliseconds")
		}
	}
	h.mu.Lock()
	samples := append([]sample{}, h.samples...)
	h.mu.Unlock()
	return c.JSON(http.StatusOK, struct {
		Samples []sample `json:"samples"`
	}{slices.DeleteFunc(samples, func(s sample) bool { return s.At <= since })})
}
