package lookalike

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mtibben/confusables"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// asciiSkeletons spare most names the cost of normalising.
var asciiSkeletons = func() (all [utf8.RuneSelf]string) {
	for c := range all {
		all[c] = anySkeleton(string(rune(c)))
	}
	return all
}()

// anySkeleton is that of UTS 39, by the confusables table of Unicode 13. Characters that the table leaves alone, such
// as those added since, are then replaced by their compatibility forms, as of Unicode 17.
func anySkeleton(name string) string {
	drawn := confusables.Skeleton(strings.Map(DropIgnorable, name))
	return confusables.Skeleton(norm.NFKD.String(strings.Map(newerCompatibilityForm, drawn)))
}

func skeleton(name string) string {
	if !ascii(name) {
		return anySkeleton(name)
	}
	drawn := make([]byte, 0, 2*len(name))
	for _, c := range []byte(name) {
		drawn = append(drawn, asciiSkeletons[c]...)
	}
	return string(drawn)
}

// newerCompatibilityForm has the forms that Unicode 16 and 17 added, which Go's tables lack before Go 1.27.
func newerCompatibilityForm(r rune) rune {
	const outlinedA, outlinedZero, raisedS = 0x1ccd6, 0x1ccf0, 0xa7f1
	switch {
	case outlinedA <= r && r < outlinedA+26:
		return 'A' + r - outlinedA
	case outlinedZero <= r && r < outlinedZero+10:
		return '0' + r - outlinedZero
	case r == raisedS:
		return 'S'
	}
	return r
}

// shape folds case after the skeleton, so that 0, which is drawn as O, reads as o.
func shape(name string) string { return skeleton(fold(skeleton(name))) }

// foldedShape also folds case before it, so that I reads as i.
func foldedShape(name string) string { return shape(fold(name)) }

func fold(name string) string {
	if ascii(name) {
		return strings.ToLower(name)
	}
	return cases.Fold().String(name)
}

func ascii(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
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
