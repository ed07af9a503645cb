package lookup

import (
	"context"
	"errors"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Explain adds the cure to the error of one namespace's confirming query.
func (p *Primary) Explain(s *table.Namespace, err error) error {
	switch code := primary.Code(err); {
	case cure.Of(err) != "":
		return err
	case primary.Outdated(err) && s.Problem != nil:
		return s.Problem // which is what doctor and serve would say
	case code == primary.InsufficientPrivilege:
		return cure.Because(err, "the role may not read the table", "run GRANT SELECT ON %s TO %s; under row security, the role also needs BYPASSRLS",
			s.TableList(), p.db.Role())
	case primary.Outdated(err):
		return cure.Because(err, "a table or column is not as it was", catalog.MissingCure)
	case strings.HasPrefix(code, "22"): // values that come with a check have been vetted
		return cure.Because(err, "a value in --where no longer fits its column, as after an enum's label is renamed", "undo that, or mend --where")
	case code == primary.QueryCanceled, errors.Is(err, context.DeadlineExceeded):
		return cure.Because(err, "Postgres does not answer in time",
			"check that Postgres can be reached, that nothing has locked the table, and with `vacancy doctor` that an index serves it")
	}
	return cure.Or(primary.Explain(err), "a look-up fails", "check that Postgres is running and takes this login; `vacancy doctor` says more")
}
