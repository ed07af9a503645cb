package table

import (
	"fmt"
	"strings"
	"unicode"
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

// upperInvariantly is .NET's ToUpperInvariant, which maps each character to one other, but none into ASCII.
func upperInvariantly(name string) string {
	return strings.Map(func(r rune) rune {
		if upper := unicode.ToUpper(r); r < utf8.RuneSelf || upper >= utf8.RuneSelf {
			return upper
		}
		return r
	}, name)
}

// uppercasings is lowercasings, for capitals. In the full mapping, ß becomes SS.
func uppercasings() []func(string) string {
	fully := func(name string) string { return cases.Upper(language.Und).String(name) }
	return []func(string) string{upperInvariantly, strings.ToUpper, fully}
}

// casedColumns has one column for each way in which an application may have applied m.
func (m Match) casedColumns() (columns []derived) {
	prefix, casings := "vacancy_lowered_", lowercasings()
	if m == UpperInput {
		prefix, casings = "vacancy_raised_", uppercasings()
	}
	for i, casing := range casings {
		columns = append(columns, derived{fmt.Sprint(prefix, i+1), casing})
	}
	return columns
}

// InputCase returns how the application most likely changes a name's case before it stores it, or nil if it does not.
func (s *Description) InputCase() func(string) string {
	switch {
	case s.lowersInput():
		return lowerFully
	case s.matches(UpperInput):
		return upperInvariantly
	}
	return nil
}
