package policy

import (
	"fmt"
	"strings"
	"unicode"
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
	exact map[string]bool
	wild  *wildcards
}

func reserve(names []string) (*reservations, error) {
	if len(names) == 0 {
		return nil, nil
	}
	if len(names) > MaxReserved {
		return nil, fmt.Errorf("%d reserved names are over the limit of %d", len(names), MaxReserved)
	}
	r := &reservations{exact: map[string]bool{}}
	var wild []string
	for _, name := range names {
		if name = appearance(name); strings.ContainsAny(name, "*?") {
			wild = append(wild, name)
		} else {
			r.exact[name] = true
		}
	}
	if len(wild) > maxWildcards {
		return nil, fmt.Errorf("%d reserved names have wildcards, over the limit of %d", len(wild), maxWildcards)
	}
	if len(wild) > 0 {
		r.wild = newWildcards(wild)
	}
	return r, nil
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
	return r.exact[string(seen)] || r.wild != nil && r.wild.match(seen)
}

// appearance returns the form in which names are compared with reserved ones.
func appearance(name string) string { return strings.TrimSpace(fold(strings.Map(dropIgnorable, name))) }
