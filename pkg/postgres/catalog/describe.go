// Package catalog reads from Postgres's catalogs what the watched tables are, and which state each is in. It changes nothing.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// Reader reads the catalogs for one deployment, through a pool or in one snapshot.
type Reader struct {
	primary.Querier
	DB *primary.DB
}

// Now returns a reader each of whose statements has a snapshot of its own.
func Now(db *primary.DB) Reader { return Reader{db.Control(), db} }

// InSnapshot calls read with a reader for which the catalogs stand still, as primary.DB.InSnapshot does.
func InSnapshot(ctx context.Context, db *primary.DB, read func(Reader) error) error {
	return db.InSnapshot(ctx, func(q primary.Querier) error { return read(Reader{q, db}) })
}

// Describe resolves specs against the catalogs. With none, it describes Vacancy's own table. It fails only
// if no namespace can be described, and only then waits for a locked table. The others have a Problem.
func Describe(ctx context.Context, db *primary.DB, specs []table.Spec) (*table.Deployment, error) {
	for deadline := time.Now().Add(primary.QueryTimeout); ; {
		d, err := describeEach(ctx, db, specs)
		if err != nil {
			return nil, err
		}
		if len(d.Tables) > 0 {
			db.SetTurns(d.Locks().Turns())
			return d, nil
		}
		err = table.InNamespace(d.Namespaces[0].Name, d.Namespaces[0].Problem)
		if !primary.Locked(err) || time.Now().After(deadline) || !wait.Sleep(ctx, primary.LockPatience) {
			return nil, err
		}
	}
}

func describeEach(ctx context.Context, db *primary.DB, specs []table.Spec) (_ *table.Deployment, err error) {
	if len(specs) == 0 {
		specs = []table.Spec{{}}
	}
	d := &table.Deployment{Own: specs[0].Own()}
	if d.Subject, err = Subject(ctx, db); err != nil {
		return nil, err
	}
	if d.Own {
		if err := CheckOwn(ctx, db); err != nil {
			return nil, err
		}
		specs = slices.Clone(specs[:1])
		specs[0].Table, specs[0].Column = table.OwnTable, table.OwnColumn
	}
	for _, spec := range specs {
		if d.Namespace(spec.Namespace) == nil {
			d.Namespaces = append(d.Namespaces, &table.Namespace{Name: spec.Namespace, Description: &table.Description{}})
		}
		n := d.Namespace(spec.Namespace)
		n.Specs = append(n.Specs, spec)
		d.MayDiffer = d.MayDiffer || len(d.Namespaces) > 1 || spec.Scope != "" || spec.Optional || spec.Key
	}
	for _, n := range d.Namespaces {
		var described *table.Description
		n.Problem = InSnapshot(ctx, db, func(in Reader) (err error) {
			described, err = in.Draft(ctx, n.Specs)
			return err
		})
		if n.Problem == nil {
			n.Problem = Complete(ctx, db, described)
		}
		if n.Problem == nil {
			n.Description = described
		}
	}
	return d.With(d.Namespaces), nil
}

// Subject returns the one that a filter of db must have.
func Subject(ctx context.Context, db *primary.DB) (string, error) {
	server := wire.Server{Key: namekey.Version}
	var encoding string
	err := db.Control().QueryRow(ctx, `SELECT system_identifier, current_database(), current_setting('server_encoding')
		FROM pg_catalog.pg_control_system()`).Scan(&server.Cluster, &server.Database, &encoding)
	if err != nil {
		return "", fmt.Errorf("identify the database: %w", err)
	}
	if encoding != "UTF8" {
		return "", cure.With(fmt.Errorf("database %s is encoded in %s, not UTF8", table.Quote(server.Database), encoding),
			"dump it and restore it into a database created with ENCODING 'UTF8'")
	}
	return server.Subject(), nil
}

