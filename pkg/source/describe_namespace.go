package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

// Each namespace is described by itself, so that a fault in one stays there.

// Namespace returns the tables of one namespace, or nil if there is no such one.
func (s *Source) Namespace(name string) *Source {
	if s.namespaces == nil && name == "" {
		return s
	}
	return s.namespaces[name]
}

// Namespaces returns their names, in order.
func (s *Source) Namespaces() []string { return slices.Sorted(maps.Keys(s.namespaces)) }

// Problem says why a namespace could not be described when that was last tried, with a cure.
// It keeps any earlier description.
func (s *Source) Problem() error { return s.problem }

// Unusable returns a namespace's Problem if it must answer nothing: it has never been described, and so has
// no tables to ask, or a unique index now refuses names that its earlier description would call available.
func (s *Source) Unusable() error {
	if len(s.Tables) > 0 && !errors.Is(s.problem, errUnknownRule) {
		return nil
	}
	return s.problem
}

// withProblem returns a namespace's part with all that it knows, and why it could not be described again.
func (s *Source) withProblem(problem error) *Source {
	part := *s
	part.problem = problem
	return &part
}

// Only returns the source of some of s's namespaces.
func (s *Source) Only(names ...string) *Source {
	parts := maps.Clone(s.namespaces)
	maps.DeleteFunc(parts, func(name string, _ *Source) bool { return !slices.Contains(names, name) })
	return s.madeOf(parts)
}

// madeOf returns a source like s, with these namespaces.
func (s *Source) madeOf(parts map[string]*Source) *Source {
	whole := &Source{Own: s.Own, mayDiffer: s.mayDiffer, systemID: s.systemID, database: s.database, order: s.order, namespaces: parts}
	whole.plan = new(atomic.Pointer[keptPlan])
	for _, name := range s.order {
		if part := parts[name]; part != nil {
			whole.Tables, whole.absent = append(whole.Tables, part.Tables...), append(whole.absent, part.absent...)
		}
	}
	return whole
}

// Describe resolves specs against the catalogs. With none, it describes Vacancy's own table.
func (db *DB) Describe(ctx context.Context, specs []Spec) (*Source, error) {
	return db.describe(ctx, specs, true)
}

// DescribeAny is Describe, but fails only if no namespace can be described. The others have a Problem.
func (db *DB) DescribeAny(ctx context.Context, specs []Spec) (*Source, error) {
	return db.describe(ctx, specs, false)
}

// describe waits for a locked table only if it would fail without it.
func (db *DB) describe(ctx context.Context, specs []Spec, needAll bool) (*Source, error) {
	for deadline := time.Now().Add(queryTimeout); ; {
		s, err := db.describeEach(ctx, specs)
		if err != nil {
			return nil, err
		}
		for _, name := range s.order {
			err = cmp.Or(err, InNamespace(name, s.namespaces[name].problem))
		}
		if err == nil || !needAll && len(s.Tables) > 0 {
			db.turns.Store(int64(s.locks().turns()))
			return s, nil
		}
		if !Locked(err) || time.Now().After(deadline) || !pace.Sleep(ctx, lockPatience) {
			return nil, err
		}
	}
}

// InNamespace puts the name of a namespace, if it has one, before an error. It returns nil for nil.
func InNamespace(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("namespace %s: %w", name, err)
}

func (db *DB) describeEach(ctx context.Context, specs []Spec) (*Source, error) {
	if len(specs) == 0 {
		specs = []Spec{{}}
	}
	s, err := db.describeDatabase(ctx)
	if err != nil {
		return nil, err
	}
	s.Own = specs[0].Own()
	if s.Own {
		if err := db.CheckOwn(ctx); err != nil {
			return nil, err
		}
		specs = []Spec{{Table: OwnTable, Column: OwnColumn, ID: specs[0].ID, Remember: specs[0].Remember}}
	}
	grouped := map[string][]Spec{}
	for _, spec := range specs {
		if grouped[spec.Namespace] == nil {
			s.order = append(s.order, spec.Namespace)
		}
		grouped[spec.Namespace] = append(grouped[spec.Namespace], spec)
		s.mayDiffer = s.mayDiffer || len(grouped) > 1 || spec.Scope != "" || spec.Optional || spec.Key
	}
	parts := map[string]*Source{}
	for _, name := range s.order {
		var part *Source
		err := db.inSnapshot(ctx, func(in snapshot) (err error) {
			part, err = in.describeNamespace(ctx, grouped[name])
			return err
		})
		if err == nil {
			err = db.tryNamespace(ctx, part)
		}
		if err != nil {
			part = newPart(grouped[name]).withProblem(err)
		}
		parts[name] = part
	}
	return s.madeOf(parts), nil
}

