// Package namekey maps a name to its filter key. The key may merge names that
// Postgres tells apart, but never splits two that it calls equal under a
// deterministic collation, whether exactly or by lower, upper, casefold or
// citext.
//
// It does so by folding each rune and then keeping only those on which every
// locale agrees: printable ASCII, basic Greek and Cyrillic, digits, and letters
// that have no case.
package namekey

import (
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/vacancy/vacancy/pkg/bloom"
)

// Version changes whenever the key of any name may. Filters made under
// different versions do not mix.
const Version = "1/" + unicode.Version + "/" + norm.Version + "/" + cases.UnicodeVersion

// MaxBytes is the length at which keys are cut.
const MaxBytes = 256

// ownKey marks the bytes that stand for themselves in a key.
var ownKey = func() (own [256]bool) {
	for c := range rune(utf8.RuneSelf) {
		own[c] = kept(c)
	}
	return own
}()

// Append appends the key of name to dst. known is false if name holds a rune
// that Go's tables lack: Postgres may fold that rune in ways we cannot foresee,
// so a filter must not answer for the name.
func Append[T string | []byte](dst []byte, name T) (key []byte, known bool) {
	end := len(dst) + MaxBytes
	known = true
	// Most names are their own keys. Copying them whole halves the cost.
	i := 0
	for i < len(name) && ownKey[name[i]] {
		i++
	}
	dst = append(dst, name[:min(i, MaxBytes)]...)
	for i < len(name) && len(dst) < end {
		if c := name[i]; c < utf8.RuneSelf {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			if '!' <= c && c <= '~' {
				dst = append(dst, c)
			}
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(string(name[i:min(i+utf8.UTFMax, len(name))]))
		i += size
		p := partOf(r)
		dst, known = append(dst, p.key...), known && p.known
	}
	return dst[:min(len(dst), end)], known
}

// part is what one character adds to a key.
type part struct {
	r     rune
	key   []byte
	known bool
}

// recentParts spares a character its normalising, which costs a hundred times as much. Those that are so far apart share a place.
var recentParts [1 << 12]atomic.Pointer[part]

func partOf(r rune) *part {
	place := &recentParts[int(r)%len(recentParts)]
	if p := place.Load(); p != nil && p.r == r {
		return p
	}
	p := &part{r: r, known: assigned(r)}
	for _, folded := range fold(r) {
		if folded == 'ı' {
			folded = 'i' // Turkish lowers I to it
		}
		if p.known && kept(folded) {
			p.key = utf8.AppendRune(p.key, folded)
		}
	}
	place.Store(p)
	return p
}

// Hash returns the hash of name's key, and known as Append does.
func Hash[T string | []byte](name T) (h bloom.Hash, known bool) {
	var buf [MaxBytes]byte
	key, known := Append(buf[:0], name)
	return bloom.Sum(key), known
}

func assigned(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Z, unicode.Cc, unicode.Cf, unicode.Co)
}

func fold(r rune) string {
	decomposed := norm.NFKD.String(string(r))
	if decomposed == string(r) && (kept(r) || unicode.Is(unicode.Lo, r)) {
		return decomposed
	}
	return norm.NFKD.String(cases.Fold().String(decomposed))
}

// kept reports whether a folded rune belongs in a key. Other cased letters do
// not: Unicode keeps giving them new partners, which a newer Postgres knows and
// we may not.
func kept(r rune) bool {
	switch {
	case r < utf8.RuneSelf:
		return '!' <= r && r <= '~' && (r < 'A' || r > 'Z')
	case 'α' <= r && r <= 'ω':
		return r != 'ς'
	case 'а' <= r && r <= 'я':
		return true
	case unicode.Is(unicode.Latin, r):
		return false // uncased today, but such letters have gained a case before
	}
	return unicode.In(r, unicode.Lo, unicode.Nd)
}
