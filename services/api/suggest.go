package api

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/labstack/echo/v4"

	"github.com/vacancy/vacancy/pkg/policy"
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
	rules := s.Policy.Fit(s.Watch.Source().Width())
	results, err := s.answer(c, candidates(&rules, name, s.limiter.most(maxCandidates)), o)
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

// candidates returns up to n distinct names like name that pass the policy.
func candidates(rules *policy.Policy, name string, n int) (found []string) {
	name, _ = rules.Apply(name)
	stem := []rune(strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
	}), "_"))
	if len(stem) == 0 {
		return nil
	}
	number := func(from, to int) string { return strconv.Itoa(from + rand.IntN(to-from)) }
	// The plainest first. Those without digits or punctuation are for strict patterns.
	for _, affix := range [][2]string{
		{"", ""}, {"", number(2, 10)}, {"the_", ""}, {"", number(10, 100)}, {"", "_hq"}, {"", "_" + number(100, 1000)},
		{"", number(1000, 10_000)}, {"", number(10_000, 1_000_000)}, {"real", ""}, {"", "here"}, {"hey", ""}, {"", "online"}, {"just", ""},
	} {
		room := max(0, rules.Longest()-len(affix[0])-len(affix[1]))
		candidate, broken := rules.Apply(affix[0] + string(stem[:min(len(stem), room)]) + affix[1])
		if broken == "" && candidate != name && len(found) < n && !slices.Contains(found, candidate) {
			found = append(found, candidate)
		}
	}
	return found
}
