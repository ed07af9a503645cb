package table

import (
	"cmp"
	"regexp"
	"slices"
)

// IndexKey is one key column of an index on a table or on one of its partitions.
type IndexKey struct {
	Index         string
	Table         uint32
	Valid         bool
	Unique        bool // by itself, or for an exclusion constraint
	Exclusion     bool // so its further keys need not be compared for equality
	Expression    string
	Keys          []string // the expressions of all of the index's keys
	Position      int      // of this one among them
	Predicate     string
	Collation     string
	Deterministic bool
	Ordered       bool   // it can find a range of values, in the order of Collation
	Generated     string // the expression of a key that is a generated column
}

// Layout is what the catalogs say of a table beside its column of names.
type Layout struct {
	Keys    []IndexKey
	Leaves  []uint32 // the tables that hold its rows
	Columns []string
}

// Mentions reports whether some SQL names a column.
func Mentions(sql, column string) bool {
	return regexp.MustCompile(`(?i)(^|[^\w$])` + regexp.QuoteMeta(column) + `($|[^\w$(])`).MatchString(sql)
}

// narrowedByWhere reports whether --where reads a column that an index key does.
func (l Layout) narrowedByWhere(t Table, key string) bool {
	return t.Spec.Where != "" && slices.ContainsFunc(l.Columns, func(column string) bool {
		return column != t.Column.Name && Mentions(key, column) && Mentions(t.Spec.Where, column)
	})
}

// LeadsToName reports whether every table that holds rows has an index that a
// look-up can descend to the name. Behind a key that the look-up leaves open,
// Postgres still uses the index, but reads all of it.
func (l Layout) LeadsToName(t Table) bool {
	rules, served := newRuleReader(t.Column), map[uint32]bool{}
	open := func(key string) bool { return (t.Scope == nil || key != t.Scope.Quoted) && !l.narrowedByWhere(t, key) }
	for _, k := range l.Keys {
		if r, known, _ := rules.read(k); known && k.Valid && r.Match == t.Rule.Match.stored() && !slices.ContainsFunc(k.Keys[:k.Position], open) {
			served[k.Table] = true
		}
	}
	return !slices.ContainsFunc(l.Leaves, func(leaf uint32) bool { return !served[leaf] })
}

// CoversFreedRows returns a unique index on the name that neither a condition nor
// a further key keeps to the rows that --where keeps, or "".
func (l Layout) CoversFreedRows(t Table) string {
	rules := newRuleReader(t.Column)
	for _, k := range l.Keys {
		_, _, involved := rules.read(k)
		narrowed := func(sql string) bool { return l.narrowedByWhere(t, sql) }
		if involved && k.Unique && !narrowed(k.Predicate) && !slices.ContainsFunc(k.Keys, narrowed) {
			return k.Index
		}
	}
	return ""
}

// NameIndex is an index on a column of names.
type NameIndex struct {
	IndexKey
	// Match is "" for a rule that Vacancy does not know, and Auto for one that cannot be asked for.
	Match Match
	// Others holds its further keys.
	Others []string
}

// IndexesOn returns those that read a column, named as in SQL, or a column that is generated from it.
func (l Layout) IndexesOn(column string) (found []NameIndex) {
	rules := newRuleReader(Column{Quoted: column})
	for _, k := range l.Keys {
		if k.Expression != column {
			k.Expression = cmp.Or(k.Generated, k.Expression)
		}
		r, _, involved := rules.read(k)
		if r.Match == casefold || r.Match != "" && !r.Deterministic {
			r.Match = Auto
		}
		if involved {
			found = append(found, NameIndex{k, r.Match, slices.Delete(slices.Clone(k.Keys), k.Position, k.Position+1)})
		}
	}
	return found
}
