// Package lowercase has the ways in which applications lower-case a name. They
// disagree with each other, and with Postgres, outside ASCII.
package lowercase

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// Full is Unicode's full mapping, as in JavaScript, Python and Java: İ becomes
// two characters, and a final Σ becomes ς.
func Full(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(name)
	}
	return cases.Lower(language.Und).String(name)
}

// FullWithoutContext is Full for each character by itself, as in Ruby: Σ always
// becomes σ.
func FullWithoutContext(name string) string { return Full(strings.ReplaceAll(name, "Σ", "σ")) }

// Simple maps each character to one other, as in Go.
func Simple(name string) string { return strings.ToLower(name) }

// ASCII changes only A to Z, as PHP's strtolower does.
func ASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// Ways lists them all.
func Ways() []func(string) string {
	return []func(string) string{Full, FullWithoutContext, Simple, ASCII}
}
