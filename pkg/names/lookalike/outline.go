package lookalike

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Outline is the hash of a form so coarse that two names which look alike, under any rule, share one. It leaves out accents,
// punctuation and blanks. Each view has its own, since one for all would merge v, n and h by way of Greek. An empty form has none.
type Outline uint64

// outlineViews are a character's shape, its shape with no case, and its shape as a capital.
const outlineViews = 3

// Form names the way in which outlines are made. Raise its number with any change to that.
var Form = sync.OnceValue(func() string {
	return fmt.Sprintf("1/%s/%s/%08x", unicode.Version, norm.Version, crc32.ChecksumIEEE([]byte(confusablesText)))
})

// run is a polynomial hash, so that two join in constant time. shift is the base to the power of its length.
type run struct{ hash, shift uint64 }

const base = 0x9e3779b97f4a7c15

var nothing = run{0, 1}

func (a run) then(b run) run { return run{a.hash*b.shift + b.hash, a.shift * b.shift} }

// coarser only expands, so that it can be applied a character at a time. A shape already has rn for m, l for 1 and o for 0.
var coarser = map[rune]string{'i': "l", 'd': "cl", 'w': "vv", '2': "z", '3': "e", '4': "a", '5': "s", '7': "t", '8': "b", '9': "g"}

func outlineOf(shape string) run {
	whole := nothing
	for _, r := range shape {
		accent := norm.NFD.PropertiesString(string(r)).CCC() != 0
		if accent || Blank(r) || unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) {
			continue
		}
		for _, part := range cmp.Or(coarser[r], string(r)) {
			whole = whole.then(run{uint64(part), base})
		}
	}
	return whole
}

// asciiOutlines spare most names two views, since those of ASCII are all the same.
var asciiOutlines = sync.OnceValue(func() *[utf8.RuneSelf]run {
	var all [utf8.RuneSelf]run
	for c := range all {
		all[c] = glyphOf(rune(c)).outlines[0]
	}
	return &all
})

func outlinesOf[Text string | []byte](name Text) [outlineViews]run {
	plain, table, at := nothing, asciiOutlines(), 0
	for ; at < len(name) && name[at] < utf8.RuneSelf; at++ {
		plain = plain.then(table[name[at]])
	}
	all := [outlineViews]run{plain, plain, plain}
	for _, r := range string(name[at:]) {
		g := glyphOf(r)
		all = [outlineViews]run{all[0].then(g.outlines[0]), all[1].then(g.outlines[1]), all[2].then(g.outlines[2])}
	}
	return all
}

func appendNew(dst []Outline, from int, runs ...run) []Outline {
	for _, r := range runs {
		if r != nothing && !slices.Contains(dst[from:], Outline(r.hash)) {
			dst = append(dst, Outline(r.hash))
		}
	}
	return dst
}

// AppendStored appends the outlines under which a stored name must be found.
func AppendStored[Text string | []byte](dst []Outline, name Text) []Outline {
	all := outlinesOf(name)
	return appendNew(dst, len(dst), all[:]...)
}

// AppendTyped appends the outlines of which any name that a typed one imitates has at least one.
func AppendTyped(dst []Outline, name string) []Outline {
	all := outlinesOf(name)
	return appendNew(dst, len(dst), all[0], all[1])
}