// describeDatabase returns a source with no tables.
func (db *DB) describeDatabase(ctx context.Context) (*Source, error) {
	s := &Source{}
	var encoding string
	err := db.control.QueryRow(ctx, `SELECT system_identifier, current_database(), current_setting('server_encoding')
		FROM pg_catalog.pg_control_system()`).Scan(&s.systemID, &s.database, &encoding)
	if err != nil {
		return nil, fmt.Errorf("identify the database: %w", err)
	}
	if encoding != "UTF8" {
		return nil, hint.With(fmt.Errorf("database %s is encoded in %s, not UTF8", quote(s.database), encoding),
			"dump it and restore it into a database created with ENCODING 'UTF8'")
	}
	return s, nil
}

func newPart(specs []Spec) *Source {
	return &Source{specs: slices.Clone(specs), plan: new(atomic.Pointer[keptPlan])}
}

// describeNamespace reads what the catalogs say of a namespace. tryNamespace completes the description.
func (in snapshot) describeNamespace(ctx context.Context, specs []Spec) (_ *Source, err error) {
	s := newPart(specs)
	var missing error
	for i, spec := range specs {
		t, err := in.describeTable(ctx, spec)
		if t.oid != 0 {
			s.specs[i].pin(t)
		}
		switch {
		case spec.Optional && errors.Is(err, errMissing) && t.Column.Name == "": // and not just its scope or id
			if t, err = in.describeAbsent(ctx, t); err != nil {
				return nil, err
			}
			s.absent, missing = append(s.absent, t), cmp.Or(missing, t.explainProblem(noColumn))
			continue
		case err != nil:
			return nil, err
		case slices.ContainsFunc(s.Tables, func(other Table) bool { return t.sameColumn(other) && other.spec.Held == spec.Held }):
			return nil, hint.With(fmt.Errorf("%s is named twice", t), "give each column once, joining its conditions with OR in --where")
		}
		s.Tables = append(s.Tables, t)
	}
	if len(s.Tables) == 0 {
		return nil, fmt.Errorf("at least one of its tables must exist: %w", missing)
	}
	if specs[0].Remember {
		if s.cacheID, err = in.cacheID(ctx, s); err != nil {
			return nil, err
		}
	}
	return s, s.describeKeys()
}

// pin keeps a spec to the table that it found, whatever search_path comes to say. An optional
// table may be dropped and turn up elsewhere, so it is kept to that name only while it exists.
func (s *Spec) pin(t Table) {
	if s.Optional {
		s.found = t.SQL()
	} else {
		s.Table = t.SQL()
	}
}

func (db *DB) tryNamespace(ctx context.Context, s *Source) error {
	for i := range s.Tables {
		if err := db.tryTable(ctx, &s.Tables[i]); err != nil {
			return err
		}
	}
	s.confirmSQL = s.ConfirmSQL()
	if s.cacheID != (wire.ID{}) {
		// Connections keep statements by their text. With the id in it, what is
		// remembered under an id comes from a statement parsed after it was read.
		s.confirmSQL += "\n-- " + s.cacheID.String()
	}
	return nil
}

// describeAbsent names an optional column that does not exist. t has what was found of its table.
func (in snapshot) describeAbsent(ctx context.Context, t Table) (Table, error) {
	var table, column []string
	err := in.QueryRow(ctx, `SELECT parse_ident($1)::name[], parse_ident($2)::name[]`, t.spec.Table, t.spec.Column).
		Scan(&table, &column)
	if err != nil || len(column) != 1 {
		return t, hint.With(fmt.Errorf("%s is not a table, or %s is not a column", t.spec.Table, t.spec.Column), missingCure)
	}
	if t.oid == 0 {
		table = append([]string{""}, table...)
		t.Schema, t.Name = table[len(table)-2], table[len(table)-1]
	}
	t.Column, t.absent, t.Rule.deterministic = Column{Name: column[0]}, true, true
	return t, in.checkAbsent(ctx, t)
}

// checkAbsent refuses a column that exists where this role does not look. Postgres leaves a
// schema out of search_path, with no error, if the role may not use it.
func (in snapshot) checkAbsent(ctx context.Context, t Table) error {
	var schema string
	err := in.QueryRow(ctx, t.stillAbsentSQL("n.nspname")).Scan(&schema)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("look for table %s: %w", t.spec.Table, err)
	}
	return hint.With(fmt.Errorf("optional table %s exists in schema %s, where this role does not find it", t.spec.Table, quote(schema)),
		"write the table with its schema and, if that is %[1]s, run GRANT USAGE ON SCHEMA %[1]s TO %[2]s", quote(schema), in.db.role())
}
