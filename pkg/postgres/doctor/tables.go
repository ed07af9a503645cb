package doctor

import (
	"context"
	"fmt"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Tables checks s, changing nothing. With filtering it includes what a
// filter needs.
func Tables(ctx context.Context, db *primary.DB, s *table.Namespace, filtering bool) (Findings, error) {
	var fs Findings
	for _, t := range s.Tables {
		rule := fmt.Sprintf("%s (%s): %s", t, t.Column.Type, t.Rule.Match)
		if t.Spec.Namespace != "" {
			rule = t.Spec.Namespace + ": " + rule
		}
		if t.Rule.Index != "" {
			rule += ", by index " + t.Rule.Index
		}
		fs = append(fs, Finding{Check: "match rule", Level: OK, Detail: rule})
		for _, warning := range t.Warnings {
			fs = append(fs, Warned("match rule", warning))
		}
		checks, err := catalog.Now(db).Checks(ctx, t)
		if err != nil {
			return nil, err
		}
		for _, check := range checks {
			fs = append(fs, Finding{"constraint", Warning, fmt.Sprintf("%s has %s, so a name reported available may still be refused", t, check),
				"only --name-pattern applies such a rule: give `vacancy serve` one that says the same"})
		}
		fs = append(fs, Finding{Check: "privileges", Level: OK, Detail: "every row of " + t.SQL() + " is readable, whatever its row security"})
		fs.judge("index", t.Indexed, "an index serves the confirming query on "+t.SQL(),
			Warning, "no index serves the confirming query, so each one scans "+t.SQL(), "run "+t.IndexSQL())
		if t.Forgets != nil {
			fs = append(fs, Finding{"cache", Warning, t.Forgets.Error(), cure.Of(t.Forgets)})
		} else if t.Identity != "" {
			fs = append(fs, Finding{Check: "cache", Level: OK, Detail: "the taken names of " + t.SQL() + " can be remembered"})
		}
		if !filtering {
			continue
		}
		problem, err := catalog.Now(db).Unstreamable(ctx, t)
		if err != nil {
			return nil, err
		}
		if problem != nil {
			fs = append(fs, Failed("table", problem))
			continue
		}
		identity, err := diagnoseIdentity(ctx, db, t)
		if err != nil {
			return nil, err
		}
		fs = append(fs, identity)
	}
	if least := s.Specs[0].MinLength; s.Width() > 0 && least > s.Width() {
		detail := fmt.Sprintf("--min-length %d is more than the column's %d characters", least, s.Width())
		fs = append(fs, Finding{"length", Failure, detail, "lower it, or widen the column"})
	}
	return append(fs, diagnoseLocks(s.Locks(), db.Powers())), nil
}

// diagnoseIdentity finds the harm that attaching t would do. If t is published already, a worker must start, to end that harm.
func diagnoseIdentity(ctx context.Context, db *primary.DB, t table.Table) (Finding, error) {
	const check = "replica identity"
	harm, err := slot.WouldHarm(ctx, catalog.Now(db), []table.Table{t})
	if harm == nil {
		return Finding{Check: check, Level: OK, Detail: t.SQL() + " has one"}, err
	}
	var published bool
	err = db.Control().QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_catalog.pg_publication_rel
		JOIN pg_catalog.pg_publication p ON p.oid = prpubid WHERE pubname = $1 AND prrelid = $2)`, db.Name(), t.OID).Scan(&published)
	if published {
		return Finding{check, Warning, "no filter can answer until " + t.SQL() + " has one that can be published", cure.Of(harm)}, nil
	}
	return Failed(check, harm), err
}

func diagnoseLocks(u table.LockUse, can primary.Powers) Finding {
	const check = "locks"
	takes := fmt.Sprintf("a look-up takes %d of the lock table's %d entries", u.Each, u.Entries())
	switch {
	case u.Turns() == 0:
		return Finding{Check: check, Level: OK, Detail: takes}
	case u.Each <= u.Entries()/table.LockShare:
		return Finding{Check: check, Level: OK, Detail: fmt.Sprintf("%s, so the fleet runs %d at a time", takes, u.Turns())}
	}
	return Finding{check, Warning,
		takes + ", which is over a quarter: the fleet runs one at a time, and the application's queries may still run out of locks",
		"on standbys first, " + can.Change("max_locks_per_transaction", fmt.Sprint((table.LockShare*u.Each+u.Sessions-1)/u.Sessions), true) + " and Vacancy"}
}
