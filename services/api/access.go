package api

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/web"
)

// allowOrigins lets pages on the listed origins read our answers. echo's own
// middleware would take an empty list to mean every origin.
func (s *Server) allowOrigins(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r, header := c.Request(), c.Response().Header()
		header.Add("Vary", "Origin")
		if !s.allows(r) {
			return next(c)
		}
		header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		header.Set("Access-Control-Expose-Headers", "Retry-After")
		if r.Method != http.MethodOptions {
			return next(c)
		}
		header.Set("Access-Control-Allow-Methods", "GET, POST")
		header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
		header.Set("Access-Control-Max-Age", "600")
		return c.NoContent(http.StatusNoContent)
	}
}

func (s *Server) allows(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin != "" && (slices.Contains(s.Origins, origin) || slices.Contains(s.Origins, "*"))
}

// refuseOtherOrigins keeps an unlisted page from acting through its visitors'
// browsers, which send a simple POST without asking first.
func (s *Server) refuseOtherOrigins(next echo.HandlerFunc) echo.HandlerFunc {
	origins := http.NewCrossOriginProtection()
	return func(c echo.Context) error {
		if !s.allows(c.Request()) && origins.Check(c.Request()) != nil {
			return web.Refuse(http.StatusForbidden, "this origin is not listed in --cors-origin")
		}
		return next(c)
	}
}

func (s *Server) demandToken(next echo.HandlerFunc) echo.HandlerFunc {
	if s.Tokens == nil {
		return next
	}
	return func(c echo.Context) error {
		if !s.showsToken(c.Request()) {
			return unauthorized(c, "the API token is missing or wrong")
		}
		return next(c)
	}
}

func (s *Server) showsToken(r *http.Request) bool {
	return s.Tokens.Accepts(web.Bearer(r)) || s.Trusted.Accepts(web.Bearer(r))
}

// limiterFor returns nil, which admits everything, for a trusted caller.
func (s *Server) limiterFor(r *http.Request) *limiter {
	if s.limiter == nil || s.Trusted.Accepts(web.Bearer(r)) {
		return nil
	}
	return s.limiter
}

func unauthorized(c echo.Context, detail string) error {
	c.Response().Header().Set("WWW-Authenticate", "Bearer")
	return web.Refuse(http.StatusUnauthorized, "%s", detail)
}
