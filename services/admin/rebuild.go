package admin

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// rebuild passes a request to the active worker, and answers with its ticket.
func (s *Server) rebuild(c echo.Context) error {
	var body struct {
		Capacity *uint64 `json:"capacity"`
		Rate     float64 `json:"false_positive_rate"`
	}
	if err := httpserver.ReadJSON(c, &body); err != nil {
		return err
	}
	request := wire.RebuildRequest{Rate: body.Rate}
	if body.Capacity != nil {
		// To the worker, 0 keeps an earlier choice. The floor is the same as none.
		request.Capacity = max(*body.Capacity, publish.MinCapacity)
	}
	if _, err := bloom.Size(request.Capacity, cmp.Or(request.Rate, bloom.MaxRate)); err != nil {
		return httpserver.Refuse(http.StatusBadRequest, "%v", err)
	}
	ctx := c.Request().Context()
	// The caller will judge by the roster whether every node has swapped.
	s.Roster.Settle(ctx)
	ticket, err := s.Bus.Rebuilds().Call(ctx, request)
	if errors.Is(err, nats.ErrNoResponders) {
		err = errors.New("no worker is active: run `vacancy status` to see why")
	}
	if err != nil {
		return httpserver.Unavailable("the rebuild could not be requested: "+cure.Line(err), nil)
	}
	if ticket.Refused != "" {
		return httpserver.Refuse(http.StatusConflict, "the worker cannot rebuild: %s", ticket.Refused)
	}
	return c.JSON(http.StatusAccepted, ticket)
}
