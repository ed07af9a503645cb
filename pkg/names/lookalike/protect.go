package lookalike

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// TooShortToEdit reports whether a protected name has so many honest neighbours that its edits are allowed.
func TooShortToEdit(name string) bool { return utf8.RuneCountInString(name) < 5 }

// affixes are words that an impersonator puts at either end of a name.
var affixes = sync.OnceValue(func() (all []run) {
	for word := range strings.FieldsSeq("real the thereal official verified iam its team staff support hq") {
		all = append(all, outlinesOf(word)[0])
	}
	return all
})

// longestAffix is the most characters in which one can be typed.
const longestAffix = 12

// symbolsAsLetters reads the punctuation that stands for a letter, which an outline would leave out.
var symbolsAsLetters = strings.NewReplacer("@", "a", "$", "s", "!", "i")

// Editor undoes the small edits with which a protected name is imitated. It keeps its buffers from one name to the next.
type Editor struct{ parts, before, after []run }

// AppendUndone appends the outlines of what a typed name may have been made from: by one character more, one of a doubled pair
// less, two neighbours swapped, or a word at either end. Its work is linear in the name's length.
func (e *Editor) AppendUndone(dst []Outline, typed string) []Outline {
	if strings.ContainsAny(typed, "@$!") {
		dst = AppendTyped(dst, symbolsAsLetters.Replace(typed))
	}
	whole := outlinesOf(typed)
	dst = e.undo(dst, typed, 0)
	if whole[1] != whole[0] {
		dst = e.undo(dst, typed, 1)
	}
	return dst
}

func (e *Editor) undo(dst []Outline, typed string, view int) []Outline {
	e.parts, e.before = e.parts[:0], append(e.before[:0], nothing)
	for _, r := range typed {
		if part := glyphOf(r).outlines[view]; part != nothing {
			e.parts, e.before = append(e.parts, part), append(e.before, e.before[len(e.parts)].then(part))
		}
	}
	n := len(e.parts)
	e.after = slices.Grow(e.after[:0], n+1)[:n+1]
	e.after[n] = nothing
	for i := n - 1; i >= 0; i-- {
		e.after[i] = e.parts[i].then(e.after[i+1])
	}
	words := affixes()
	add := func(r run) { dst = append(dst, Outline(r.hash)) }
	for i, part := range e.parts {
		// Within a run of one character, each edit gives the same name.
		if i == 0 || part != e.parts[i-1] {
			add(e.before[i].then(e.after[i+1]))
			add(e.before[i+1].then(e.after[i]))
		}
		if i+1 < n && part != e.parts[i+1] {
			add(e.before[i].then(e.parts[i+1]).then(part).then(e.after[i+2]))
		}
		if i <= longestAffix && slices.Contains(words, e.before[i]) {
			add(e.after[i])
		}
		if n-i <= longestAffix && slices.Contains(words, e.after[i]) {
			add(e.before[i])
		}
	}
	return dst
}

// Near reports whether typed imitates a protected name. That takes less than Rules.Alike does: the same outline is enough.
func Near(typed, protected string) bool {
	outlines := AppendTyped(nil, typed)
	if !TooShortToEdit(protected) {
		outlines = new(Editor).AppendUndone(outlines, typed)
	}
	return slices.ContainsFunc(AppendStored(nil, protected), func(o Outline) bool { return slices.Contains(outlines, o) })
}
