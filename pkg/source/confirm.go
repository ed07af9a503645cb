package source

import (
	"errors"
	"fmt"
	"strings"

	"github.com/vacancy/vacancy/internal/lowercase"
)

// ConfirmSettings are the session settings for the confirming query. A plan
// made while the table was small must not become a scan when it is large.
func ConfirmSettings() map[string]string {
	return map[string]string{"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off"}
}

// ConfirmSQL returns the statement that says which of some names are taken. It
// takes ConfirmArgs, and returns the position of each, counting from 1. The
// position is negative if the name is in a table of held names.
func (s *Source) ConfirmSQL() string {
	if s.confirmSQL != "" {
		return s.confirmSQL
	}
	parts := make([]string, len(s.Tables))
	for i, t := range s.Tables {
		parts[i] = t.confirmSQL(s.asked(), s.Remembers())
	}
	return strings.Join(parts, "\nUNION ALL\n")
}

// ConfirmArgs returns the arguments of ConfirmSQL.
func (s *Source) ConfirmArgs(names, scopes []string) []any {
	return s.ConfirmArgsExcluding(names, scopes, nil)
}

// ConfirmArgsExcluding is ConfirmArgs, with the id of a row to leave out for each name, or "".
func (s *Source) ConfirmArgsExcluding(names, scopes, ids []string) []any {
	args := []any{names}
	if s.Scoped() {
		args = append(args, scopes)
	}
	if s.Excludes() {
		args = append(args, ids)
	}
	if s.LowersInput() {
		for _, lower := range lowercase.Ways() {
			lowered := make([]string, len(names))
			for i, name := range names {
				lowered[i] = lower(name)
			}
			args = append(args, lowered)
		}
	}
	return args
}

// Scoped reports whether checks need a scope.
func (s *Source) Scoped() bool { return s.some(func(t *Table) bool { return t.Scope != nil }) }

// Excludes reports whether a check may leave a row out.
func (s *Source) Excludes() bool { return s.some(func(t *Table) bool { return t.ID != nil }) }

// LowersInput reports whether the application stores names lower-cased.
func (s *Source) LowersInput() bool {
	return s.some(func(t *Table) bool { return t.Rule.Match == LowerInput })
}

// some copies no table, since every check calls it.
func (s *Source) some(is func(*Table) bool) bool {
	for i := range s.Tables {
		if is(&s.Tables[i]) {
			return true
		}
	}
	return false
}

// asked returns the FROM item that turns ConfirmArgs into rows.
func (s *Source) asked() string {
	columns := []string{"vacancy_name"}
	if s.Scoped() {
		columns = append(columns, "vacancy_scope")
	}
	if s.Excludes() {
		columns = append(columns, "vacancy_exclude")
	}
	if s.LowersInput() {
		columns = append(columns, loweredColumns()...)
	}
	params := make([]string, len(columns))
	for i := range params {
		params[i] = fmt.Sprintf("$%d::text[]", i+1)
	}
	return fmt.Sprintf("unnest(%s) WITH ORDINALITY AS asked(%s, vacancy_position)",
		strings.Join(params, ", "), strings.Join(columns, ", "))
}

// loweredColumns names one column for each of lowercase.Ways.
func loweredColumns() (columns []string) {
	for i := range lowercase.Ways() {
		columns = append(columns, fmt.Sprint("vacancy_lowered_", i+1))
	}
	return columns
}

func (t Table) confirmSQL(asked string, withIdentity bool) string {
	const name = "asked.vacancy_name"
	comparing := " COLLATE " + t.Rule.comparing
	var same string
	switch t.Rule.Match {
	case Exact:
		same = t.Column.equals(name + comparing)
	case LowerInput:
		// As it is, too: nothing keeps a name out of the column in another case.
		spellings := append([]string{name, t.folded(name)}, loweredColumns()...)
		for i := range spellings {
			spellings[i] += comparing
		}
		same = t.Column.equals(spellings...)
	default:
		stored, typed := t.Column.quoted+"::text", name
		if t.Rule.explicit {
			stored += " COLLATE " + t.Rule.folding
		}
		if t.Column.Type == "bpchar" {
			typed += "::pg_catalog.bpchar::text" // which loses its padding, as the column does
		}
		same = fmt.Sprintf("pg_catalog.%s(%s)%s = %s%s", t.Rule.Match, stored, comparing, t.folded(typed), comparing)
	}
	if t.Scope != nil {
		same += "\n    AND " + t.Scope.equals("asked.vacancy_scope")
	}
	if t.ID != nil {
		same += "\n    AND (" + t.ID.equals("NULLIF(asked.vacancy_exclude, '')") + ") IS NOT TRUE"
	}
	if t.spec.Where != "" {
		same += "\n    AND (" + t.spec.Where + "\n    )" // on its own line, in case of a comment
	}
	selected := "vacancy_position"
	if t.spec.Held {
		selected = "-" + selected
	}
	const xmin = "(SELECT pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot())::text::int8)"
	if t.identity != "" {
		return fmt.Sprintf("SELECT %s, vacancy_identity, %s\nFROM %s,\nLATERAL (SELECT %s FROM %s\n  WHERE %s LIMIT 1) found(vacancy_identity)",
			selected, xmin, asked, t.identity, t.SQL(), same)
	}
	if withIdentity {
		selected += ", NULL::text, 0::int8"
	}
	if t.Indexed {
		same += " OFFSET 0" // one index look-up for each name; with no index, one scan for all
	}
	return fmt.Sprintf("SELECT %s FROM %s\nWHERE EXISTS (SELECT FROM %s\n  WHERE %s)", selected, asked, t.SQL(), same)
}

// CheckScope refuses a scope that the confirming query could not take.
func (s *Source) CheckScope(scope string) error {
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
func (s *Source) CheckExclude(id string) error {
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
