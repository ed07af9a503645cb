package table

import (
	"errors"
	"fmt"
	"strings"
)

// ConfirmSettings are the session settings for the confirming query. A plan
// made while the table was small must not become a scan when it is large.
func ConfirmSettings() map[string]string {
	return map[string]string{"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off"}
}

// ConfirmSQL returns the statement that says which of some names are taken. It
// takes ConfirmArgs, and returns the position of each, counting from 1, perhaps more
// than once. The position is negative if the name is in a table of held names. A position of 0
// voids the answer, as ErrVoid says.
func (s *Description) ConfirmSQL() string {
	if s.confirmSQL != "" {
		return s.confirmSQL
	}
	var parts []string
	for _, t := range s.Tables {
		parts = append(parts, t.confirmSQL(s.asked(), s.Remembers())...)
	}
	if s.Remembers() {
		return s.union(parts, "0"+unremembered)
	}
	return s.union(parts, "0")
}

// unremembered fills the columns that only a table whose names are remembered has values for.
const unremembered = ", NULL::text, 0::int8"

// union joins the parts of a statement, and selects void if what they assume is no longer so.
func (s *Description) union(parts []string, void string) string {
	for _, t := range s.Absent {
		parts = append(parts, t.StillAbsentSQL(void))
	}
	if s.Some(func(t *Table) bool { return t.NeedsUTC }) {
		parts = append(parts, "SELECT "+void+" WHERE NOT ("+InUTCSQL+")")
	}
	return strings.Join(parts, "\nUNION ALL\n")
}

// StillAbsentSQL selects a row if an optional column that the statement leaves out has come to exist.
func (t Table) StillAbsentSQL(selected string) string {
	// A table that was written with no schema may be in one that this role does not search.
	place := "c.relpersistence <> 't' AND c.relkind IN ('r', 'p', 'v', 'm', 'f')"
	if t.Schema != "" {
		place = "n.nspname = " + Literal(t.Schema)
	}
	return fmt.Sprintf(`SELECT %s FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
  JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE %s AND c.relname = %s AND a.attname = %s`,
		selected, place, Literal(t.Name), Literal(t.Column.Name))
}

// Asked is what a look-up asks about. Each list but Names is needed only if the namespace has a use for it.
type Asked struct {
	Names, Scopes []string
	// IDs has, for each name, the id of a row to leave out, or "".
	IDs []string
	// Own marks the names of which to ask also whether that row holds it, byte for byte. If it does,
	// ConfirmSQL returns the name's position plus the number of names.
	Own []bool
}

// ConfirmArgs returns the arguments of ConfirmSQL.
func (s *Description) ConfirmArgs(asked Asked) []any {
	args := []any{asked.Names}
	if s.Scoped() {
		args = append(args, asked.Scopes)
	}
	if s.Excludes() {
		args = append(args, asked.IDs, asked.Own)
	}
	for _, column := range s.derived() {
		values := make([]string, len(asked.Names))
		for i, name := range asked.Names {
			values[i] = column.of(name)
		}
		args = append(args, values)
	}
	return args
}

// derived is an argument of ConfirmSQL that is worked out from each name.
type derived struct {
	name string
	of   func(name string) string
}

func (s *Description) derived() (columns []derived) {
	for _, m := range []Match{LowerInput, UpperInput} {
		if s.matches(m) {
			columns = append(columns, m.casedColumns()...)
		}
	}
	if s.Some(func(t *Table) bool { return t.Spec.Email }) {
		columns = append(columns, addressParts()...)
	}
	return columns
}

// Scoped reports whether checks need a scope.
func (s *Description) Scoped() bool { return s.Some(func(t *Table) bool { return t.Scope != nil }) }

// Excludes reports whether a check may leave a row out.
func (s *Description) Excludes() bool { return s.Some(func(t *Table) bool { return t.ID != nil }) }

// UppersInput reports whether the application stores names upper-cased, and nowhere lower-cased.
func (s *Description) UppersInput() bool { return s.matches(UpperInput) && !s.lowersInput() }

func (s *Description) lowersInput() bool {
	return s.Some(func(t *Table) bool { return t.Spec.Match == LowerInput })
}

func (s *Description) matches(m Match) bool {
	return s.Some(func(t *Table) bool { return t.Rule.Match == m })
}

// asked returns the FROM item that turns ConfirmArgs into rows.
func (s *Description) asked() string {
	var columns, params []string
	add := func(column, ofType string) {
		columns = append(columns, column)
		params = append(params, fmt.Sprintf("$%d::%s[]", len(columns), ofType))
	}
	add("vacancy_name", "text")
	if s.Scoped() {
		add("vacancy_scope", "text")
	}
	if s.Excludes() {
		add("vacancy_exclude", "text")
		add("vacancy_own", "bool")
	}
	for _, column := range s.derived() {
		add(column.name, "text")
	}
	return fmt.Sprintf("unnest(%s) WITH ORDINALITY AS asked(%s, vacancy_position)",
		strings.Join(params, ", "), strings.Join(columns, ", "))
}

