package lookup_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

func TestAnswersFollowAnEnumWhoseLabelsAreRenamed(t *testing.T) {
	for _, where := range []string{"state = 'active'", "public.is_active(state)"} {
		t.Run(where, func(t *testing.T) {
			t.Parallel()
			db := rig.NewDatabase(t)
			db.Do(`CREATE TYPE standing AS ENUM ('active', 'pending');
				CREATE FUNCTION is_active(s standing) RETURNS bool LANGUAGE plpgsql AS $$BEGIN RETURN s = 'active'; END$$;
				CREATE TABLE t (name text PRIMARY KEY, state standing); INSERT INTO t VALUES ('ann', 'active'), ('bob', 'pending')`)
			c := start(t, db.URL, table.Spec{Table: "t", Column: "name", Where: where}, 1)
			await := func(want ...bool) {
				rig.Eventually(t, "the answers to follow", func() error {
					taken, err := ask(t.Context(), c, []string{"ann", "bob"})
					rig.Must(t, err)
					return rig.Expect(slices.Equal(taken, want), taken)
				})
			}
			await(true, false)
			rig.Must(t, c.Ping(0)[""])
			db.Do("ALTER TYPE standing RENAME VALUE 'active' TO 'old'; ALTER TYPE standing RENAME VALUE 'pending' TO 'active'")
			await(false, true)

			if where == "state = 'active'" {
				db.Do("ALTER TYPE standing RENAME VALUE 'active' TO 'live'")
				rig.Eventually(t, "the trial look-up to fail as checks do", func() error {
					err := c.Ping(0)[""]
					return rig.Expect(primary.Code(err) == "22P02", err)
				})
			}
		})
	}
}

func TestATableThatAnExtensionHasClaimedIsPlannedForEachLookUp(t *testing.T) {
	db := rig.NewDatabase(t)
	db.Do(`CREATE EXTENSION citext; CREATE TABLE t (name text); ALTER EXTENSION citext ADD TABLE t; INSERT INTO t VALUES ('ann'), ('ann')`)
	c := start(t, db.URL, table.Spec{Table: "t", Column: "name", Where: "current_setting('plan_cache_mode') = 'force_custom_plan'"}, 1)
	if taken, err := ask(t.Context(), c, []string{"bob", "ann"}); !slices.Equal(taken, []bool{false, true}) {
		t.Errorf("got %v, %v", taken, err)
	}
}

// Nothing else reads the catalogs here, as on a resting node between its rounds.
func TestALookUpFollowsANewRuleByItself(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name text); CREATE UNIQUE INDEX exact ON t (name); INSERT INTO t VALUES ('ann')")
	c := start(t, db.URL, table.Spec{Table: "t", Column: "name"}, 1)
	if taken, err := ask(t.Context(), c, []string{"ANN"}); err != nil || taken[0] {
		t.Fatalf("under the exact rule, got %v, %v", taken, err)
	}
	db.Do("DROP INDEX exact; CREATE UNIQUE INDEX ON t (lower(name))")
	time.Sleep(2 * time.Second) // the time that the guarantees allow
	if taken, err := ask(t.Context(), c, []string{"ANN"}); err != nil || !taken[0] {
		t.Errorf("the first look-up under the new rule got %v, %v", taken, err)
	}
}
