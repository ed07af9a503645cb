package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Set is some tables. A column has a Table for each use that is made of it.
type Set struct {
	Tables []Table
	Absent []Table // optional, and not there
}

// All returns the tables, and then those that are absent.
func (s *Set) All() []Table { return slices.Concat(s.Tables, s.Absent) }

// Some reports whether any table that exists is as asked. It copies none, since every check calls it.
func (s *Set) Some(is func(*Table) bool) bool {
	for i := range s.Tables {
		if is(&s.Tables[i]) {
			return true
		}
	}
	return false
}

// Has reports whether c's keys can answer for one of the tables that exist.
func (s *Set) Has(c wire.Column) bool { return s.Some(func(t *Table) bool { return t.Is(c) }) }

// Columns lists the columns, absent ones too, in an order that flags do not affect.
func (s *Set) Columns() string {
	var names []string
	for _, t := range s.All() {
		names = append(names, t.String())
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// TableList names each table that exists once, for SQL.
func (s *Set) TableList() string {
	var names []string
	for _, t := range s.Tables {
		if !slices.Contains(names, t.SQL()) {
			names = append(names, t.SQL())
		}
	}
	return strings.Join(names, ", ")
}

// Width returns the most characters that any of the columns holds, or 0 if one has no limit.
func (s *Set) Width() (widest int) {
	for i := range s.Tables {
		if s.Tables[i].Column.Width == 0 {
			return 0
		}
		widest = max(widest, s.Tables[i].Column.Width)
	}
	return widest
}

// Locks returns the use of a look-up in all of the tables.
func (s *Set) Locks() (u LockUse) {
	for _, t := range s.Tables {
		u = LockUse{u.Each + t.Locks.Each, t.Locks.Allowance, t.Locks.Sessions}
	}
	return u
}

// CheckIndexes returns an error, with its cure, if look-ups scan one of the tables.
func (s *Set) CheckIndexes() error {
	for _, t := range s.Tables {
		if !t.Indexed {
			return cure.With(fmt.Errorf("no index serves the look-ups, so each one scans %s", t.SQL()), "run %s", t.IndexSQL())
		}
	}
	return nil
}

// Forgets says why some table's taken names are not remembered, though they were to be.
func (s *Set) Forgets() error {
	for _, t := range s.Tables {
		if t.Forgets != nil {
			return t.Forgets
		}
	}
	return nil
}

// Remembers reports whether each row of ConfirmSQL has two further columns: the
// identity of the row that holds the name, or NULL, and the statement's xmin.
func (s *Set) Remembers() bool { return s.Some(func(t *Table) bool { return t.Identity != "" }) }

// PlansAge reports whether a prepared ConfirmSQL can come to mean something else than
// its text does. That takes a literal or a call in some table's condition.
func (s *Set) PlansAge() bool {
	return s.Some(func(t *Table) bool { return strings.ContainsAny(t.Spec.Where+t.Spec.Protect, "'$(") })
}
