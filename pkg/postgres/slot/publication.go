package slot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// PublicationMark begins a publication's comment, which marks it as Vacancy's and says what it is for.
const PublicationMark = "Vacancy v1: "

// AttachCure says who may attach.
const AttachCure = "run `vacancy attach` once as the table's owner, who also needs CREATE on the database"

// AttachedAs reports whether the deployment's publication was made for just the columns of s.
func AttachedAs(ctx context.Context, db *primary.DB, s *table.Deployment) (bool, error) {
	p, err := readPublication(ctx, catalog.Now(db))
	return p.Comment == PublicationMark+s.Columns(), err
}

// Change says when a deployment that watches other columns may be changed.
type Change int

// The choices.
const (
	Never      Change = iota
	IfSomeStay        // at least one column is kept, so it is likely the same deployment
	Always
)

// Request says how far an attach may go.
type Request struct {
	// Change of Always also takes over a slot that nothing shows to be Vacancy's.
	Change Change
	// Resume publishes updates again, where that does no harm. A process that serves leaves that to whoever holds the slot.
	Resume bool
}

// AttachSQL returns the statements that Attach would run: none if s is attached.
func AttachSQL(ctx context.Context, db *primary.DB, s *table.Deployment, r Request) ([]string, error) {
	return attachSQL(ctx, catalog.Now(db), s, r)
}

