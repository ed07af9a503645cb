package wire

import (
	"cmp"
	"slices"
	"strings"
)

// Column is a keyed column: a column whose values have keys of their own in a filter.
type Column struct {
	// Schema is empty for a table that does not exist, and whose settings name no schema.
	Schema string `cbor:"1,keyasint" json:"schema"`
	Table  string `cbor:"2,keyasint" json:"table"`
	Name   string `cbor:"3,keyasint" json:"column"`
	// Kind is empty for a column of names, and otherwise one of the kinds of key. A reader must not use a column of a kind that it does not know.
	Kind string `cbor:"4,keyasint,omitempty" json:"kind,omitempty"`
	// Scope is the scope column, if its values are a part of the keys.
	Scope     string    `cbor:"5,keyasint,omitempty" json:"scope_column,omitempty"`
	ScopeType ScopeType `cbor:"6,keyasint,omitempty" json:"scope_type,omitempty"`
	// Absent marks an optional column that does not exist, and so holds no names.
	Absent bool `cbor:"7,keyasint,omitempty" json:"absent,omitempty"`
	// State digests all of the above, and the catalog rows that decide which values are streamed. It outlasts a restart.
	State ID `cbor:"8,keyasint" json:"-"`
	// Source is the source id of State on the server that it was read from.
	Source ID `cbor:"9,keyasint" json:"source"`
	// Spelled is set if the column's spellings are covered too. That is no part of its ids, and is lost by itself.
	Spelled bool `cbor:"10,keyasint,omitempty" json:"spelled,omitempty"`
}

// The kinds of key. Each has its own way of being printed, which a check must follow.
const (
	TextKey    = "key/text"
	IntegerKey = "key/integer"
	UUIDKey    = "key/uuid"
	BytesKey   = "key/bytes"
	// FoldedKey is text that Postgres compares without regard to its case or padding.
	FoldedKey = "key/folded"
)

// ScopeType says how the scope of a check must be written to match the stored one.
type ScopeType string

// The scope types.
const (
	TextScope    ScopeType = "text"
	IntegerScope ScopeType = "integer"
	UUIDScope    ScopeType = "uuid"
)

// String returns the column's name as SQL writes it.
func (c Column) String() string {
	var parts []string
	for _, part := range []string{c.Schema, c.Table, c.Name} {
		if part != "" {
			parts = append(parts, `"`+strings.ReplaceAll(part, `"`, `""`)+`"`)
		}
	}
	return strings.Join(parts, ".")
}

// Serves reports whether c's keys can answer for the column that a process has described. Keys with no scope serve any.
func (c Column) Serves(need Column) bool {
	sameColumn := c.Schema == need.Schema && c.Table == need.Table && c.Name == need.Name && c.Kind == need.Kind
	return sameColumn && c.Absent == need.Absent && (c.Scope == "" || c.Scope == need.Scope)
}

// Coverage lists the keyed columns of which a filter holds every value. It is never changed
// in place, so that two equal pointers mean the same columns. A nil Coverage has none.
type Coverage struct {
	Columns []Column `cbor:"1,keyasint" json:"columns"`
}

// Empty reports whether c has no column.
func (c *Coverage) Empty() bool { return c == nil || len(c.Columns) == 0 }

// Sources returns the source id of each column.
func (c *Coverage) Sources() (ids []ID) {
	if c == nil {
		return nil
	}
	for _, column := range c.Columns {
		ids = append(ids, column.Source)
	}
	return ids
}

// HasKeys reports whether one of the columns holds keys, and not names.
func (c *Coverage) HasKeys() bool {
	return c != nil && slices.ContainsFunc(c.Columns, func(column Column) bool { return column.Kind != "" })
}

// Has reports whether one of the columns has this source id.
func (c *Coverage) Has(source ID) bool {
	return c != nil && slices.ContainsFunc(c.Columns, func(column Column) bool { return column.Source == source })
}

// After returns what is still covered once m has been applied, which is c itself if that is everything.
//
// Coverage only shrinks. A session that does not forward a column, or its spellings, leaves a gap, and a
// later session that forwards it again, under the same id, does not fill that gap.
func (c *Coverage) After(m Message) *Coverage {
	if c == nil || !m.Opens {
		return c
	}
	var kept []Column
	for _, column := range c.Columns {
		column.Spelled = column.Spelled && slices.Contains(m.Spells, column.Source)
		if slices.Contains(m.Forwards, column.Source) {
			kept = append(kept, column)
		}
	}
	if slices.Equal(kept, c.Columns) {
		return c
	}
	return &Coverage{kept}
}

// Spelled returns the source id of each column whose spellings are covered.
func (c *Coverage) Spelled() (ids []ID) {
	for _, column := range cmp.Or(c, &Coverage{}).Columns {
		if column.Spelled {
			ids = append(ids, column.Source)
		}
	}
	return ids
}

// within reports whether every column's source id is among ids.
func (c *Coverage) within(ids []ID) bool {
	return !slices.ContainsFunc(c.Columns, func(column Column) bool { return !slices.Contains(ids, column.Source) })
}
