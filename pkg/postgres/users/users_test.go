package users_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/users"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func TestAMigratedTableTakesEachNameOnce(t *testing.T) {
	db, err := primary.Open(t.Context(), rig.NewDatabase(t).URL, "users")
	rig.Must(t, err)
	defer db.Close()
	if _, err := users.Open(t.Context(), db); !errors.Is(err, catalog.ErrNotMigrated) {
		t.Fatalf("before migrating, got %v", err)
	}
	for _, needed := range []bool{true, false} {
		applied, err := users.Migrate(t.Context(), db)
		if err != nil || (applied > 0) != needed {
			t.Fatalf("applied %d migrations (%v), needed %t", applied, err, needed)
		}
	}
	table, err := users.Open(t.Context(), db)
	rig.Must(t, err)
	defer table.Close()
	if name, err := table.Any(t.Context()); name != "" || err != nil {
		t.Errorf("an empty table has %q, %v", name, err)
	}
	for _, want := range []int64{2, 0} {
		inserted, err := table.Insert(t.Context(), "ann", "ANN", "bob")
		if inserted != want || err != nil {
			t.Errorf("inserted %d (%v), want %d", inserted, err, want)
		}
	}
}

func TestGeneratedNamesStayDistinctAfterTheCombinationsRunOut(t *testing.T) {
	const n = 60_000
	if distinct := len(slices.Compact(slices.Sorted(users.Generate(n)))); distinct != n {
		t.Errorf("%d of %d names are distinct", distinct, n)
	}
}
