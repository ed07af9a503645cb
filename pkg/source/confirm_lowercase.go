package source

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// lowerFully is Unicode's full mapping, as in JavaScript, Python and Java: İ becomes
// two characters, and a final Σ becomes ς.
func lowerFully(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return cases.Lower(language.Und).String(name)
}

// lowerWithoutContext is lowerFully for each character by itself, as in Ruby: Σ always
// becomes σ.
func lowerWithoutContext(name string) string { return lowerFully(strings.ReplaceAll(name, "Σ", "σ")) }

// lowerASCII changes only A to Z, as PHP's strtolower does.
func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// lowercasings lists the ways in which applications lower-case a name. Outside ASCII they
// disagree with each other, and with Postgres. Go's maps each character to one other.
func lowercasings() []func(string) string {
	return []func(string) string{lowerFully, lowerWithoutContext, strings.ToLower, lowerASCII}
}

// Lowered returns name as an application that LowersInput most likely stores it.
func (s *Source) Lowered(name string) string { return lowerFully(name) }
