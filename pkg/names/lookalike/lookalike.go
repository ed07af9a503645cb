// Package lookalike finds names that imitate one another. Rules.Alike decides whether two do, and a
// Speller lists the stored names that a typed one could be imitating. It has no I/O, clock or goroutines.
package lookalike

import (
	"slices"
	"strings"
)

// separators are the characters that Rules.Separators lets stand for each other, or for nothing.
const separators = "-_."

// Rules say what makes two names look alike. The zero Rules find nothing.
type Rules struct{ Letters, Separators bool }

// Named returns the rules that a setting lists.
func Named(names []string) Rules {
	return Rules{Letters: slices.Contains(names, "letters"), Separators: slices.Contains(names, "separators")}
}

// View is one way of seeing two names. They look alike if, so seen, they are the same.
type View struct{ Typed, Stored func(name string) string }

// Views returns every way in which r sees names.
func (r Rules) Views() []View {
	if !r.Letters {
		return []View{{fold, fold}}
	}
	return []View{
		{shape, shape},
		{foldedShape, foldedShape},
		// A name may be shown in capitals. Folding would lose that, since I is drawn as l.
		{skeleton, func(name string) string { return skeleton(strings.ToUpper(name)) }},
	}
}

// Alike reports whether typed imitates stored. It is not transitive: AIi resembles ali, and AII resembles all,
// but all does not resemble ali.
func (r Rules) Alike(typed, stored string) bool {
	return r != Rules{} && slices.ContainsFunc(r.Views(), func(v View) bool {
		return r.joined(v.Typed(typed)) == r.joined(v.Stored(stored))
	})
}

func (r Rules) joined(name string) string {
	return strings.Map(func(c rune) rune {
		if r.Separators && strings.ContainsRune(separators, c) {
			return -1
		}
		return c
	}, name)
}
