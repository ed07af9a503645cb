package lookalike

import (
	"cmp"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

// maxScripts is how many of a mixed name's scripts are tried.
const maxScripts = 3

// letter is one character, decomposed, and how it is drawn.
type letter struct {
	r                     rune
	text, skeleton, shape string
	// twin marks a capital that has the shape of its small letter, and so adds nothing where case is ignored.
	twin bool
}

func letterOf(r rune) *letter { return &glyphOf(r).letter }

// alphabet is the characters in which a stored name may be written: ASCII, or one script's.
type alphabet struct {
	script *unicode.RangeTable // nil for ASCII
	// byShape lists them by the first character of their shape, the plainest first.
	// It leaves out those that have no case and are their own shape, such as most of Han.
	byShape map[rune][]*letter
	// byASCIIShape is the part of that which most names need.
	byASCIIShape [utf8.RuneSelf][]*letter
}

func (a *alphabet) drawnAs(first rune) []*letter {
	if first < utf8.RuneSelf {
		return a.byASCIIShape[first]
	}
	return a.byShape[first]
}

var asciiAlphabet = sync.OnceValue(func() *alphabet { return newAlphabet(nil) })

// scriptAlphabets are each made when first needed.
var scriptAlphabets = func() map[*unicode.RangeTable]func() *alphabet {
	all := map[*unicode.RangeTable]func() *alphabet{}
	for _, script := range unicode.Scripts {
		all[script] = sync.OnceValue(func() *alphabet { return newAlphabet(script) })
	}
	return all
}()

func newAlphabet(script *unicode.RangeTable) *alphabet {
	a := &alphabet{script: script, byShape: map[rune][]*letter{}}
	add := func(r rune) {
		if _, listed := confusables()[r]; !listed && !cased(r) || !a.has(r) {
			return
		}
		if l := letterOf(r); l.shape != "" {
			first, _ := utf8.DecodeRuneInString(l.shape)
			a.byShape[first] = append(a.byShape[first], l)
		}
	}
	for r := ' '; r <= unicode.MaxASCII; r++ {
		add(r)
	}
	if script != nil {
		rangetable.Visit(script, func(r rune) {
			if r > unicode.MaxASCII {
				add(r)
			}
		})
	}
	for _, letters := range a.byShape {
		slices.SortStableFunc(letters, func(a, b *letter) int { return cmp.Compare(oddness(a.r), oddness(b.r)) })
	}
	for first := range a.byASCIIShape {
		a.byASCIIShape[first] = a.byShape[rune(first)]
	}
	return a
}

// has lets any script have characters with no case, such as digits, accents, and the kana among Han.
func (a *alphabet) has(r rune) bool {
	if a.script == nil {
		return r < utf8.RuneSelf
	}
	return (!cased(r) || unicode.Is(a.script, r)) && norm.NFKD.IsNormalString(string(r))
}

func cased(r rune) bool { return unicode.IsLower(r) || unicode.IsUpper(r) }

func oddness(r rune) int {
	switch {
	case unicode.IsLetter(r) && !unicode.IsUpper(r):
		return 0
	case unicode.IsDigit(r):
		return 1
	case unicode.IsUpper(r):
		return 2
	}
	return 3
}

// alphabetsFor returns those in which a name may have been imitated. An ASCII name is compared only with ASCII.
func alphabetsFor(name string, alphabets []*alphabet) []*alphabet {
	alphabets = append(alphabets, asciiAlphabet())
	if ascii(name) {
		return alphabets
	}
	for _, r := range name {
		has := func(a *alphabet) bool { return unicode.Is(a.script, r) }
		if len(alphabets) > maxScripts || slices.ContainsFunc(alphabets[1:], has) {
			continue
		}
		if a := scriptAlphabets[scriptOf(r)](); !slices.Contains(alphabets, a) {
			alphabets = append(alphabets, a)
		}
	}
	return alphabets
}

// scriptOf counts as Latin the characters that belong to no one script.
func scriptOf(r rune) *unicode.RangeTable {
	if !unicode.In(r, unicode.Latin, unicode.Common, unicode.Inherited) {
		for _, script := range unicode.Scripts {
			if unicode.Is(script, r) {
				return script
			}
		}
	}
	return unicode.Latin
}
