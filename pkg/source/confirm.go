package source

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/lowercase"
	"github.com/vacancy/vacancy/pkg/hint"
)

// ConfirmSettings are the session settings for the confirming query. A plan
// made while the table was small must not become a scan when it is large.
func ConfirmSettings() map[string]string {
	return map[string]string{"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off"}
}

// ConfirmSQL returns the statement that says which of some names are taken. It
// takes ConfirmArgs, and returns the position of each, counting from 1.
func (s *Source) ConfirmSQL() string {
	parts := make([]string, len(s.Tables))
	for i, t := range s.Tables {
		parts[i] = t.confirmSQL(s.asked())
	}
	return strings.Join(parts, "\nUNION ALL\n")
}

// ConfirmArgs returns the arguments of ConfirmSQL.
func (s *Source) ConfirmArgs(names, scopes []string) []any {
	args := []any{names}
	if s.Scoped() {
		args = append(args, scopes)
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
func (s *Source) Scoped() bool {
	return slices.ContainsFunc(s.Tables, func(t Table) bool { return t.Scope != nil })
}

// LowersInput reports whether the application stores names lower-cased.
func (s *Source) LowersInput() bool {
	return slices.ContainsFunc(s.Tables, func(t Table) bool { return t.Rule.Match == LowerInput })
}

// asked returns the FROM item that turns ConfirmArgs into rows.
func (s *Source) asked() string {
	columns := []string{"vacancy_name"}
	if s.Scoped() {
		columns = append(columns, "vacancy_scope")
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

func (t Table) confirmSQL(asked string) string {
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
	if t.spec.Where != "" {
		same += "\n    AND (" + t.spec.Where + "\n    )" // on its own line, in case of a comment
	}
	if t.Indexed {
		same += " OFFSET 0" // one index look-up for each name; with no index, one scan for all
	}
	return fmt.Sprintf("SELECT vacancy_position FROM %s\nWHERE EXISTS (SELECT FROM %s\n  WHERE %s)", asked, t.SQL(), same)
}

// explain proves that t's confirming query runs, and reports whether its plan
// looks for the name in an index, and which locks it takes.
func (db *DB) explain(ctx context.Context, t Table) (indexed bool, locks lockUse, err error) {
	t.Indexed = true
	alone := &Source{Tables: []Table{t}}
	var plan []string
	try := func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL enable_seqscan = off"); err != nil {
			return err
		}
		args := append([]any{pgx.QueryExecModeDescribeExec}, alone.ConfirmArgs([]string{"a"}, []string{"a"})...)
		rows, _ := tx.Query(ctx, "EXPLAIN "+alone.ConfirmSQL(), args...)
		var err error
		if plan, err = pgx.CollectRows(rows, pgx.RowTo[string]); err == nil {
			locks, err = measureLocks(ctx, tx)
		}
		return err
	}
	// Its locks are not known yet, so it takes the one turn that there always is.
	err = db.controlInTurn(ctx, 1, func(conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, try)
	})
	switch code := Code(err); {
	case err == nil:
	case code == insufficientPrivilege && db.hidesRows(ctx, t):
		return false, locks, hint.With(fmt.Errorf("row security on %s hides rows from this role", t.SQL()), "run ALTER ROLE %s BYPASSRLS", db.role())
	case code == insufficientPrivilege:
		return false, locks, hint.With(fmt.Errorf("read %s: %w", t.SQL(), err), "run GRANT SELECT ON %s TO %s", t.SQL(), db.role())
	case t.spec.Where != "" && (strings.HasPrefix(code, "42") || strings.HasPrefix(code, "22")):
		return false, locks, hint.With(fmt.Errorf("try --where on %s: %w", t.SQL(), err), `write a condition on the table's columns, such as "deleted_at IS NULL"`)
	default:
		return false, locks, fmt.Errorf("plan the confirming query on %s: %w", t.SQL(), err)
	}
	// The plan for a table of a few pages says nothing of its indexes.
	return t.tiny && t.Rule.Index != "" || slices.ContainsFunc(plan, func(line string) bool {
		return strings.Contains(line, "Index Cond:") && strings.Contains(line, "vacancy_name")
	}), locks, nil
}

// hidesRows reports whether row security applies to this role on t.
func (db *DB) hidesRows(ctx context.Context, t Table) (hides bool) {
	_ = db.control.QueryRow(ctx, `SELECT row_security_active($1::oid)`, t.oid).Scan(&hides) // it only chooses a cure
	return hides
}

const maxScopeBytes = 255

var uuidForm = regexp.MustCompile(`^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$`)

// CheckScope refuses a scope that Postgres would, so that it cannot fail a
// statement shared with other callers.
func (s *Source) CheckScope(scope string) error {
	switch {
	case !s.Scoped() && scope != "":
		return errors.New("scope was given, but this server has no --scope-column")
	case !s.Scoped():
		return nil
	case scope == "":
		return errors.New("scope is required, since this server has a --scope-column")
	case len(scope) > maxScopeBytes || !utf8.ValidString(scope) || strings.ContainsRune(scope, 0):
		return fmt.Errorf("scope must be UTF-8 text of at most %d bytes", maxScopeBytes)
	}
	for _, t := range s.Tables {
		switch {
		case t.Scope == nil || t.Scope.textual():
		case t.Scope.Type == "uuid":
			if !uuidForm.MatchString(scope) {
				return errors.New("scope must be a UUID")
			}
		default:
			size := 8 * int(t.Scope.Type[len("int")]-'0')
			if _, err := strconv.ParseInt(scope, 10, size); err != nil {
				return fmt.Errorf("scope must be a %d-bit integer", size)
			}
		}
	}
	return nil
}
