package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
)

// Limits on a list of reserved names.
const (
	MaxReserved  = 1_000_000
	maxWildcards = 1000
)

// reservations match without regard to case, compatibility forms or invisible
// characters, whatever the table's own rule: reserving admin is meant to keep
// ADMIN out too.
type reservations struct {
	patterns
	lookalikes lookalikes
}

// patterns is a set of names, in which * and ? are wildcards.
type patterns struct {
	exact map[string]bool
	wild  *wildcards
}

func hasWildcard(name string) bool { return strings.ContainsAny(name, "*?") }

// newPatterns returns the set of each name's form.
func newPatterns(names []string, form func(string) string) patterns {
	p := patterns{exact: map[string]bool{}}
	var wild []string
	for _, name := range names {
		if formed := form(name); hasWildcard(appearance(name)) {
			wild = append(wild, formed)
		} else {
			p.exact[formed] = true
		}
	}
	if len(wild) > 0 {
		p.wild = newWildcards(wild)
	}
	return p
}

func (p patterns) match(name []byte) bool {
	return p.exact[string(name)] || p.wild != nil && p.wild.match(name)
}

func reserve(names []string, rules lookalike.Rules) (*reservations, error) {
	if len(names) == 0 {
		return nil, nil
	}
	if len(names) > MaxReserved {
		return nil, fmt.Errorf("%d reserved names are over the limit of %d", len(names), MaxReserved)
	}
	wild := len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !hasWildcard(appearance(name)) }))
	if wild > maxWildcards {
		return nil, fmt.Errorf("%d reserved names have wildcards, over the limit of %d", wild, maxWildcards)
	}
	return &reservations{newPatterns(names, appearance), newLookalikes(names, rules)}, nil
}

func (r *reservations) has(name string) bool {
	if r == nil {
		return false
	}
	// Plain ASCII needs only lower-casing, which fits on the stack.
	var room [MaxLength]byte
	seen := room[:0]
	if len(name) > len(room) || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		seen = append(seen, appearance(name)...)
	} else {
		for i := range len(name) {
			seen = append(seen, byte(unicode.ToLower(rune(name[i]))))
		}
	}
	return r.match(seen) || r.lookalikes.match(name)
}

// appearance returns the form in which names are compared with reserved ones.
func appearance(name string) string {
	return strings.TrimFunc(fold(strings.Map(lookalike.DropIgnorable, name)), lookalike.Blank)
}
