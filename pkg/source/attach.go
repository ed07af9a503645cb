package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
)

// A publication's comment marks it as Vacancy's and says what it is for.
const publicationMark = "Vacancy v1: "

const attachCure = "run `vacancy attach` once as the table's owner, who also needs CREATE on the database"

// publication returns the comment on the deployment's publication.
func (db *DB) publication(ctx context.Context, q querier) (comment string, exists bool, err error) {
	err = q.QueryRow(ctx, `SELECT coalesce(obj_description(oid, 'pg_publication'), '')
		FROM pg_catalog.pg_publication WHERE pubname = $1`, db.name).Scan(&comment)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("read publication %s: %w", db.name, err)
	}
	return comment, true, nil
}

// AttachedAs reports whether the deployment's publication was made for just the columns of s.
func (db *DB) AttachedAs(ctx context.Context, s *Source) (bool, error) {
	comment, _, err := db.publication(ctx, db.control)
	return comment == publicationMark+s.columns(), err
}

// Change says when a deployment that watches other columns may be changed.
type Change int

// The choices.
const (
	Never      Change = iota
	IfSomeStay        // at least one column is kept, so it is likely the same deployment
	Always
)

// AttachSQL returns the statements that Attach would run: none if s is attached.
func (db *DB) AttachSQL(ctx context.Context, s *Source, change Change) ([]string, error) {
	return db.attachSQL(ctx, db.control, s, change)
}

