package admin

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/scan"
)

const sampleNames = 100_000

// sample gives `vacancy bench` real names to ask about.
func (s *Server) sample(c echo.Context) error {
	name, scope := cmp.Or(c.QueryParam("namespace"), s.DefaultNamespace), c.QueryParam("scope")
	described := s.Watch.Deployment().Namespace(name)
	if described == nil {
		return httpserver.Refuse(http.StatusBadRequest, "there is no namespace %.50q", name)
	}
	if !s.mayRead(c.Request(), name) {
		c.Response().Header().Set("WWW-Authenticate", "Bearer")
		return httpserver.Refuse(http.StatusUnauthorized,
			"these names need a token: give one that this process's API accepts, or start it with --admin-token and give that")
	}
	if err := described.Unusable(); err != nil {
		return httpserver.Unavailable(cure.Line(err), nil)
	}
	if err := described.CheckScope(scope); err != nil {
		return httpserver.Refuse(http.StatusBadRequest, "%v", err)
	}
	names, err := scan.Sample(c.Request().Context(), s.DB, described, scope, sampleNames)
	if err != nil {
		return httpserver.Unavailable(cure.Line(cmp.Or(described.Problem, err)), nil)
	}
	return c.JSON(http.StatusOK, verdict.Batch{Names: append([]string{}, names...)})
}
