package policy

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxSpellings is the most spellings that a name has.
const MaxSpellings = 5

// AppendSpellings appends the spellings under which a row may hold a name, given as
// it was typed and as Apply returned it. The first is always the one typed. Trimming
// and normalising add to it, and never replace it: the column holds whatever the
// application put there. An e-mail address also has its domain in Unicode and in ASCII.
// A key has only the spelling that Postgres prints.
func (p *Policy) AppendSpellings(spellings []string, typed, normalized string) []string {
	if p.keyKind != "" {
		return append(spellings, normalized)
	}
	from := len(spellings)
	spellings = append(spellings, typed)
	if typed == normalized && !p.email {
		return spellings
	}
	others := append(make([]string, 0, MaxSpellings), normalized, p.Trim(typed))
	if p.email {
		if address, ok := parseMailbox(normalized); ok {
			others = address.appendRespellings(others)
		}
	}
	for _, other := range others {
		if other != "" && !slices.Contains(spellings[from:], other) {
			spellings = append(spellings, other)
		}
	}
	return spellings
}

// Storable reports whether name may be sent to Postgres, whatever rules it breaks.
func Storable(name string) bool {
	return len(name) <= utf8.UTFMax*MaxLength && utf8.ValidString(name) && !strings.ContainsRune(name, 0)
}
