package slot

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// ErrInUse means that Detach has removed nothing, because the slot is held.
var ErrInUse = errors.New("the slot is in use")

// Detach removes the deployment's publication and slot, and says what it did.
// They can need different privileges, so failing at one does not spare the other.
func Detach(ctx context.Context, db *primary.DB) (done []string, err error) {
	slot, err := Read(ctx, db)
	if errors.Is(err, ErrForeign) {
		slot, done = State{}, append(done, "Left slot "+db.Name()+", which belongs to another database or program.")
	} else if err != nil {
		return nil, err
	}
	if slot.Holder != 0 {
		return nil, cure.With(fmt.Errorf("%w by process %d", ErrInUse, slot.Holder), "stop every Vacancy worker first")
	}
	comment, published, err := Comment(ctx, db, db.Control())
	if err != nil {
		return done, err
	}
	if published && !strings.HasPrefix(comment, PublicationMark) {
		done = append(done, "Left publication "+db.Name()+", which Vacancy did not make.")
		// A slot bears no mark, and this one may be that publication's subscriber's.
		if slot.Exists {
			done = append(done, fmt.Sprintf("Left slot %s. If it was Vacancy's, it keeps WAL until you run SELECT pg_drop_replication_slot('%[1]s').", db.Name()))
		}
		return done, nil
	}
	// The publication first: without it, no worker makes the slot again.
	if published {
		err = ddl(ctx, db, "drop", "run `vacancy detach` again as the table's owner", func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "DROP PUBLICATION IF EXISTS "+table.Quote(db.Name()))
			return err
		})
		if err == nil {
			done = append(done, "Removed publication "+db.Name()+".")
		}
	}
	if !slot.Exists {
		return done, err
	}
	if slotErr := Drop(ctx, db); slotErr != nil {
		remedy := "the slot keeps WAL until you run `vacancy detach` again, with no worker running, as a role with REPLICATION"
		if err != nil {
			slotErr = fmt.Errorf("%w; %w", err, slotErr)
		}
		if first := cure.Of(err); first != "" {
			remedy = first + "; " + remedy
		}
		return done, cure.With(slotErr, "%s", remedy)
	}
	return append(done, "Removed slot "+db.Name()+"."), err
}
