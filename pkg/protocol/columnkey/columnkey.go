// Package columnkey gives each keyed column its own keys in a shared filter, so that a name
// in one column or tenant says nothing about another. It has no I/O, clock or goroutines.
//
// Its guarantee: if a row was given its key by AppendKey, then a Keyer for that column, and
// for a scope that SQL calls equal, gives a hash of that key for the row's name.
package columnkey

import (
	"crypto/sha256"
	"strings"

	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// A key is a tag, the scope's key, a separator and the name's key. Package namekey
// keeps no byte below '!', so neither of these can be a part of a scope or a name. A digest is known by its length.
const (
	separator = 0x00
	anyValue  = 0x01
)

// MaxBytes is the length of the longest key.
const MaxBytes = len(Tag{}) + 2*namekey.MaxBytes + 1

// Tag begins every key of one keyed column.
type Tag [8]byte

// TagOf returns c's tag, which depends on its settings and not on its source id.
func TagOf(c wire.Column) Tag {
	sum := sha256.Sum256([]byte(strings.Join([]string{c.Schema, c.Table, c.Name, c.Kind, c.Scope}, "\x00")))
	return Tag(sum[:])
}

// Value is a row's name or scope, as Postgres prints it. A column with no scope has the zero Value.
type Value struct {
	Text []byte
	// Any stands for a value that an update left out, because it was stored out of line and did not change.
	Any bool
	// Kind is that of a column of keys, in which a digest stands for the value. It is empty for a name or a scope.
	Kind string
}

// digestBytes is how much of a whole value's SHA-256 is in its key. The value may be a secret, and keys are streamed.
const digestBytes = 16

func appendDigest(key, text []byte) []byte {
	sum := sha256.Sum256(text)
	return append(key, sum[:digestBytes]...)
}

func (v Value) appendTo(key []byte) []byte {
	if v.Any {
		return append(key, anyValue)
	}
	key, _ = appendValue(key, v.Kind, v.Text)
	return key
}

// appendValue appends the part of a key that stands for a name, or for a key of some kind. known is as for namekey.Append.
func appendValue[Text string | []byte](key []byte, kind string, text Text) (_ []byte, known bool) {
	if kind == "" {
		return namekey.Append(key, text)
	}
	var room [namekey.MaxBytes]byte
	if kind != wire.FoldedKey {
		return appendDigest(key, append(room[:0], text...)), true
	}
	folded, known := namekey.Append(room[:0], text)
	return appendDigest(key, folded), known
}

// AppendKey appends the key of one row.
func (t Tag) AppendKey(key []byte, scope, name Value) []byte {
	key = scope.appendTo(append(key, t[:]...))
	return name.appendTo(append(key, separator))
}
