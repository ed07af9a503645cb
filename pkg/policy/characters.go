package policy

import (
	"unicode"
	"unicode/utf8"
)

// ignorable reports whether r is one of Unicode's default-ignorable code points,
// which are drawn as nothing. This is the standard's own derivation.
func ignorable(r rune) bool {
	switch {
	case r < utf8.RuneSelf, 0xfff9 <= r && r <= 0xfffb, 0x13430 <= r && r <= 0x13440:
		return false
	case unicode.Is(unicode.Prepended_Concatenation_Mark, r):
		return false
	}
	return unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Cf, unicode.Variation_Selector)
}

func visible(r rune) bool { return !unicode.IsSpace(r) && !ignorable(r) }

// control includes the characters that reorder the text around them, but not the
// joiners that Persian, Indic scripts and emoji need.
func control(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r)
}

// dropIgnorable is for strings.Map.
func dropIgnorable(r rune) rune {
	if ignorable(r) {
		return -1
	}
	return r
}
