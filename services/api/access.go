package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/vacancy/vacancy/pkg/httpserver"
)

const maxLoggedOrigin = 200

// allowOrigins lets pages on the listed origins read our answers. It gives echo a function and
// not the list, in which echo would read patterns, and take an empty one to mean every origin.
func (s *Server) allowOrigins() echo.MiddlewareFunc {
	return middleware.CORSWithConfig(middleware.CORSConfig{
		AllowOriginFunc: func(origin string) (bool, error) { return s.allows(origin), nil },
		AllowMethods:    []string{http.MethodGet, http.MethodPost},
		AllowHeaders:    []string{"Authorization", "Content-Type"},
		ExposeHeaders:   []string{"Retry-After"},
		MaxAge:          600,
	})
}

// logRefusedOrigins tells the operator what a browser hides from the page: why its checks fail.
func (s *Server) logRefusedOrigins(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if origin := r.Header.Get("Origin"); origin != "" && !s.allows(origin) && strings.HasPrefix(r.URL.Path, "/v1/") &&
			r.Header.Get("Sec-Fetch-Site") != "same-origin" && !strings.HasSuffix(origin, "://"+r.Host) {
			s.refusedOrigins.Do(func() {
				s.Log.Warn("a page's origin is not listed in --cors-origin", "origin", origin[:min(len(origin), maxLoggedOrigin)])
			})
		}
		return next(c)
	}
}

func (s *Server) allows(origin string) bool {
	return origin != "" && (slices.Contains(s.Origins, origin) || slices.Contains(s.Origins, "*"))
}

// refuseOtherOrigins keeps an unlisted page from acting through its visitors'
// browsers, which send a simple POST without asking first.
func (s *Server) refuseOtherOrigins(next echo.HandlerFunc) echo.HandlerFunc {
	origins := http.NewCrossOriginProtection()
	return func(c echo.Context) error {
		if !s.allows(c.Request().Header.Get("Origin")) && origins.Check(c.Request()) != nil {
			return httpserver.Refuse(http.StatusForbidden, "this origin is not listed in --cors-origin")
		}
		return next(c)
	}
}

func (s *Server) demandToken(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if s.Tokens != nil && !s.showsToken(c.Request()) {
			return unauthorized(c, "the API token is missing or wrong")
		}
		return next(c)
	}
}

func (s *Server) showsToken(r *http.Request) bool {
	token := httpserver.Bearer(r)
	return s.Tokens.Accepts(token) || s.Trusted.Accepts(token)
}

// limiterFor returns nil, which admits everything, for a caller that is not limited.
func (s *Server) limiterFor(r *http.Request) *limiter {
	if s.limiter == nil || s.Trusted.Accepts(httpserver.Bearer(r)) || s.SpareDirect && !httpserver.Proxied(r) {
		return nil
	}
	return s.limiter
}

func unauthorized(c echo.Context, detail string) error {
	c.Response().Header().Set("WWW-Authenticate", "Bearer")
	return httpserver.Refuse(http.StatusUnauthorized, "%s", detail)
}