func (db *DB) attachSQL(ctx context.Context, q querier, s *Source, change Change) ([]string, error) {
	comment, exists, err := db.publication(ctx, q)
	if err != nil {
		return nil, err
	}
	mark := publicationMark + s.columns()
	purpose, ours := strings.CutPrefix(comment, publicationMark)
	other := ours && comment != mark
	if other && change != Always {
		if other, err = db.mayRepurpose(ctx, q, s, purpose, change); err != nil {
			return nil, err
		}
		if !other && s.mayDiffer {
			return nil, nil // the tables that are published get their filter, and status names the others
		}
	}
	unpublished, err := unstreamed(ctx, q, s, db.name)
	if err != nil {
		return nil, err
	}
	var version int
	var quotedMark string
	var hasOptions, omitsGenerated, owned bool
	err = q.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, quote_literal($1::text),
		  coalesce(pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot, false),
		  coalesce(to_jsonb(p) ->> 'pubgencols' <> 's', false), coalesce(pg_has_role(pubowner, 'USAGE'), false)
		FROM (SELECT) one LEFT JOIN pg_catalog.pg_publication p ON pubname = $2`,
		mark, db.name).Scan(&version, &quotedMark, &hasOptions, &omitsGenerated, &owned)
	if err != nil {
		return nil, fmt.Errorf("read publication %s: %w", db.name, err)
	}
	// A publication that streams s whole may need its options set even so: pg_upgrade to 18 leaves generated
	// columns unpublished. Until that does harm, it is no reason to turn away a role that cannot mend it.
	problem := unpublished
	switch {
	case problem != nil || other:
	case !omitsGenerated:
		return nil, nil
	case !ours || !owned:
		if problem, err = db.findHarm(ctx, q, s.Tables, false); problem == nil {
			return nil, err
		}
	}
	if exists && !ours {
		return nil, hint.With(fmt.Errorf("publication %s was not made by Vacancy, and does not suit it (%s)", db.name, problem.Error()),
			"choose another --name")
	}
	// Whole rows: a column list or row filter that does not suit the replica
	// identity fails the application's updates, and blocks ALTER COLUMN TYPE.
	options := "publish = 'insert, update, delete, truncate', publish_via_partition_root = true"
	if version >= 180000 {
		// From 18 on, so does an unpublished generated column in the identity.
		options += ", publish_generated_columns = stored"
	}
	var tables []string
	for _, t := range s.Tables {
		if !slices.Contains(tables, t.SQL()) {
			tables = append(tables, t.SQL())
		}
	}
	name, list := quote(db.name), strings.Join(tables, ", ")
	setOptions := fmt.Sprintf("ALTER PUBLICATION %s SET (%s)", name, options)
	setTables := fmt.Sprintf("ALTER PUBLICATION %s SET TABLE %s", name, list)
	setMark := fmt.Sprintf("COMMENT ON PUBLICATION %s IS %s", name, quotedMark)
	if exists {
		var statements []string
		if other || unpublished != nil {
			statements = append(statements, setTables)
		}
		// Setting them gives every column a new source id, even if they stay as they are.
		if !hasOptions || omitsGenerated {
			statements = append(statements, setOptions)
		}
		if other {
			statements = append(statements, setMark)
		}
		return statements, nil
	}
	return []string{fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH (%s)", name, list, options), setMark}, nil
}

// mayRepurpose says whether to make a publication fit s, when its comment names other columns. It
// fails if that is likely another deployment's. A named column that is gone, as after a rename, is no sign of one.
func (db *DB) mayRepurpose(ctx context.Context, q querier, s *Source, purpose string, change Change) (bool, error) {
	var watched []string
	var owned bool
	err := q.QueryRow(ctx, `SELECT pg_has_role(pubowner, 'USAGE'), ARRAY(
		  SELECT name FROM pg_catalog.pg_publication_rel JOIN pg_catalog.pg_class c ON c.oid = prrelid
		  JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace JOIN pg_catalog.pg_attribute ON attrelid = prrelid,
		  format('"%s"."%s"."%s"', replace(nspname, '"', '""'), replace(relname, '"', '""'), replace(attname, '"', '""')) name
		  WHERE prpubid = p.oid AND position(name IN $2) > 0)
		FROM pg_catalog.pg_publication p WHERE pubname = $1`, db.name, purpose).Scan(&owned, &watched)
	if err != nil {
		return false, fmt.Errorf("read publication %s: %w", db.name, err)
	}
	// Some of the columns that it names are gone, and s has all the rest.
	renamed := len(watched) <= strings.Count(purpose, `", "`) &&
		!slices.ContainsFunc(watched, func(name string) bool { return !strings.Contains(s.columns(), name) })
	someStay := slices.ContainsFunc(s.all(), func(t Table) bool { return strings.Contains(purpose, t.String()) })
	switch {
	case change == IfSomeStay && (someStay || len(watched) == 0):
		return true, nil
	case s.mayDiffer && (someStay || len(watched) == 0):
		return false, nil // other workers may have other namespaces
	case renamed:
		return owned, nil
	}
	return false, hint.With(fmt.Errorf("deployment %s already watches %s", db.name, purpose),
		"choose another --name or, to change that deployment, run `vacancy attach --replace` with these settings")
}

// LockTimeoutSQL opens each of Vacancy's DDL transactions, so that none holds up
// the application for long while it waits.
const LockTimeoutSQL = "SET LOCAL lock_timeout = '2s'"

// ddl runs change in a transaction, one deployment process at a time.
func (db *DB) ddl(ctx context.Context, action, asOwner string, change func(pgx.Tx) error) error {
	const wait = `SELECT set_config('lock_timeout', '0', true), pg_advisory_xact_lock(hashtext('vacancy'), hashtext($1))`
	err := pgx.BeginFunc(ctx, db.control, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, wait, db.name); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, LockTimeoutSQL); err != nil {
			return err
		}
		return change(tx)
	})
	if Code(err) != "" {
		err = fmt.Errorf("%s publication %s: %w", action, db.name, err)
	}
	switch Code(err) {
	case insufficientPrivilege:
		return hint.With(err, "%s", asOwner)
	case lockNotAvailable:
		return hint.With(err, "try again when the table is not being vacuumed or altered")
	}
	return err
}

// Attach publishes s, which must have passed DiagnoseTables, and returns the statements that it ran.
func (db *DB) Attach(ctx context.Context, s *Source, change Change) (statements []string, err error) {
	err = db.ddl(ctx, "attach", attachCure, func(tx pgx.Tx) error {
		if statements, err = db.attachSQL(ctx, tx, s, change); err != nil {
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

// DiagnosePublication says whether s is attached and unharmed, or else whether
// this role may attach it.
func (db *DB) DiagnosePublication(ctx context.Context, s *Source) Finding {
	const check = "publication"
	statements, err := db.AttachSQL(ctx, s, Never)
	if err != nil {
		return Failed(check, err)
	}
	if harm, err := db.Harm(ctx, s); harm != nil || err != nil {
		return Failed(check, cmp.Or(harm, err))
	}
	if len(statements) == 0 {
		return Finding{Check: check, Level: OK, Detail: "attached as " + db.name}
	}
	problem, err := unstreamed(ctx, db.control, s, db.name)
	if err != nil {
		return Failed(check, err)
	}
	if problem == nil {
		const detail = "attached, but a generated column in the replica identity would make the application's UPDATE and DELETE fail"
		return Finding{check, Warning, detail, attachCure}
	}
	tables := make([]uint32, len(s.Tables))
	for i, t := range s.Tables {
		tables[i] = t.oid
	}
	var allowed bool
	err = db.control.QueryRow(ctx, `SELECT bool_and(pg_has_role(relowner, 'USAGE')) AND has_database_privilege(current_database(), 'CREATE')
		FROM pg_catalog.pg_class WHERE oid = ANY ($1)`, tables).Scan(&allowed)
	switch {
	case err != nil:
		return Failed(check, fmt.Errorf("read the table's owner: %w", err))
	case !allowed:
		return Finding{check, Failure, "not attached, and this role may not publish the table", attachCure}
	}
	return Finding{Check: check, Level: OK, Detail: "not attached yet: `vacancy attach` or the first `vacancy serve` will do it"}
}
