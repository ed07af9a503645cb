package lookalike

import (
	"strings"
	"sync/atomic"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// view is one way of seeing a name, a character at a time.
type view int

const (
	folded    view = iota // with no case
	drawn                 // as it is drawn
	shaped                // drawn, and then with no case
	unraised              // with no case, and then shaped
	inCapital             // as it is drawn in capitals
	views
)

// glyph is all that is worked out about one character, so that a name costs a look-up for each, however they expand.
type glyph struct {
	letter
	seen     [views]string
	outlines [outlineViews]run
}

func newGlyph(r rune) *glyph {
	text := string(r)
	capital := unicode.ToUpper(r)
	g := &glyph{seen: [views]string{fold(text), skeleton(text), shape(text), foldedShape(text), skeleton(string(capital))}}
	if filler(r) || unicode.IsSpace(r) {
		g.seen = [views]string{" ", " ", " ", " ", " "}
	}
	g.outlines = [outlineViews]run{outlineOf(g.seen[shaped]), outlineOf(g.seen[unraised]), outlineOf(skeleton(fold(g.seen[inCapital])))}
	g.letter = letter{r: r, text: text, skeleton: g.seen[drawn], shape: g.seen[shaped]}
	g.twin = unicode.IsUpper(r) && unicode.ToLower(r) != r && shape(string(unicode.ToLower(r))) == g.shape
	return g
}

// keptGlyphs bounds their memory. Characters that are so far apart share a place.
const keptGlyphs = 1 << 14

var glyphs [keptGlyphs]atomic.Pointer[glyph]

func glyphOf(r rune) *glyph {
	place := &glyphs[r%keptGlyphs]
	g := place.Load()
	if g == nil || g.r != r {
		g = newGlyph(r)
		place.Store(g)
	}
	return g
}

// see returns a name in one view. A run of blanks is one space, and those at either end are nothing.
func see(name string, v view) string {
	var seen strings.Builder
	for _, r := range name {
		seen.WriteString(glyphOf(r).seen[v])
	}
	return norm.NFD.String(strings.Join(strings.Fields(seen.String()), " "))
}
