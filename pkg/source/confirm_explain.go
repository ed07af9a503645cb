package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/hint"
)

// CheckIndexes returns an error, with its cure, if look-ups scan one of the tables.
func (s *Source) CheckIndexes() error {
	for _, t := range s.Tables {
		if !t.Indexed {
			return hint.With(fmt.Errorf("no index serves the look-ups, so each one scans %s", t.SQL()), "run %s", t.indexSQL())
		}
	}
	return nil
}

// ExplainLookup adds the cure to the error of a confirming query.
func (w *Watch) ExplainLookup(err error) error {
	var tables []string
	for _, spec := range w.specs {
		if !slices.Contains(tables, spec.Table) {
			tables = append(tables, spec.Table)
		}
	}
	switch code := Code(err); {
	case hint.Of(err) != "":
		return err
	case code == insufficientPrivilege:
		return hint.With(err, "run GRANT SELECT ON %s TO %s; under row security, the role also needs BYPASSRLS", strings.Join(tables, ", "), w.db.role())
	case strings.HasPrefix(code, "42"), strings.HasPrefix(code, "3F"): // a table, column or schema is not as it was
		return hint.With(err, "undo that change, or run `vacancy detach` and start again with the new --table, --column and --where")
	case strings.HasPrefix(code, "22"): // values that come with a check have been vetted
		return hint.With(err, "a value in --where no longer fits its column, as after an enum's label is renamed: undo that, or mend --where")
	case code == queryCanceled, errors.Is(err, context.DeadlineExceeded):
		return hint.With(err, "check that Postgres can be reached, that nothing has locked the table, and with `vacancy doctor` that an index serves it")
	}
	return hint.With(err, "check that Postgres is running and takes this login; `vacancy doctor` says more")
}

const queryCanceled = "57014"
