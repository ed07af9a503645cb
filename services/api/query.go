package api

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

type query struct {
	verdict.Options
	name  string
	names int
}

// parseQuery is strict where echo's is not: dropping a malformed max_staleness
// would loosen the bound that the caller asked for. It builds no map, which would
// cost more than the rest of a check.
func parseQuery(c echo.Context) (q query, err error) {
	for pair := range strings.SplitSeq(c.Request().URL.RawQuery, "&") {
		key, value, _ := strings.Cut(pair, "=")
		key, keyErr := url.QueryUnescape(key)
		value, valueErr := url.QueryUnescape(value)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return q, httpserver.Refuse(http.StatusBadRequest, "the query string is malformed: %v", err)
		}
		switch key {
		case "name":
			q.name, q.names = value, q.names+1
		case "scope":
			q.Scope = cmp.Or(q.Scope, value)
		case "namespace":
			q.Namespace = cmp.Or(q.Namespace, value)
		case "exclude":
			q.Exclude = cmp.Or(q.Exclude, verdict.Text(value))
		case "own":
			q.Own = cmp.Or(q.Own, value)
		case "stored":
			if q.Stored, err = strconv.ParseBool(value); err != nil {
				return q, httpserver.Refuse(http.StatusBadRequest, "stored must be true or false")
			}
		case "stale_if_error":
			q.StaleIfError = cmp.Or(q.StaleIfError, value)
		case "max_staleness":
			q.MaxStaleness = cmp.Or(q.MaxStaleness, value)
		}
	}
	return q, nil
}
