package table

import (
	"cmp"
	"fmt"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// maxStoredSpellings is how many rows are read for one name. Only a column with no unique index has more than one.
const maxStoredSpellings = 1000

// StoredSQL returns the statement that says how some names are spelled in the rows that hold them. It takes ConfirmArgs. Each
// row has a name's position, as in ConfirmSQL, a stored spelling, whether that row is protected, and whether it may be a repeat.
func (s *Description) StoredSQL() string { return s.storedSQL }

func (s *Description) writeStoredSQL() string {
	var parts []string
	for _, t := range s.Tables {
		position := "vacancy_position"
		if t.Spec.Held {
			position = "-" + position
		}
		stored := fmt.Sprintf("%s::text COLLATE pg_catalog.\"C\", (%s\n) IS TRUE", t.Column.Quoted, cmp.Or(t.Spec.Protect, "false"))
		for i, search := range append([]search{{same: t.sameName()}}, t.domainSearches()...) {
			asked, same := s.asked()+search.from, t.counting(search.same+t.notExcluded())
			part := fmt.Sprintf("SELECT %s, %s, %t FROM %s, %s\n  WHERE %s", position, stored, i > 0, asked, t.SQL(), same)
			if t.Indexed && !t.Claimed {
				part = fmt.Sprintf("SELECT %s, found.*, %t FROM %s,\nLATERAL (SELECT %s FROM %s\n  WHERE %s LIMIT %d) found",
					position, i > 0, asked, stored, t.SQL(), same, maxStoredSpellings)
			}
			parts = append(parts, part)
		}
	}
	return s.union(parts, "0, '', false, false")
}

// Protects reports whether any rows can be protected.
func (s *Description) Protects() bool {
	return s.Some(func(t *Table) bool { return t.Spec.Protect != "" })
}

// TellsCase reports whether a look-up may miss a name that is stored in another case.
func (s *Description) TellsCase() bool {
	return s.Some(func(t *Table) bool { return t.Rule.Match == Exact && t.Column.Type != "citext" })
}

// ScopeType says how t's scopes are printed. t must have a scope column.
func (t *Table) ScopeType() wire.ScopeType {
	switch {
	case t.Scope.Textual():
		return wire.TextScope
	case t.Scope.Type == "uuid":
		return wire.UUIDScope
	}
	return wire.IntegerScope
}
