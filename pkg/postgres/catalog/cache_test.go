package catalog_test

import (
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
)

func TestAConditionIsRememberedOnlyIfTheRowAloneDecidesIt(t *testing.T) {
	simple := []string{"gone", "state", `"Kind"`, `"user"`, "now"}
	for want, conditions := range map[bool][]string{
		true: {"", "deleted_at IS NULL", `NOT gone AND (State IN ('a', 'it''s now()') OR "Kind" <> 3)`, `"deleted_at" is not null`, `"user" = 'x'`},
		false: {
			"deleted_at > now()", "deleted_at > 'today'", "now() IS NULL", "user = 'x'", "state = current_user", "state IN (SELECT state FROM u)",
			"state::date > '2020-01-01'", "deleted_at IS DISTINCT FROM 'now'", "state <=> 'a'", `state = 'a\' OR f() --'`, "state 'now' IS NULL",
		},
	} {
		for _, condition := range conditions {
			if catalog.OfTheRowAlone(condition, append(simple, "deleted_at"), simple) != want {
				t.Errorf("%s: want %t", condition, want)
			}
		}
	}
}

func TestWhichTablesAreRememberedAndWhatChangesTheCacheID(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	conn, err := primary.Open(t.Context(), db.URL, "app")
	rig.Must(t, err)
	defer conn.Close()
	var last *table.Deployment
	for _, step := range [][2]string{
		{"CREATE TYPE mood AS ENUM ('a', 'b'); CREATE TABLE t (id int, name text, m mood, PRIMARY KEY (id)) PARTITION BY RANGE (id); CREATE INDEX ON t (name);" +
			"CREATE TABLE high PARTITION OF t FOR VALUES FROM (9) TO (99)", ""},
		{"CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (9)", ""},
		{"ALTER TABLE low REPLICA IDENTITY FULL", "not a key"},
		{"ALTER TABLE low ALTER name SET NOT NULL, ADD CONSTRAINT other UNIQUE (name); ALTER TABLE low REPLICA IDENTITY USING INDEX other", "the same on every partition"},
		{"ALTER TABLE t DETACH PARTITION low CONCURRENTLY", ""},
		{"ALTER TYPE mood RENAME VALUE 'b' TO 'c'", ""},
		{"ALTER TABLE t DROP m, ADD m mood", ""},
		{"CREATE PUBLICATION app FOR TABLE t WITH (publish = 'insert, update')", "omits deletes"},
		{"DROP TABLE t; CREATE TABLE t (id numeric PRIMARY KEY, name text UNIQUE, m mood)", "not a key"},
	} {
		db.Do(step[0])
		s, err := catalog.Describe(t.Context(), conn, []table.Spec{{Table: "t", Column: "name", Where: "m = 'a'", Remember: true}})
		rig.Must(t, err)
		db.Do("VACUUM (ANALYZE) t")
		identity, err := watch.New(conn, s, nil).Identify(t.Context(), 0)
		rig.Must(t, err)
		now := identity.Caches[0]
		if now != s.Namespace("").CacheID || last != nil && now == last.Namespace("").CacheID {
			t.Errorf("%s: the cache id is %s, and was described as %s", step[0], now, s.Namespace("").CacheID)
		}
		if off := s.Forgets(); s.Remembers() != (step[1] == "") || off != nil && !strings.Contains(off.Error(), step[1]) {
			t.Errorf("%s: got %v", step[0], off)
		}
		last = s
	}
}
