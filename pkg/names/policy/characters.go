package policy

import (
	"unicode"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
)

func visible(r rune) bool { return !lookalike.Blank(r) }

// control includes the characters that reorder the text around them, but not the
// joiners that Persian, Indic scripts and emoji need.
func control(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r)
}
