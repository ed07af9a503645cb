// Package lookalike finds names that imitate one another. Rules.Alike and Near decide whether two do. Names that do share an Outline,
// by which they can be looked up. A Speller guesses, where there is nothing to look them up in. It has no I/O, clock or goroutines.
package lookalike

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// separators are the characters that Rules.Separators lets stand for each other, or for nothing.
const separators = "-_."

// Rules say what makes two names look alike. With neither Letters nor Separators, they find nothing.
type Rules struct {
	Letters, Separators bool
	// Uncased is set if the stored names have lost their case, so that any may be shown with a first capital.
	Uncased bool
}

// Named returns the rules that a setting lists.
func Named(names []string) Rules {
	return Rules{Letters: slices.Contains(names, "letters"), Separators: slices.Contains(names, "separators")}
}

// View is one way of seeing two names. They look alike if, so seen, they are the same.
type View struct{ Typed, Stored func(name string) string }

func seenAs(v view) func(string) string { return func(name string) string { return see(name, v) } }

var (
	foldedViews = []View{{seenAs(folded), seenAs(folded)}}
	letterViews = []View{
		{seenAs(shaped), seenAs(shaped)},
		{seenAs(unraised), seenAs(unraised)},
		// A name may be shown in capitals. Folding would lose that, since I is drawn as l.
		{seenAs(drawn), seenAs(inCapital)},
	}
	uncasedViews = append(slices.Clone(letterViews), View{seenAs(shaped), withFirstI})
)

// withFirstI shapes a name whose first i is shown as a capital, which is drawn as l.
func withFirstI(name string) string {
	if rest, found := strings.CutPrefix(name, "i"); found {
		name = "I" + rest
	}
	return see(name, shaped)
}

// Views returns every way in which r sees names, but for their separators.
func (r Rules) Views() []View {
	switch {
	case r.Letters && r.Uncased:
		return uncasedViews
	case r.Letters:
		return letterViews
	case r.Separators:
		return foldedViews
	}
	return nil
}

// Alike reports whether typed imitates stored. It is not transitive: AIi resembles ali, and AII resembles all,
// but all does not resemble ali.
func (r Rules) Alike(typed, stored string) bool {
	if outlinesOf(typed)[0] == nothing {
		return false
	}
	ignored := ""
	if r.Separators {
		ignored = separators
	}
	if strings.ContainsFunc(typed, filler) || strings.ContainsFunc(stored, filler) {
		ignored += " " // it may be drawn as a space, or as nothing
	}
	return slices.ContainsFunc(r.Views(), func(v View) bool {
		return replace(v.Typed(typed), ignored, -1) == replace(v.Stored(stored), ignored, -1)
	})
}

// Separate returns a name with each separator replaced by one character, or with -1, dropped.
func (r Rules) Separate(name string, by rune) string {
	if !r.Separators {
		return name
	}
	return replace(name, separators, by)
}

func replace(name, characters string, by rune) string {
	if !strings.ContainsAny(name, characters) {
		return name
	}
	return strings.Map(func(c rune) rune {
		if c < utf8.RuneSelf && strings.ContainsRune(characters, c) {
			return by
		}
		return c
	}, name)
}
