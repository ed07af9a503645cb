package source_test

import (
	"os"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/source"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// open stands for one process of the deployment on pg.
func open(t testing.TB, pg *rig.Database, url string) *source.DB {
	t.Helper()
	db, err := source.Open(t.Context(), url, pg.Name)
	rig.Must(t, err)
	t.Cleanup(db.Close)
	return db
}

// describe returns the source t.name.
func describe(t testing.TB, db *source.DB) *source.Source {
	t.Helper()
	s, err := db.Describe(t.Context(), []source.Spec{{Table: "t", Column: "name", Match: source.Auto}})
	rig.Must(t, err)
	return s
}

func attach(t testing.TB, pg *rig.Database) (*source.DB, *source.Source) {
	t.Helper()
	db := open(t, pg, pg.URL)
	s := describe(t, db)
	_, err := db.Attach(t.Context(), s, source.Never)
	rig.Must(t, err)
	return db, s
}

// wantFinding checks the level and the words of the named check.
func wantFinding(t *testing.T, fs source.Findings, check string, level source.Level, parts ...string) {
	t.Helper()
	i := slices.IndexFunc(fs, func(f source.Finding) bool { return f.Check == check && f.Level == level })
	if i < 0 {
		t.Fatalf("no %s for %s in %+v", level, check, fs)
	}
	rig.Contains(t, fs[i].Detail+": "+fs[i].Cure, parts...)
}

const plainTable = "CREATE TABLE t (id int PRIMARY KEY, name text NOT NULL UNIQUE);"

// partition makes a table t of n partitions, each with two indexes.
func partition(pg *rig.Database, n int) {
	pg.Do("CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY LIST (id); CREATE INDEX ON t (name)")
	for i := range n {
		pg.Do(rig.Value[string](pg, "SELECT format('CREATE TABLE t%s PARTITION OF t FOR VALUES IN (%1$s)', $1::int)", i))
	}
}
