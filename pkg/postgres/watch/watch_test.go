package watch_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
)

func TestAReadingIsNeverFiledUnderADigestThatCameBack(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do("CREATE TABLE t (name text PRIMARY KEY)")
	db, s := pg.AttachT()
	watched := watch.New(db, s, nil)
	before, err := watched.Identify(t.Context(), 0)
	rig.Must(t, err)

	// The process last read the digest before the index was made, and next reads it after the index has gone.
	pg.Do("CREATE UNIQUE INDEX passing ON t (lower(name))")
	if !watched.Redescribe(t.Context(), "", s.Namespace("")) {
		t.Fatal("the index changed nothing")
	}
	pg.Do("DROP INDEX passing")
	after, err := watched.Identify(t.Context(), 0)
	rig.Must(t, err)
	now, err := watched.Freshen(t.Context(), "")
	rig.Must(t, err)
	if now.Tables[0].Rule.Match != table.Exact || after.Caches[0] != before.Caches[0] {
		t.Errorf("the rule is %+v, and the cache id went from %s to %s", now.Tables[0].Rule, before.Caches, after.Caches)
	}
}

func TestEveryReadingIsRightOnceTheCatalogsStopChurning(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do("CREATE TABLE t (name text PRIMARY KEY)")
	db, s := pg.AttachT()
	watched := watch.New(db, s, nil)
	read := func(ctx context.Context) (catalog.Identity, table.Match) {
		identity, err := watched.Identify(ctx, 0)
		if err != nil {
			return catalog.Identity{}, ""
		}
		described, err := watched.Freshen(ctx, "")
		if err != nil {
			return catalog.Identity{}, ""
		}
		return *identity, described.Tables[0].Rule.Match
	}
	want, _ := read(t.Context())
	for round := range 30 {
		churned := make(chan error, 1)
		go func() {
			_, err := pg.Exec(t.Context(), `DO $$ BEGIN FOR i IN 1..10 LOOP
				CREATE UNIQUE INDEX passing ON t (lower(name)); COMMIT; PERFORM pg_sleep(0.002); COMMIT;
				DROP INDEX passing; COMMIT; END LOOP; END $$`)
			churned <- err
		}()
		for len(churned) == 0 {
			read(t.Context())
		}
		rig.Must(t, <-churned)
		if got, match := read(t.Context()); match != table.Exact || !got.Same(want) || !slices.Equal(got.Caches, want.Caches) {
			t.Fatalf("after round %d, the rule is %q and the ids are %+v, not %+v", round, match, got, want)
		}
	}
}

func TestAnOptionalTableThatCannotBeSeenIsNotAbsent(t *testing.T) {
	for name, hide := range map[string]string{
		"USAGE is revoked":      "REVOKE USAGE ON SCHEMA app FROM %s",
		"it leaves search_path": "ALTER ROLE %s SET search_path = public",
		"it moves":              "CREATE SCHEMA attic; ALTER TABLE app.old SET SCHEMA attic; ALTER ROLE %s NOCREATEDB",
	} {
		t.Run(name, func(t *testing.T) {
			pg := rig.NewDatabase(t)
			role, url := pg.NewRole("")
			pg.Do(fmt.Sprintf(`CREATE TABLE t (name text PRIMARY KEY); CREATE SCHEMA app; CREATE TABLE app.old (name text PRIMARY KEY);
				GRANT USAGE ON SCHEMA app TO %[1]s; GRANT SELECT ON t, app.old TO %[1]s; ALTER ROLE %[1]s SET search_path = public, app`, role))
			specs := []table.Spec{{Table: "t", Column: "name"}, {Table: "old", Column: "name", Optional: true}}
			db := pg.Open(url)
			s, err := catalog.Describe(t.Context(), db, specs)
			rig.Must(t, err)
			pg.Do(fmt.Sprintf(hide, role))

			db.Control().Reset()
			running, err := watch.New(db, s, nil).Freshen(t.Context(), "")
			rig.Must(t, err)
			if len(running.Tables) != 2 {
				t.Errorf("a running process has only %v", running.Tables)
			}
			if _, err = catalog.Describe(t.Context(), db, specs); !strings.Contains(cure.Of(err), "GRANT USAGE ON SCHEMA") {
				t.Errorf("a new process got %v", err)
			}
		})
	}
}

func TestAnOptionalTableThatTurnsUpOutOfSightVoidsLookUpsAndIds(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(rig.PlainTable + "; CREATE SCHEMA app; CREATE TABLE app.old (other text)")
	db := pg.Open(pg.URL)
	s, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name"}, {Table: "old", Column: "name", Optional: true}})
	rig.Must(t, err)
	watched := watch.New(db, s, nil)
	for _, exists := range []bool{false, true} {
		identity, err := watched.Identify(t.Context(), 0)
		rig.Must(t, err)
		if void := rig.Voids(t, pg, s); void != exists || (identity.Columns[1].Problem != nil) != exists {
			t.Errorf("the column exists: %t, the look-up is void: %t, and the id is %+v", exists, void, identity.Columns[1])
		}
		pg.Do("ALTER TABLE app.old ADD IF NOT EXISTS name text")
	}
}

func TestAutoDoesNotGuessBesideAUniqueGeneratedColumn(t *testing.T) {
	t.Parallel()
	pg := rig.NewDatabase(t)
	pg.Do(`CREATE TABLE t (name text PRIMARY KEY, kind text DEFAULT 'name', UNIQUE (kind, name))`)
	db, specs := pg.Open(pg.URL), []table.Spec{{Table: "t", Column: "name"}}
	_, err := catalog.Describe(t.Context(), db, specs)
	rig.Must(t, err)
	pg.Do("ALTER TABLE t ADD folded text GENERATED ALWAYS AS (lower(name)) STORED UNIQUE")
	_, err = catalog.Describe(t.Context(), db, specs)
	rig.Contains(t, cure.Line(err), "generated column folded", "--match lower-input")
	pg.Do("CREATE UNIQUE INDEX ON t (lower(name))")
	_, err = catalog.Describe(t.Context(), db, specs)
	rig.Must(t, err)
}
