package policy

import (
	"slices"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
)

// lookalikes finds the names that imitate a reserved one, by the same views as for stored names.
type lookalikes struct {
	rules lookalike.Rules
	views []seenAs
}

// seenAs is the reserved names in one view.
type seenAs struct {
	typed    func(string) string
	reserved patterns
}

func newLookalikes(names []string, rules lookalike.Rules) lookalikes {
	l := lookalikes{rules: rules}
	for _, view := range rules.Views() {
		l.views = append(l.views, seenAs{view.Typed, newPatterns(names, func(name string) string {
			seen := view.Stored(appearance(name))
			if hasWildcard(seen) {
				return rules.Separate(seen, '-') // with no separator, x-* would reserve all that begins with x
			}
			return rules.Separate(seen, -1)
		})})
	}
	return l
}

// match also tries name as it is compared with reserved ones, which are the same in any compatibility form.
func (l lookalikes) match(name string) bool {
	matches := func(view seenAs, name string) bool {
		seen := view.typed(name)
		joined := l.rules.Separate(seen, -1)
		return view.reserved.match([]byte(joined)) || joined != seen && view.reserved.match([]byte(l.rules.Separate(seen, '-')))
	}
	return len(l.views) > 0 && (slices.ContainsFunc(l.views, func(v seenAs) bool { return matches(v, name) }) || matches(l.views[0], appearance(name)))
}
