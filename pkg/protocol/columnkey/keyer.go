package columnkey

import (
	"slices"
	"strconv"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Keyer hashes the keys that a check must test. It keeps its buffers from one check to the next.
type Keyer struct {
	scopeKnown bool
	kind       string // of the keys that the columns hold, or "" for names
	// Each prefix is a key without its name.
	prefixes [][]byte
	// anyName holds the keys of this scope's rows whose names the stream left out.
	anyName []bloom.Hash
}

// Reset readies k for checks in one scope.
func (k *Keyer) Reset(plan *Plan, scope string) {
	k.scopeKnown, k.kind = true, plan.kind
	k.prefixes, k.anyName = k.prefixes[:0], k.anyName[:0]
	for _, c := range plan.columns {
		if c.scopeType == "" {
			k.addPrefix(c.tag, nil)
			continue
		}
		var room [namekey.MaxBytes]byte
		key, known := AppendScope(room[:0], c.scopeType, scope)
		k.scopeKnown = k.scopeKnown && known
		prefix := k.addPrefix(c.tag, key)
		k.anyName = append(k.anyName, bloom.Sum(append(prefix, anyValue)))
		k.addPrefix(c.tag, []byte{anyValue})
	}
}

// AnyNames returns how many of the hashes of each name, at their end, stand for rows of its scope whose names are not known.
func (k *Keyer) AnyNames() int { return len(k.anyName) }

// addPrefix returns the new prefix, which has room for any name after it. It takes the scope's key as it
// is: one that was cut in the middle of a character would not survive being folded again.
func (k *Keyer) addPrefix(tag Tag, scopeKey []byte) []byte {
	k.prefixes = slices.Grow(k.prefixes, 1)[:len(k.prefixes)+1]
	last := &k.prefixes[len(k.prefixes)-1]
	*last = append(slices.Grow((*last)[:0], MaxBytes), tag[:]...)
	*last = append(append(*last, scopeKey...), separator)
	return *last
}

// AppendScope appends the key of the stored value that equals a check's scope.
// known is false if there is no telling.
func AppendScope(dst []byte, as wire.ScopeType, scope string) (_ []byte, known bool) {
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

// appendUUID writes a UUID as Postgres prints it.
func appendUUID(dst []byte, text string) (_ []byte, known bool) {
	digits := 0
	for _, c := range []byte(text) {
		lower := c | 0x20 // which leaves a digit as it is
		switch {
		case c == '-':
			continue
		case (c < '0' || c > '9') && (lower < 'a' || lower > 'f'):
			return dst, false
		case digits == 8 || digits == 12 || digits == 16 || digits == 20:
			dst = append(dst, '-')
		}
		dst = append(dst, lower)
		digits++
	}
	return dst, digits == 32
}

// AppendHashes appends the hash of each distinct key under which a row may hold one name, given
// its spellings. A key's only spelling is the one that Postgres prints. If known is false, the filter's "absent" proves nothing about that name.
func (k *Keyer) AppendHashes(hashes []bloom.Hash, spellings []string) (_ []bloom.Hash, known bool) {
	from, known := len(hashes), k.scopeKnown
	add := func(h bloom.Hash) {
		if !slices.Contains(hashes[from:], h) {
			hashes = append(hashes, h)
		}
	}
	for _, spelling := range spellings {
		var room [namekey.MaxBytes]byte
		key, keyKnown := appendValue(room[:0], k.kind, spelling)
		known = known && keyKnown
		for _, prefix := range k.prefixes {
			add(bloom.Sum(append(prefix, key...)))
		}
	}
	return append(hashes, k.anyName...), known
}