// search is one way of finding a row that holds a name.
type search struct {
	from string // further FROM items, after a comma
	same string // the condition on the row
}

const askedName = "asked.vacancy_name"

// sameName returns the condition that a row holds the name, by the table's rule.
func (t Table) sameName() string {
	if !t.Column.Textual() {
		return t.sameKey()
	}
	if !t.Rule.Match.ofInput() {
		return t.compare(t.storedKey(), "=", t.key(askedName))
	}
	// As it is, too: nothing keeps a name out of the column in another case.
	spellings := []string{askedName, t.Folded(askedName)}
	for _, column := range t.Rule.Match.casedColumns() {
		spellings = append(spellings, column.name)
	}
	for i := range spellings {
		spellings[i] += " COLLATE " + t.Rule.Comparing
	}
	return t.Column.Equals(spellings...)
}

// confirmSQL returns t's parts of the confirming statement.
func (t Table) confirmSQL(asked string, withIdentity bool) (parts []string) {
	position := "vacancy_position"
	if t.Spec.Held {
		position = "-" + position
	}
	for _, s := range append([]search{{same: t.sameName()}}, t.domainSearches()...) {
		parts = append(parts, t.selectSQL(position, asked+s.from, s.same+t.notExcluded(), withIdentity))
	}
	if t.ID != nil && !t.Spec.Held {
		own := fmt.Sprintf("asked.vacancy_own AND %s\n    AND %s\n    AND %s::text COLLATE pg_catalog.\"C\" = %s",
			t.excluded(), t.sameName(), t.Column.Quoted, askedName)
		parts = append(parts, t.selectSQL(position+" + pg_catalog.cardinality($1::text[])", asked, own, withIdentity))
	}
	return parts
}

// excluded returns the condition that a row is the one to leave out.
func (t Table) excluded() string { return t.ID.Equals("NULLIF(asked.vacancy_exclude, '')") }

func (t Table) notExcluded() string {
	if t.ID == nil {
		return ""
	}
	return "\n    AND (" + t.excluded() + ") IS NOT TRUE"
}

// counting adds to a condition that the row is in the scope asked about, and passes --where.
func (t Table) counting(same string) string {
	if t.Scope != nil {
		same += "\n    AND " + t.Scope.Equals("asked.vacancy_scope")
	}
	if t.Spec.Where != "" {
		same += "\n    AND (" + t.Spec.Where + "\n    )" // on its own line, in case of a comment
	}
	return same
}

// selectSQL selects a number for each name of which some row that counts meets a condition.
func (t Table) selectSQL(selected, asked, same string, withIdentity bool) string {
	same = t.counting(same)
	const xmin = "(SELECT pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot())::text::int8)"
	if t.Identity != "" {
		return fmt.Sprintf("SELECT %s, vacancy_identity, %s\nFROM %s,\nLATERAL (SELECT %s FROM %s\n  WHERE %s LIMIT 1) found(vacancy_identity)",
			selected, xmin, asked, t.Identity, t.SQL(), same)
	}
	if withIdentity {
		selected += unremembered
	}
	if t.Claimed { // Citus can distribute a join, and not a subquery
		return fmt.Sprintf("SELECT %s FROM %s, %s\n  WHERE %s", selected, asked, t.SQL(), same)
	}
	if t.Indexed {
		same += " OFFSET 0" // one index look-up for each name; with no index, one scan for all
	}
	return fmt.Sprintf("SELECT %s FROM %s\nWHERE EXISTS (SELECT FROM %s\n  WHERE %s)", selected, asked, t.SQL(), same)
}

// CheckScope refuses a scope that the confirming query could not take.
func (s *Description) CheckScope(scope string) error {
	switch scoped := s.Scoped(); {
	case !scoped && scope != "":
		return errors.New("scope was given, but these names have no --scope-column")
	case !scoped:
		return nil
	case scope == "":
		return errors.New("scope is required, since these names have a --scope-column")
	}
	for i := range s.Tables {
		if err := s.Tables[i].Scope.checkValue("scope", scope); err != nil {
			return err
		}
	}
	return nil
}

// CheckExclude refuses a row's id that the confirming query could not take. "" is none.
func (s *Description) CheckExclude(id string) error {
	if id == "" {
		return nil
	}
	if !s.Excludes() {
		return errors.New("exclude was given, but these names have no --id-column")
	}
	for i := range s.Tables {
		if err := s.Tables[i].ID.checkValue("exclude", id); err != nil {
			return err
		}
	}
	return nil
}

// ErrVoid means that a look-up found something that its statement assumes to be no longer so.
var ErrVoid = errors.New("an optional column has come to exist, or the session's time zone has changed")

// InUTCSQL says whether the session is in UTC. It also tries the other half of the year, since London is on UTC in winter.
const InUTCSQL = `pg_catalog.date_part('timezone', pg_catalog.now()) = 0
  AND pg_catalog.date_part('timezone', pg_catalog.now() + interval '6 months') = 0`
