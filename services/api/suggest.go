package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/httpserver"
	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const (
	maxSuggestions = 5
	// maxCandidates is what a request for suggestions costs its rate limit.
	maxCandidates = 8
)

func (s *Server) suggest(c echo.Context) error {
	name, q, err := s.beginOne(c)
	if err != nil {
		return err
	}
	if q.In.Kind == config.Key {
		return httpserver.Refuse(http.StatusBadRequest, "there are no suggestions for keys")
	}
	longest, err := strconv.Atoi(cmp.Or(c.QueryParam("max_length"), strconv.Itoa(policy.MaxLength)))
	if err != nil || longest < 0 {
		return httpserver.Refuse(http.StatusBadRequest, "max_length must be a number of characters")
	}
	candidates := q.Candidates(name, s.limiterFor(c.Request()).most(maxCandidates), longest)
	results := make([]verdict.Result, len(candidates))
	if err := s.answer(c, &q, candidates, results); err != nil {
		return err
	}
	suggestions := []string{}
	for _, r := range results {
		if r.Available && len(suggestions) < maxSuggestions {
			if s.checker.Watch.Deployment().Namespace(q.Namespace).UppersInput() {
				r.Normalized = r.Name // such an application keeps the name as typed too
			}
			suggestions = append(suggestions, r.Normalized)
		}
	}
	return c.JSON(http.StatusOK, struct {
		Suggestions []string `json:"suggestions"`
	}{suggestions})
}
