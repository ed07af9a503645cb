package table

import "fmt"

// maxStoredSpellings is how many rows are read for one name. Only a column with no unique index has more than one.
const maxStoredSpellings = 100

// StoredSQL returns the statement that says how some names are spelled in the rows that hold them. It takes
// ConfirmArgs, and returns each name's position, as ConfirmSQL does, and a stored spelling.
func (s *Description) StoredSQL() string {
	var parts []string
	for _, t := range s.Tables {
		stored, same := t.Column.Quoted+`::text COLLATE pg_catalog."C"`, t.counting(t.sameName()+t.notExcluded())
		part := fmt.Sprintf("SELECT DISTINCT vacancy_position, %s FROM %s, %s\n  WHERE %s", stored, s.asked(), t.SQL(), same)
		if t.Indexed && !t.Claimed {
			part = fmt.Sprintf("SELECT vacancy_position, vacancy_stored FROM %s,\nLATERAL (SELECT %s FROM %s\n  WHERE %s LIMIT %d) found(vacancy_stored)",
				s.asked(), stored, t.SQL(), same, maxStoredSpellings)
		}
		parts = append(parts, part)
	}
	return s.union(parts, "0, ''")
}

// TellsCase reports whether a look-up may miss a name that is stored in another case.
func (s *Description) TellsCase() bool {
	return s.Some(func(t *Table) bool { return t.Rule.Match == Exact && t.Column.Type != "citext" })
}
