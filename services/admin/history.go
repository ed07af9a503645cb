package admin

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// Run records the fleet's history until ctx ends.
func (s *Server) Run(ctx context.Context) error {
	s.Roster.OnNode(func(n wire.NodeReport) { s.history.Hear(time.Now().UnixMilli(), n) })
	// Often enough to see the cause of the shortest fallback.
	for wait.Sleep(ctx, bus.ReportEvery/4) {
		fleet := s.survey()
		s.history.Tick(time.Now().UnixMilli(), fleet.Worker, fleet.Assessment)
	}
	return nil
}

func (s *Server) serveHistory(c echo.Context) error {
	var since int64
	if text := c.QueryParam("since"); text != "" {
		var err error
		if since, err = strconv.ParseInt(text, 10, 64); err != nil {
			return httpserver.Refuse(http.StatusBadRequest, "since must be a time in Unix milliseconds")
		}
	}
	return c.JSON(http.StatusOK, s.history.Since(time.Now().UnixMilli(), since))
}
