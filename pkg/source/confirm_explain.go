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

// ErrVoid means that a look-up found something that its statement assumes to be no longer so.
var ErrVoid = errors.New("an optional column has come to exist, or the session's time zone has changed")

// Outdated reports whether a look-up failed because its tables are not as they were described.
func Outdated(err error) bool {
	code := Code(err)
	return errors.Is(err, ErrVoid) || strings.HasPrefix(code, "42") || strings.HasPrefix(code, "3F")
}

// Locked reports whether a statement gave up waiting for a lock.
func Locked(err error) bool { return Code(err) == lockNotAvailable }

// ExplainLookup adds the cure to the error of one namespace's confirming query.
func (w *Watch) ExplainLookup(s *Source, err error) error {
	var tables []string
	for _, t := range s.Tables {
		if !slices.Contains(tables, t.SQL()) {
			tables = append(tables, t.SQL())
		}
	}
	switch code := Code(err); {
	case hint.Of(err) != "":
		return err
	case Outdated(err) && s.problem != nil:
		return s.problem // which is what doctor and serve would say
	case code == insufficientPrivilege:
		return hint.With(err, "run GRANT SELECT ON %s TO %s; under row security, the role also needs BYPASSRLS",
			strings.Join(tables, ", "), w.db.role())
	case Outdated(err):
		return hint.With(err, missingCure)
	case Locked(err):
		return hint.With(err, "end the transaction that has locked the table")
	case strings.HasPrefix(code, "22"): // values that come with a check have been vetted
		return hint.With(err, "a value in --where no longer fits its column, as after an enum's label is renamed: undo that, or mend --where")
	case code == queryCanceled, errors.Is(err, context.DeadlineExceeded):
		return hint.With(err,
			"check that Postgres can be reached, that nothing has locked the table, and with `vacancy doctor` that an index serves it")
	}
	return hint.With(err, "check that Postgres is running and takes this login; `vacancy doctor` says more")
}

const queryCanceled = "57014"