func attachSQL(ctx context.Context, in catalog.Reader, s *table.Deployment, r Request) ([]string, error) {
	p, err := ReadPublication(ctx, in, s.Tables)
	if err != nil {
		return nil, err
	}
	// A slot counts as Vacancy's if a publication has its name. So before making one, make sure that no other program has such a slot.
	if !p.Exists && r.Change != Always {
		if err := checkUnclaimed(ctx, in.DB); err != nil {
			return nil, err
		}
	}
	mark := PublicationMark + s.Columns()
	other := p.Ours() && p.Comment != mark
	if other && r.Change != Always {
		other, err = mayRepurpose(ctx, in, s, strings.TrimPrefix(p.Comment, PublicationMark), r.Change)
		if err != nil || !other && s.MayDiffer {
			return nil, err // the tables that are published get their filter, and status names the others
		}
	}
	unpublished, err := in.Unstreamed(ctx, &s.Set)
	if err != nil {
		return nil, err
	}
	if p.Ours() && !p.Updates && errors.Is(unpublished, catalog.ErrUpdatesOff) {
		unpublished = nil
	}
	var version int
	var quotedMark string
	var allOn, viaRoot, omitsGenerated bool
	err = in.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, quote_literal($1::text),
		  coalesce(pubinsert AND pubupdate AND pubdelete AND pubtruncate, false), coalesce(pubviaroot, false),
		  coalesce(to_jsonb(p) ->> 'pubgencols' <> 's', false)
		FROM (SELECT) one LEFT JOIN pg_catalog.pg_publication p ON pubname = $2`,
		mark, p.Name).Scan(&version, &quotedMark, &allOn, &viaRoot, &omitsGenerated)
	if err != nil {
		return nil, fmt.Errorf("read publication %s: %w", p.Name, err)
	}
	// pg_upgrade to 18 leaves generated columns unpublished. Until that does harm, it is no reason to turn away a role that cannot mend it.
	omitsGenerated = omitsGenerated && (p.Ours() && p.Owned || p.Hazard != nil && p.Hazard.code == storedColumn && (p.Updates || r.Resume))
	if p.Exists && !p.Ours() {
		if unpublished == nil && !omitsGenerated {
			return nil, nil
		}
		return nil, cure.With(fmt.Errorf("publication %s was not made by Vacancy, and does not suit it (%s)", p.Name, cmp.Or(unpublished, p.Harm()).Error()),
			"choose another --name")
	}

	// Whole rows: a column list or row filter that does not suit the replica
	// identity fails the application's updates, and blocks ALTER COLUMN TYPE.
	options := "publish_via_partition_root = true"
	if version >= 180000 {
		// From 18 on, so does an unpublished generated column in the identity.
		options += ", publish_generated_columns = stored"
	}
	name, list := table.Quote(p.Name), s.TableList()
	setMark := fmt.Sprintf("COMMENT ON PUBLICATION %s IS %s", name, quotedMark)
	if !p.Exists {
		return []string{fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (%s, %s)", name, list, allActions, options), setMark}, nil
	}
	var statements []string
	hazard, setsTables := p.Hazard, other || unpublished != nil
	if setsTables {
		statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s SET TABLE %s", name, list))
		if hazard, err = findHazard(ctx, in, s.Tables, true); err != nil {
			return nil, err
		}
	}
	harmless := hazard == nil || hazard.code == storedColumn // which the options cure
	// Setting options gives every column a new source id, even if they stay as they are.
	switch {
	case !allOn && harmless && (p.Updates && setsTables || !p.Updates && r.Resume):
		statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s SET (%s, %s)", name, allActions, options))
	case !viaRoot && setsTables || omitsGenerated:
		statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s SET (%s)", name, options))
	}
	if other {
		statements = append(statements, setMark)
	}
	return statements, nil
}

// mayRepurpose says whether to make a publication fit s, when its comment names other columns. It
// fails if that is likely another deployment's. A named column that is gone, as after a rename, is no sign of one.
func mayRepurpose(ctx context.Context, in catalog.Reader, s *table.Deployment, purpose string, change Change) (bool, error) {
	db := in.DB
	var watched []string
	var owned bool
	err := in.QueryRow(ctx, `SELECT pg_has_role(pubowner, 'USAGE'), ARRAY(
		  SELECT name FROM pg_catalog.pg_publication_rel JOIN pg_catalog.pg_class c ON c.oid = prrelid
		  JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace JOIN pg_catalog.pg_attribute ON attrelid = prrelid,
		  format('"%s"."%s"."%s"', replace(nspname, '"', '""'), replace(relname, '"', '""'), replace(attname, '"', '""')) name
		  WHERE prpubid = p.oid AND position(name IN $2) > 0)
		FROM pg_catalog.pg_publication p WHERE pubname = $1`, db.Name(), purpose).Scan(&owned, &watched)
	if err != nil {
		return false, fmt.Errorf("read publication %s: %w", db.Name(), err)
	}
	// Some of the columns that it names are gone, and s has all the rest.
	renamed := len(watched) <= strings.Count(purpose, `", "`) &&
		!slices.ContainsFunc(watched, func(name string) bool { return !strings.Contains(s.Columns(), name) })
	someStay := slices.ContainsFunc(s.All(), func(t table.Table) bool { return strings.Contains(purpose, t.String()) })
	switch {
	case change == IfSomeStay && (someStay || len(watched) == 0):
		return true, nil
	case s.MayDiffer && (someStay || len(watched) == 0):
		return false, nil // other workers may have other namespaces
	case renamed:
		return owned, nil
	}
	return false, cure.With(fmt.Errorf("deployment %s already watches %s", db.Name(), purpose),
		"choose another --name or, to change that deployment, run `vacancy attach --replace` with these settings")
}

// LockTimeoutSQL opens each of Vacancy's DDL transactions, so that none holds up
// the application for long while it waits.
const LockTimeoutSQL = "SET LOCAL lock_timeout = '2s'"

// ddl runs change in a transaction, one deployment process at a time.
func ddl(ctx context.Context, db *primary.DB, action, asOwner string, change func(pgx.Tx) error) error {
	const wait = `SELECT set_config('lock_timeout', '0', true), pg_advisory_xact_lock(hashtext('vacancy'), hashtext($1))`
	err := pgx.BeginFunc(ctx, db.Control(), func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, wait, db.Name()); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, LockTimeoutSQL); err != nil {
			return err
		}
		return change(tx)
	})
	if primary.Code(err) != "" {
		err = fmt.Errorf("%s publication %s: %w", action, db.Name(), err)
	}
	switch primary.Code(err) {
	case primary.InsufficientPrivilege:
		return cure.With(err, "%s", asOwner)
	case primary.LockNotAvailable:
		return cure.With(err, "try again when the table is not being vacuumed or altered")
	}
	return err
}

// Attach publishes s, which must have passed Tables, and returns the statements that it ran.
func Attach(ctx context.Context, db *primary.DB, s *table.Deployment, r Request) (statements []string, err error) {
	err = ddl(ctx, db, "attach", AttachCure, func(tx pgx.Tx) error {
		if statements, err = attachSQL(ctx, catalog.Reader{Querier: tx, DB: db}, s, r); err != nil {
			return err
		}
		for _, statement := range statements {
			if _, err := tx.Exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
	return statements, err
}
