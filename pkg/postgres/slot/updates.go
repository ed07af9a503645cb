package slot

import (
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

// Postgres refuses to update a published table that has no replica identity. Whoever owns the publication can lift that at once,
// and with no lock on the table, by publishing only inserts. Taking the table out would do too, but only its owner could put it back.
const (
	allActions     = "publish = 'insert, update, delete, truncate'"
	withoutUpdates = "publish = 'insert, truncate'"
)

// Publication is the state of the deployment's publication.
type Publication struct {
	Name   string
	Exists bool
	// Comment begins with PublicationMark if Vacancy made it. Any other may have other subscribers, and is never altered.
	Comment string
	Owned   bool // by this role, which may therefore alter it
	Updates bool // it publishes updates or deletes
	Hazard  *Hazard

	owner, database string // quoted
}

// Ours reports whether Vacancy made the publication.
func (p Publication) Ours() bool { return strings.HasPrefix(p.Comment, PublicationMark) }

// readPublication leaves out the Hazard.
func readPublication(ctx context.Context, in catalog.Reader) (Publication, error) {
	p := Publication{Name: in.DB.Name()}
	err := in.QueryRow(ctx, `SELECT true, coalesce(obj_description(oid, 'pg_publication'), ''), pg_has_role(pubowner, 'USAGE'),
		  pubupdate OR pubdelete, pubowner::regrole::text, quote_ident(current_database())
		FROM pg_catalog.pg_publication WHERE pubname = $1`, p.Name).Scan(&p.Exists, &p.Comment, &p.Owned, &p.Updates, &p.owner, &p.database)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return p, fmt.Errorf("read publication %s: %w", p.Name, err)
	}
	return p, nil
}

// ReadPublication reads the publication, and looks for a hazard among its members and tables.
func ReadPublication(ctx context.Context, in catalog.Reader, tables []table.Table) (p Publication, err error) {
	if p, err = readPublication(ctx, in); err == nil && p.Exists {
		p.Hazard, err = findHazard(ctx, in, tables, false)
	}
	return p, err
}

// Harm returns why the publication makes the application's UPDATE or DELETE fail, with a cure, or nil if it does not.
func (p Publication) Harm() error {
	if p.Hazard == nil || !p.Updates {
		return nil
	}
	return p.Hazard.explain("publication " + p.Name + " makes the application's UPDATE and DELETE fail")
}

// Paused returns why updates must stay unpublished, with a cure, or nil.
func (p Publication) Paused() error {
	if p.Hazard == nil || p.Updates {
		return nil
	}
	return p.Hazard.explain("updates are not published, and no filter can answer")
}

// NeedsTending reports whether Tend would turn updates on or off, given the right to. That right can come with no change to the publication.
func (p Publication) NeedsTending() bool { return p.Ours() && p.Updates == (p.Hazard != nil) }

// CheckOwned says why this role could not turn updates off, with a cure, or returns nil.
func (p Publication) CheckOwned(db *primary.DB) error {
	const effect = "so if a table in it lost its primary key, the application's UPDATE and DELETE would fail until a person acted"
	switch {
	case !p.Exists || p.Ours() && p.Owned:
		return nil
	case !p.Ours():
		return cure.With(fmt.Errorf("publication %s was not made by Vacancy, which will not alter it, %s", p.Name, effect), "choose another --name")
	}
	return cure.With(fmt.Errorf("role %s does not own publication %s, %s", db.Role(), p.Name, effect),
		"as an administrator, run %s", strings.Join(HandOverSQL(p.Name, p.database, p.owner, db.Role()), "; "))
}

// HandOverSQL returns the statements that pass a publication from the tables' owner to the role that serves. The owner
// stays able to attach, and the role gains nothing of the owner's. All but the publication's name must be quoted already.
func HandOverSQL(publication, database, owner, role string) []string {
	return []string{
		"GRANT " + role + " TO " + owner,
		"GRANT CREATE ON DATABASE " + database + " TO " + role,
		"ALTER PUBLICATION " + table.Quote(publication) + " OWNER TO " + role,
		"REVOKE CREATE ON DATABASE " + database + " FROM " + role,
	}
}

// Tend has the publication publish updates and deletes just if they are wanted and would do no harm. It returns the publication
// as it then is. It changes nothing unless Postgres process holder has the slot.
func Tend(ctx context.Context, db *primary.DB, tables []table.Table, holder uint32, wanted bool) (p Publication, err error) {
	err = ddl(ctx, db, "alter", "let this role own the publication", func(tx pgx.Tx) error {
		if p, err = ReadPublication(ctx, catalog.Reader{Querier: tx, DB: db}, tables); err != nil {
			return err
		}
		actions, updates := withoutUpdates, wanted && p.Hazard == nil
		if updates {
			actions = allActions
		}
		if !p.Ours() || !p.Owned || p.Updates == updates {
			return nil
		}
		held, err := tx.Exec(ctx, `SELECT FROM pg_catalog.pg_replication_slots WHERE slot_name = $1 AND active_pid = $2`, p.Name, holder)
		if err != nil || held.RowsAffected() == 0 {
			return err
		}
		p.Updates = updates
		_, err = tx.Exec(ctx, fmt.Sprintf("ALTER PUBLICATION %s SET (%s)", table.Quote(p.Name), actions))
		return err
	})
	return p, err
}
