package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

type serverInfo struct {
	Signup           bool            `json:"signup"`
	Scoped           bool            `json:"scoped"`          // whether the default namespace is scoped
	Scope            *scopeInfo      `json:"scope,omitempty"` // likewise
	Tokens           bool            `json:"tokens"`          // whether there is any that it accepts
	MaxStalenessMS   int64           `json:"max_staleness_ms"`
	DefaultNamespace string          `json:"default_namespace,omitempty"`
	Namespaces       []namespaceInfo `json:"namespaces,omitempty"`
}

type namespaceInfo struct {
	Name       string     `json:"name"`
	Kind       string     `json:"kind"`
	Scoped     bool       `json:"scoped"`
	Scope      *scopeInfo `json:"scope,omitempty"`
	Exclude    bool       `json:"exclude"`
	NeedsToken bool       `json:"needs_token"`
}

// scopeInfo says what a check's scope must be.
type scopeInfo struct {
	Column string         `json:"column"`
	Type   wire.ScopeType `json:"type"`
}

// scopeOf tells of a private namespace's columns only to a caller with a token.
func (s *Server) scopeOf(r *http.Request, private bool, tables *table.Namespace) *scopeInfo {
	at := slices.IndexFunc(tables.Tables, func(t table.Table) bool { return t.Scope != nil })
	if at < 0 || private && !s.showsToken(r) {
		return nil
	}
	return &scopeInfo{tables.Tables[at].Scope.Name, tables.Tables[at].ScopeType()}
}

func (s *Server) info(c echo.Context) error {
	info := serverInfo{Signup: s.Users != nil, Tokens: s.Tokens != nil || s.Trusted != nil, MaxStalenessMS: s.checker.Bound.Milliseconds()}
	set := s.checker.Namespaces
	for _, n := range set.All {
		tables := s.checker.Watch.Deployment().Namespace(n.Name)
		scope := s.scopeOf(c.Request(), n.Private(), tables)
		if n == set.Default {
			info.Scoped, info.Scope, info.DefaultNamespace = tables.Scoped(), scope, n.Name
		}
		if n.Name != "" {
			info.Namespaces = append(info.Namespaces, namespaceInfo{
				Name: n.Name, Kind: cmp.Or(n.Kind, "username"),
				Scoped: tables.Scoped(), Scope: scope, Exclude: tables.Excludes(), NeedsToken: n.Private(),
			})
		}
	}
	return c.JSON(http.StatusOK, info)
}
