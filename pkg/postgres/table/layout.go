package table

import (
	"regexp"
	"slices"
)

// IndexKey is one key column of an index on a table or on one of its partitions.
type IndexKey struct {
	Index         string
	Table         uint32
	Valid         bool
	Unique        bool // by itself, or for an exclusion constraint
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

// UniqueIndex is one that keeps a column's values apart, by a rule that Vacancy knows.
type UniqueIndex struct {
	Name  string
	Match Match // Auto for one that cannot be asked for
	// Others holds its further keys, and Predicate its condition, if it has those.
	Others    []string
	Predicate string
}

// UniqueIndexes returns those of a column, named as in SQL. unknown is the expression of one with another rule, if there is any.
func (l Layout) UniqueIndexes(column string) (found []UniqueIndex, unknown string) {
	rules := newRuleReader(Column{Quoted: column})
	for _, k := range l.Keys {
		switch r, known, involved := rules.read(k); {
		case !k.Unique || !k.Valid || !involved:
		case !known:
			unknown = k.Expression
		default:
			if r.Match == casefold {
				r.Match = Auto
			}
			found = append(found, UniqueIndex{k.Index, r.Match, slices.Delete(slices.Clone(k.Keys), k.Position, k.Position+1), k.Predicate})
		}
	}
	return found, unknown
}
