package columnkey

import (
	"slices"
	"strconv"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/namekey"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Keyer hashes the keys that a check must test. It keeps its buffers from one check to the next.
type Keyer struct {
	tagged     bool
	scopeKnown bool
	// Each prefix is a key without its name.
	prefixes [][]byte
	// anyName holds the keys of this scope's rows whose names the stream left out.
	anyName []bloom.Hash
}

// Reset readies k for checks in one scope.
func (k *Keyer) Reset(plan *Plan, scope string) {
	k.tagged, k.scopeKnown = plan.Coverage != nil, true
	k.prefixes, k.anyName = k.prefixes[:0], k.anyName[:0]
	for _, c := range plan.columns {
		if c.scopeType == "" {
			k.addPrefix(c.tag, Value{})
			continue
		}
		var room [namekey.MaxBytes]byte
		written, known := appendScope(room[:0], c.scopeType, scope)
		k.scopeKnown = k.scopeKnown && known
		prefix := k.addPrefix(c.tag, Value{Text: written})
		k.anyName = append(k.anyName, bloom.Sum(append(prefix, anyValue)))
		k.addPrefix(c.tag, Value{Any: true})
	}
}

// addPrefix returns the new prefix, which has room for any name after it.
func (k *Keyer) addPrefix(tag Tag, scope Value) []byte {
	k.prefixes = slices.Grow(k.prefixes, 1)[:len(k.prefixes)+1]
	last := &k.prefixes[len(k.prefixes)-1]
	*last = tag.AppendKey(slices.Grow((*last)[:0], MaxBytes), scope, Value{})
	return *last
}

// appendScope appends a check's scope in a form that has the same key as the stored value.
// known is false if there is none.
func appendScope(dst []byte, as wire.ScopeType, scope string) (_ []byte, known bool) {
	switch as {
	case wire.TextScope:
		return namekey.Append(dst, scope)
	case wire.IntegerScope:
		n, err := strconv.ParseInt(scope, 10, 64)
		return strconv.AppendInt(dst, n, 10), err == nil
	case wire.UUIDScope:
		return appendUUID(dst, scope)
	}
	return dst, false
}

// appendUUID puts the hyphens where Postgres prints them. Case does not matter to a key.
func appendUUID(dst []byte, text string) (_ []byte, known bool) {
	digits := 0
	for _, c := range []byte(text) {
		switch lower := c | 0x20; {
		case c == '-':
			continue
		case (c < '0' || c > '9') && (lower < 'a' || lower > 'f'):
			return dst, false
		case digits == 8 || digits == 12 || digits == 16 || digits == 20:
			dst = append(dst, '-')
		}
		dst = append(dst, c)
		digits++
	}
	return dst, digits == 32
}

// AppendHashes appends the hash of each distinct key under which a row may hold one name, given
// its spellings. If known is false, the filter's "absent" proves nothing about that name.
func (k *Keyer) AppendHashes(hashes []bloom.Hash, spellings []string) (_ []bloom.Hash, known bool) {
	from, known := len(hashes), k.scopeKnown
	add := func(h bloom.Hash) {
		if !slices.Contains(hashes[from:], h) {
			hashes = append(hashes, h)
		}
	}
	for _, spelling := range spellings {
		var room [namekey.MaxBytes]byte
		key, keyKnown := namekey.Append(room[:0], spelling)
		known = known && keyKnown
		if !k.tagged {
			add(bloom.Sum(key))
		}
		for _, prefix := range k.prefixes {
			add(bloom.Sum(append(prefix, key...)))
		}
	}
	return append(hashes, k.anyName...), known
}
