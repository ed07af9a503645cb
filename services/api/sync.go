package api

import (
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/httpserver"
)

func (s *Server) sync(c echo.Context) error {
	if !s.showsToken(c.Request()) {
		return unauthorized(c, "sync needs a token that the server accepts, from --api-token or --trusted-token-file")
	}
	// The bound may be longer than other requests are allowed. If the deadlines cannot be moved, they stand.
	deadline, connection := time.Now().Add(s.checker.Bound+s.checker.Bound/10+10*time.Second), http.NewResponseController(c.Response())
	_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline)
	if err := s.Sync(c.Request().Context()); err != nil {
		return httpserver.Unavailable(cure.Line(err), err)
	}
	return c.JSONBlob(http.StatusOK, []byte(`{"synced":true}`+"\n"))
}
