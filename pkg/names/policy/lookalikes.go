package policy

import "github.com/vacancy/vacancy/pkg/names/lookalike"

// lookalikes finds the names that imitate a reserved one, by the same views as for stored names.
type lookalikes []seenAs

// seenAs is the reserved names in one view.
type seenAs struct {
	typed    func(string) string
	reserved patterns
}

func newLookalikes(names []string) (all lookalikes) {
	for _, view := range (lookalike.Rules{Letters: true}).Views() {
		all = append(all, seenAs{view.Typed, newPatterns(names, func(name string) string { return view.Stored(appearance(name)) })})
	}
	return all
}

// match also tries name as it is compared with reserved ones, which are the same in any compatibility form.
func (l lookalikes) match(name string) bool {
	for _, view := range l {
		if view.reserved.match([]byte(view.typed(name))) {
			return true
		}
	}
	return len(l) > 0 && l[0].reserved.match([]byte(l[0].typed(appearance(name))))
}
