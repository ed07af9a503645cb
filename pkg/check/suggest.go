package check

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/vacancy/vacancy/pkg/config"
)

// Candidates returns up to n distinct names like name that pass the policy, of at most longest characters.
func (q *Inquiry) Candidates(name string, n, longest int) (found []string) {
	rules := &q.Policy
	name, _ = rules.Apply(name)
	stem := []rune(strings.Join(strings.FieldsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
	}), "_"))
	if len(stem) == 0 || q.In.Kind == config.Email {
		return nil
	}
	number := func(from, to int) string { return strconv.Itoa(from + rand.IntN(to-from)) }
	// Prefixes and suffixes, the plainest first. Some have only letters, to pass a strict pattern, which may be a form's own.
	for _, affix := range [][2]string{
		{"", ""}, {"", number(2, 10)}, {"the_", ""}, {"", number(10, 100)}, {"real", ""}, {"", "_hq"}, {"", "_" + number(100, 1000)}, {"hey", ""},
		{"", number(1000, 10_000)}, {"", number(10_000, 1_000_000)}, {"", "here"}, {"", "online"}, {"just", ""},
	} {
		room := max(0, min(longest, rules.Longest())-len(affix[0])-len(affix[1]))
		candidate, broken := rules.Apply(affix[0] + string(stem[:min(len(stem), room)]) + affix[1])
		if broken == "" && room > 0 && candidate != name && len(found) < n && !slices.Contains(found, candidate) {
			found = append(found, candidate)
		}
	}
	return found
}
