package lookalike

import (
	_ "embed"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

//go:embed confusables.txt
var confusablesText string

// confusables gives the characters as which each is drawn, by UTS 39 or else by its compatibility form.
var confusables = sync.OnceValue(func() map[rune]string {
	table := map[rune]string{}
	for line := range strings.Lines(confusablesText) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var runes []rune
		for hex := range strings.FieldsSeq(line) {
			r, _ := strconv.ParseInt(hex, 16, 32) // the file is generated
			runes = append(runes, rune(r))
		}
		table[runes[0]] = string(runes[1:])
	}
	return table
})

// skeleton returns how a text is drawn.
func skeleton(text string) string {
	var drawn strings.Builder
	for _, r := range norm.NFD.String(text) {
		if as, listed := confusables()[r]; listed {
			drawn.WriteString(as)
		} else if !Ignorable(r) {
			drawn.WriteRune(r)
		}
	}
	return drawn.String()
}

// shape folds case after the skeleton, so that 0, which is drawn as O, reads as o.
func shape(text string) string { return skeleton(fold(skeleton(text))) }

// foldedShape also folds case before it, so that I reads as i.
func foldedShape(text string) string { return shape(fold(text)) }

func fold(text string) string {
	if ascii(text) {
		return strings.ToLower(text)
	}
	return cases.Fold().String(text)
}

func ascii(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Ignorable reports whether r is one of Unicode's default-ignorable code points,
// which are drawn as nothing. This is the standard's own derivation.
func Ignorable(r rune) bool {
	switch {
	case r < utf8.RuneSelf, 0xfff9 <= r && r <= 0xfffb, 0x13430 <= r && r <= 0x13440:
		return false
	case unicode.Is(unicode.Prepended_Concatenation_Mark, r):
		return false
	}
	return unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Cf, unicode.Variation_Selector)
}

// DropIgnorable is for strings.Map.
func DropIgnorable(r rune) rune {
	if Ignorable(r) {
		return -1
	}
	return r
}

// filler reports whether r is no space, but is drawn as one by some fonts and as nothing by others: Hangul's fillers,
// the empty Braille pattern and the null notehead.
func filler(r rune) bool {
	return r == 0x115f || r == 0x1160 || r == 0x3164 || r == 0xffa0 || r == 0x2800 || r == 0x1d159
}

// Blank reports whether r leaves no mark.
func Blank(r rune) bool { return unicode.IsSpace(r) || filler(r) || Ignorable(r) }
