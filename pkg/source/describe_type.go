package source

import (
	"fmt"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/wire"
)

// keyType is a type that a column of keys may have. id.sql has the same list.
type keyType struct {
	kind string
	bits int
}

var keyTypes = map[string]keyType{
	"text": {wire.TextKey, 0}, "varchar": {wire.TextKey, 0}, "uuid": {wire.UUIDKey, 0}, "bytea": {wire.BytesKey, 0},
	"int2": {wire.IntegerKey, 16}, "int4": {wire.IntegerKey, 32}, "int8": {wire.IntegerKey, 64},
}

// checkType refuses a column that cannot hold t's names or keys, and notes the kind of its keys.
func (t *Table) checkType() error {
	kind, cure := keyTypes[t.Column.Type].kind, "name a text, varchar, char or citext column"
	switch {
	case t.spec.Key && kind != "":
		t.kind = kind
		return nil
	case t.spec.Key:
		cure = "name a uuid, smallint, integer, bigint, bytea, text or varchar column"
	case t.Column.textual():
		return nil
	case kind != "":
		cure += ", or give --kind key"
	}
	return hint.With(fmt.Errorf("%s has type %s", t, t.Column.Type), "%s", cure)
}

// describeKeys sets the policy of a namespace of keys, which admits whatever any of its columns could hold.
func (s *Source) describeKeys() error {
	first, size := s.Tables[0], s.Width()
	for _, t := range s.Tables {
		if t.kind != first.kind {
			return hint.With(fmt.Errorf("%s has type %s, and %s has type %s", first, first.Column.Type, t, t.Column.Type),
				"give each its own namespace")
		}
		size = max(size, keyTypes[t.Column.Type].bits)
	}
	if first.kind != "" {
		s.keyPolicy = new(policy.ForKeys(first.kind, size))
	}
	return nil
}

// KeyPolicy returns the policy of a namespace of keys, or nil for one of names.
func (s *Source) KeyPolicy() *policy.Policy { return s.keyPolicy }

// KeyKind returns the kind of a namespace's keys, or "" for names.
func (s *Source) KeyKind() string {
	if len(s.Tables) == 0 {
		return ""
	}
	return s.Tables[0].kind
}

// printed returns SQL for a column's value as text. Bytes are in hex, whatever bytea_output says.
func printed(column, kind string) string {
	if kind == wire.BytesKey {
		return "pg_catalog.chr(92) || 'x' || pg_catalog.encode(" + column + ", 'hex')"
	}
	return column + "::text"
}

// sameKey returns the condition that a row holds a key that is not text. Integers are compared as
// the widest, since another table of the namespace may be wider than this one.
func (t Table) sameKey() string {
	asked := t.Column
	if t.kind == wire.IntegerKey {
		asked.Type = "int8"
	}
	return asked.equals(askedName)
}
