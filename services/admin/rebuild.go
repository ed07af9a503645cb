package admin

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/web"
	"github.com/vacancy/vacancy/pkg/wire"
)

// rebuild passes a request to the active worker, and answers with its ticket.
func (s *Server) rebuild(c echo.Context) error {
	var request wire.RebuildRequest
	if err := web.ReadJSON(c, &request); err != nil {
		return err
	}
	if _, err := bloom.Size(request.Capacity, cmp.Or(request.Rate, bloom.MaxRate)); err != nil {
		return web.Refuse(http.StatusBadRequest, "%v", err)
	}
	ctx := c.Request().Context()
	// The caller will judge by the roster whether every node has swapped.
	s.Roster.Settle(ctx)
	ticket, err := s.Bus.RequestRebuild(ctx, request)
	if err != nil {
		return web.Unavailable("the rebuild could not be requested: "+hint.Line(err), nil)
	}
	if ticket.Refused != "" {
		return web.Refuse(http.StatusConflict, "the worker cannot rebuild: %s", ticket.Refused)
	}
	return c.JSON(http.StatusAccepted, ticket)
}
