package api

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"
)

type serverInfo struct {
	Signup           bool            `json:"signup"`
	Scoped           bool            `json:"scoped"` // whether the default namespace is scoped
	MaxStalenessMS   int64           `json:"max_staleness_ms"`
	DefaultNamespace string          `json:"default_namespace,omitempty"`
	Namespaces       []namespaceInfo `json:"namespaces,omitempty"`
}

type namespaceInfo struct {
	Name       string `json:"name"`
	Kind       string `json:"kind"`
	Scoped     bool   `json:"scoped"`
	Exclude    bool   `json:"exclude"`
	NeedsToken bool   `json:"needs_token"`
}

func (s *Server) info(c echo.Context) error {
	info, set := serverInfo{Signup: s.Users != nil, MaxStalenessMS: s.checker.Bound.Milliseconds()}, s.checker.Namespaces
	for _, n := range set.All {
		tables := s.checker.Watch.Deployment().Namespace(n.Name)
		if n == set.Default {
			info.Scoped, info.DefaultNamespace = tables.Scoped(), n.Name
		}
		if n.Name != "" {
			info.Namespaces = append(info.Namespaces, namespaceInfo{
				Name: n.Name, Kind: cmp.Or(n.Kind, "username"),
				Scoped: tables.Scoped(), Exclude: tables.Excludes(), NeedsToken: n.Private(),
			})
		}
	}
	return c.JSON(http.StatusOK, info)
}
