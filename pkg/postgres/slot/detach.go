package slot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// ErrInUse means that Detach has removed nothing, because the slot is held.
var ErrInUse = errors.New("the slot is in use")

// Detach removes the deployment's slot and publication, and says what it did. With force, it drops the slot though nothing shows
// that to be Vacancy's.
//
// The two can need different roles. The publication is the only sign that the slot is Vacancy's, so it outlasts the slot.
func Detach(ctx context.Context, db *primary.DB, force bool) (done []string, _ error) {
	state, slotErr := Read(ctx, db)
	foreign, isForeign := errors.AsType[ForeignError](slotErr)
	if slotErr != nil && !isForeign {
		return nil, slotErr
	}
	p, err := readPublication(ctx, catalog.Now(db))
	if err != nil {
		return nil, err
	}
	if !isForeign && state.Exists && !p.Ours() && (state.Holder == 0 || !state.Vouched) {
		foreign, isForeign = ForeignError{Name: db.Name(), Plugin: "pgoutput"}, true
	}
	drops := state.Exists && (!isForeign || force)
	switch {
	case drops && state.Holder != 0:
		return nil, cure.With(fmt.Errorf("%w by process %d", ErrInUse, state.Holder), "stop every Vacancy worker first")
	case drops:
		if err := drop(ctx, db, true); err != nil {
			done, emptyErr := empty(ctx, db, p)
			if emptyErr != nil {
				err = fmt.Errorf("%s; %w", cure.Line(emptyErr), err)
			}
			return done, cure.With(err, "the slot keeps WAL until you run `vacancy detach` again, as a role with REPLICATION")
		}
		done, slotErr = append(done, "Removed slot "+db.Name()+"."), nil
	case foreign.MayBeLeft():
		// It is reported as a failure, once all else is done.
	case isForeign:
		done, slotErr = append(done, fmt.Sprintf("Left alone: %s. If it is Vacancy's, `vacancy detach --force` drops it.", foreign)), nil
	}
	said, err := dropPublication(ctx, db, p)
	return append(done, said...), cmp.Or(err, slotErr)
}

const asOwner = "run `vacancy detach` again as the publication's owner"

// members returns the tables of the publication, as SQL names them.
func members(ctx context.Context, db *primary.DB) (tables []string, err error) {
	err = db.Control().QueryRow(ctx, `SELECT ARRAY(SELECT 'ONLY ' || prrelid::regclass FROM pg_catalog.pg_publication_rel
		JOIN pg_catalog.pg_publication p ON p.oid = prpubid WHERE pubname = $1)`, db.Name()).Scan(&tables)
	if err != nil {
		return nil, fmt.Errorf("read publication %s: %w", db.Name(), err)
	}
	return tables, nil
}

// empty takes every table out of the publication, so that it can do no harm while it waits for the slot to go.
func empty(ctx context.Context, db *primary.DB, p Publication) (done []string, _ error) {
	tables, err := members(ctx, db)
	if err != nil || len(tables) == 0 || !p.Ours() {
		return nil, err
	}
	err = ddl(ctx, db, "empty", asOwner, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "ALTER PUBLICATION "+table.Quote(p.Name)+" DROP TABLE "+strings.Join(tables, ", "))
		return err
	})
	if err != nil {
		return nil, err
	}
	return []string{"Emptied publication " + p.Name + ", which stays until the slot is gone."}, nil
}

func dropPublication(ctx context.Context, db *primary.DB, p Publication) (done []string, _ error) {
	switch {
	case !p.Exists:
		return nil, nil
	case !p.Ours():
		return []string{"Left publication " + p.Name + ", which Vacancy did not make."}, nil
	}
	tables, err := members(ctx, db)
	if err != nil {
		return nil, err
	}
	if len(tables) == 0 && !p.Owned {
		return []string{fmt.Sprintf("Left publication %s, which is empty and does nothing. To remove it, %s.", p.Name, asOwner)}, nil
	}
	err = ddl(ctx, db, "drop", asOwner, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "DROP PUBLICATION IF EXISTS "+table.Quote(p.Name))
		return err
	})
	if err != nil {
		return nil, err
	}
	return []string{"Removed publication " + p.Name + "."}, nil
}
