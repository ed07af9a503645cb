package api

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

const (
	maxSuggestions = 5
	// maxCandidates is what a request for suggestions costs its rate limit.
	maxCandidates = 8
)

func (s *Server) suggest(c echo.Context) error {
	name, o, err := parseName(c)
	if err != nil {
		return err
	}
	q, err := s.begin(c, o)
	if err != nil {
		return err
	}
	results, err := s.answer(c, &q, q.Candidates(name, s.limiter.most(maxCandidates)))
	if err != nil {
		return err
	}
	suggestions := []string{}
	for _, r := range results {
		if r.Available && len(suggestions) < maxSuggestions {
			suggestions = append(suggestions, r.Normalized)
		}
	}
	return c.JSON(http.StatusOK, struct {
		Suggestions []string `json:"suggestions"`
	}{suggestions})
}
