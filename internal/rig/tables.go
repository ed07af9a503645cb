package rig

import (
	"slices"
	"testing"

	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// PlainTable makes the table that DescribeT describes.
const PlainTable = "CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL UNIQUE);"

// Open connects at url, as one process of db's deployment would.
func (db *Database) Open(url string) *primary.DB {
	db.t.Helper()
	conn, err := primary.Open(db.t.Context(), url, db.Name)
	Must(db.t, err)
	db.t.Cleanup(conn.Close)
	return conn
}

// DescribeT returns a deployment of the one column t.name.
func DescribeT(t testing.TB, db *primary.DB) *table.Deployment {
	t.Helper()
	d, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name"}})
	Must(t, err)
	return d
}

// AttachT publishes t.name.
func (db *Database) AttachT() (*primary.DB, *table.Deployment) {
	db.t.Helper()
	conn := db.Open(db.URL)
	d := DescribeT(db.t, conn)
	_, err := slot.Attach(db.t.Context(), conn, d, slot.Request{Resume: true})
	Must(db.t, err)
	return conn, d
}

// PartitionT makes a table t of n partitions, each with two indexes.
func (db *Database) PartitionT(n int) {
	db.Do("CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY LIST (id); CREATE INDEX ON t (name)")
	for i := range n {
		db.Do(Value[string](db, "SELECT format('CREATE TABLE t%s PARTITION OF t FOR VALUES IN (%1$s)', $1::int)", i))
	}
}

// WantFinding checks the level and the words of the named check.
func WantFinding(t *testing.T, fs doctor.Findings, check string, level doctor.Level, parts ...string) {
	t.Helper()
	i := slices.IndexFunc(fs, func(f doctor.Finding) bool { return f.Check == check && f.Level == level })
	if i < 0 {
		t.Fatalf("no %s for %s in %+v", level, check, fs)
	}
	Contains(t, fs[i].Detail+": "+fs[i].Cure, parts...)
}

// Cover publishes the tables of watch, and returns the coverage that a filter of them would have.
func Cover(t testing.TB, db *primary.DB, watched *watch.Watch) *wire.Coverage {
	t.Helper()
	_, err := slot.Attach(t.Context(), db, watched.Deployment(), slot.Request{Resume: true})
	Must(t, err)
	identity, err := watched.Identify(t.Context(), 0)
	Must(t, err)
	return identity.Coverage()
}

// Voids reports whether a look-up under d is void.
func Voids(t *testing.T, pg *Database, s *table.Deployment) bool {
	t.Helper()
	tag, err := pg.Exec(t.Context(), s.Namespace("").ConfirmSQL(), s.Namespace("").ConfirmArgs(table.Asked{Names: []string{"a"}, Scopes: []string{""}})...)
	Must(t, err)
	return tag.RowsAffected() > 0
}