// Draft reads what the catalogs say of a namespace. Complete must follow, outside the snapshot.
func (in Reader) Draft(ctx context.Context, specs []table.Spec) (_ *table.Description, err error) {
	s := &table.Description{Specs: slices.Clone(specs)}
	var missing error
	for i, spec := range specs {
		t, err := in.describeTable(ctx, spec)
		if t.OID != 0 {
			s.Specs[i].Pin(t)
		}
		switch {
		case spec.Optional && errors.Is(err, errMissing) && t.Column.Name == "": // and not just its scope or id
			if t, err = in.describeAbsent(ctx, t); err != nil {
				return nil, err
			}
			s.Absent, missing = append(s.Absent, t), cmp.Or(missing, explainProblem(t, noColumn))
			continue
		case err != nil:
			return nil, err
		case slices.ContainsFunc(s.Tables, func(other table.Table) bool { return t.SameColumn(other) && other.Spec.Held == spec.Held }):
			return nil, cure.With(fmt.Errorf("%s is named twice", t), "give each column once, joining its conditions with OR in --where")
		}
		s.Tables = append(s.Tables, t)
	}
	if len(s.Tables) == 0 {
		return nil, fmt.Errorf("at least one of its tables must exist: %w", missing)
	}
	if specs[0].Remember {
		if s.CacheID, err = in.cacheID(ctx, s.Tables); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Complete has Postgres plan a draft's statements, which locks its tables, and finishes it.
func Complete(ctx context.Context, db *primary.DB, draft *table.Description) error {
	for i := range draft.Tables {
		if err := tryTable(ctx, db, &draft.Tables[i]); err != nil {
			return err
		}
	}
	return draft.Finish()
}

// checkAbsent refuses a column that exists where this role does not look. Postgres leaves a
// schema out of search_path, with no error, if the role may not use it.
func (in Reader) checkAbsent(ctx context.Context, t table.Table) error {
	var schema string
	err := in.QueryRow(ctx, t.StillAbsentSQL("n.nspname")).Scan(&schema)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("look for table %s: %w", t.Spec.Table, err)
	}
	return cure.With(fmt.Errorf("optional table %s exists in schema %s, where this role does not find it", t.Spec.Table, table.Quote(schema)),
		"write the table with its schema and, if that is %[1]s, run GRANT USAGE ON SCHEMA %[1]s TO %[2]s", table.Quote(schema), in.DB.Role())
}

// ErrNotMigrated means that Vacancy's own table does not exist yet.
var ErrNotMigrated = errors.New("table users does not exist")

// CheckOwn makes sure that the table called users is Vacancy's. An
// application's table of that name must never be written to.
func CheckOwn(ctx context.Context, db *primary.DB) error {
	var exists bool
	var comment string
	err := db.Control().QueryRow(ctx, `SELECT t IS NOT NULL, coalesce(obj_description(t, 'pg_class'), '')
		FROM to_regclass($1) t`, table.OwnTable).Scan(&exists, &comment)
	switch {
	case err != nil:
		return fmt.Errorf("look for table users: %w", err)
	case !exists:
		return cure.With(ErrNotMigrated, "run `vacancy migrate` to create it, or name your own table with --table and --column")
	case comment != table.OwnComment:
		return cure.With(errors.New("table users was not made by Vacancy"), "to watch it, run `vacancy serve --table users --column NAME`")
	}
	return nil
}

// describeAbsent names an optional column that does not exist. t has what was found of its table.
func (in Reader) describeAbsent(ctx context.Context, t table.Table) (table.Table, error) {
	var path, column []string
	err := in.QueryRow(ctx, `SELECT parse_ident($1)::name[], parse_ident($2)::name[]`, t.Spec.Table, t.Spec.Column).
		Scan(&path, &column)
	if err != nil || len(column) != 1 {
		return t, cure.With(fmt.Errorf("%s is not a table, or %s is not a column", t.Spec.Table, t.Spec.Column), MissingCure)
	}
	if t.OID == 0 {
		path = append([]string{""}, path...)
		t.Schema, t.Name = path[len(path)-2], path[len(path)-1]
	}
	t.Column, t.Absent, t.Rule.Deterministic = table.Column{Name: column[0]}, true, true
	return t, in.checkAbsent(ctx, t)
}
