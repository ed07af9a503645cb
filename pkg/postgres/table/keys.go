package table

import (
	"fmt"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// keyType is a type that a column of keys may have. state.sql has the same list.
type keyType struct {
	Kind string
	bits int
}

var keyTypes = map[string]keyType{
	"text": {wire.TextKey, 0}, "varchar": {wire.TextKey, 0}, "uuid": {wire.UUIDKey, 0}, "bytea": {wire.BytesKey, 0},
	"bpchar": {wire.FoldedKey, 0}, "citext": {wire.FoldedKey, 0},
	"int2": {wire.IntegerKey, 16}, "int4": {wire.IntegerKey, 32}, "int8": {wire.IntegerKey, 64},
}

// CheckType refuses a column that cannot hold t's names or keys, and notes the kind of its keys.
func (t *Table) CheckType() error {
	kind, remedy := keyTypes[t.Column.Type].Kind, "name a text, varchar, char or citext column"
	switch {
	case t.Spec.Key && kind != "":
		t.Kind = kind
		return nil
	case t.Spec.Key:
		remedy = "name a uuid, smallint, integer, bigint, bytea, text, varchar, char or citext column"
	case t.Column.Textual():
		return nil
	case kind != "":
		remedy += ", or give --kind key"
	}
	return cure.With(fmt.Errorf("%s has type %s", t, t.Column.Type), "%s", remedy)
}

// FoldKeys has t's keys follow a rule that ignores case, once that has been chosen.
func (t *Table) FoldKeys() error {
	switch {
	case !t.Spec.Key || t.Rule.Match == Exact:
	case t.Column.Textual():
		t.Kind = wire.FoldedKey
	default:
		return cure.With(fmt.Errorf("%s has type %s, which has no case", t, t.Column.Type), "leave out --match")
	}
	return nil
}

// describeKeys sets the policy of a namespace of keys, which admits whatever any of its columns could hold.
func (s *Description) describeKeys() error {
	first, size := s.Tables[0], s.Width()
	for _, t := range s.Tables {
		if t.Kind != first.Kind {
			return cure.With(fmt.Errorf("%s has type %s, and %s has type %s, or another rule for case", first, first.Column.Type, t, t.Column.Type),
				"give each its own namespace")
		}
		size = max(size, keyTypes[t.Column.Type].bits)
	}
	if first.Kind != "" {
		s.KeyPolicy = new(policy.ForKeys(first.Kind, size))
	}
	return nil
}

// KeyKind returns the kind of a namespace's keys, or "" for names.
func (s *Description) KeyKind() string {
	if len(s.Tables) == 0 {
		return ""
	}
	return s.Tables[0].Kind
}

// Printed returns SQL for a column's value as text. Bytes are in hex, whatever bytea_output says.
func Printed(column, kind string) string {
	if kind == wire.BytesKey {
		return "pg_catalog.chr(92) || 'x' || pg_catalog.encode(" + column + ", 'hex')"
	}
	return column + "::text"
}

// sameKey returns the condition that a row holds a key that is not text. Integers are compared as
// the widest, since another table of the namespace may be wider than this one.
func (t Table) sameKey() string {
	asked := t.Column
	if t.Kind == wire.IntegerKey {
		asked.Type = "int8"
	}
	return asked.Equals(askedName)
}
