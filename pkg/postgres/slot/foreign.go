package slot

import (
	"context"
	"fmt"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/wait"
)

// ForeignError means that the deployment's name is taken by a slot which Vacancy cannot tell is its own.
type ForeignError struct {
	Name string
	// Database and Plugin are both empty for a physical slot. Database is also empty for a pgoutput slot of this database.
	Database, Plugin string
	InUse            bool
}

func (e ForeignError) Error() string {
	switch {
	case e.Plugin != "pgoutput":
		return fmt.Sprintf("slot %s belongs to another program", e.Name)
	case e.Database != "":
		return fmt.Sprintf("slot %s belongs to database %s", e.Name, table.Quote(e.Database))
	}
	return fmt.Sprintf("slot %s has no publication of Vacancy's beside it, so it may be another program's", e.Name)
}

// MayBeLeft reports whether it may be this deployment's after all, and unread, as when two databases have swapped names.
func (e ForeignError) MayBeLeft() bool { return e.Plugin == "pgoutput" && e.Database != "" && !e.InUse }

func (e ForeignError) cured() error {
	switch {
	case e.MayBeLeft():
		return cure.With(e, "no one reads it, so it keeps WAL; if Vacancy left it there, as after a restore, "+
			"run `vacancy detach --name %s` on that database; otherwise choose another --name", e.Name)
	case e.Plugin == "pgoutput" && e.Database == "":
		return cure.With(e, "choose another --name or, if it was made for Vacancy, as by Patroni, run `vacancy attach --replace`")
	}
	return cure.With(e, "choose another --name")
}

// CheckOwner fails if the slot exists, and nothing shows it to be Vacancy's.
func (s State) CheckOwner(db *primary.DB) error {
	if !s.Exists || s.Vouched {
		return nil
	}
	return ForeignError{Name: db.Name(), Plugin: "pgoutput", InUse: s.Holder != 0}.cured()
}

// checkUnclaimed is CheckOwner, with patience for a worker that is between two sessions.
func checkUnclaimed(ctx context.Context, db *primary.DB) error {
	const patience, pause = 2500 * time.Millisecond, 50 * time.Millisecond
	for began := time.Now(); ; wait.Sleep(ctx, pause) {
		state, err := Read(ctx, db)
		if err != nil {
			return err
		}
		if err = state.CheckOwner(db); err == nil || time.Since(began) > patience {
			return err
		}
	}
}
