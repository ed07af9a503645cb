package source

import (
	"slices"

	"github.com/vacancy/vacancy/pkg/wire"
)

// Has reports whether c's keys can answer for one of the tables of s that exist.
func (s *Source) Has(c wire.Column) bool {
	return slices.ContainsFunc(s.Tables, func(t Table) bool { return t.is(c) })
}
