package watch_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestTheDigestChangesWithAllThatItGatesAndWithNothingElse(t *testing.T) {
	pg := rig.NewDatabase(t)
	role, url := pg.NewRole("")
	pg.Do(`CREATE EXTENSION citext; CREATE TYPE standing AS ENUM ('active'); CREATE TABLE other (id int);
		CREATE ACCESS METHOD another TYPE TABLE HANDLER heap_tableam_handler`)
	pg.PartitionT(2)
	pg.Do("ALTER TABLE t ADD state standing; GRANT SELECT ON t TO " + role)
	pg.AttachT()
	db := pg.Open(url)
	s, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name"}, {Table: "later", Column: "name", Optional: true}})
	rig.Must(t, err)
	watched := watch.New(db, s, nil)
	var last wire.ID
	changes := func(sql string) bool {
		pg.Do(strings.NewReplacer("ROLE_", role, "PUB_", pg.Name).Replace(sql))
		digest, err := watched.Digest(t.Context())
		rig.Must(t, err)
		changed := digest != last
		last = digest
		return changed
	}
	changes("SELECT")
	for _, sql := range []string{
		"INSERT INTO t VALUES (0, 'ann'), (1, 'bob')", "UPDATE t SET name = name || '.'", "DELETE FROM t WHERE id = 1",
		"ALTER TABLE other ADD x int", "CREATE TEMPORARY TABLE scratch ()", "CREATE TYPE mood AS ENUM ('calm')",
	} {
		if changes(sql) {
			t.Errorf("%s changed the digest", sql)
		}
	}
	for _, sql := range []string{
		"TRUNCATE t1", "VACUUM FULL t0", "ALTER TABLE t1 SET UNLOGGED", "ALTER TABLE t1 SET LOGGED", "ALTER TABLE t1 SET ACCESS METHOD another",
		"ALTER TABLE t ALTER name TYPE varchar", "ALTER TABLE t RENAME name TO handle", "ALTER TABLE t ADD bio text", "ALTER TABLE t DROP bio",
		"CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2)", "ALTER TABLE t DETACH PARTITION t2 CONCURRENTLY",
		"ALTER TABLE t ATTACH PARTITION t2 FOR VALUES IN (2)",
		"CREATE INDEX extra ON t1 (state)", "DROP INDEX extra", "ALTER TABLE t1 REPLICA IDENTITY NOTHING",
		"ALTER TYPE standing RENAME VALUE 'active' TO 'live'", "ALTER TYPE standing ADD VALUE 'gone'",
		"ALTER EXTENSION citext ADD TABLE t1", "ALTER EXTENSION citext DROP TABLE t1",
		"ALTER PUBLICATION PUB_ SET (publish = 'insert')", "ALTER PUBLICATION PUB_ ADD TABLES IN SCHEMA public",
		"ALTER PUBLICATION PUB_ DROP TABLE t", "ALTER PUBLICATION PUB_ ADD TABLE t1", "DROP PUBLICATION PUB_",
		"ALTER TABLE t ENABLE ROW LEVEL SECURITY", "ALTER ROLE ROLE_ BYPASSRLS", "REVOKE SELECT ON t FROM ROLE_", "GRANT pg_read_all_data TO ROLE_",
		"CREATE TABLE later (id int)", "ALTER TABLE later ADD name text", "ALTER TABLE later RENAME TO sooner",
		"ALTER SCHEMA public RENAME TO moved",
	} {
		if !changes(sql) {
			t.Errorf("%s left the digest as it was", sql)
		}
	}
}

func TestTheIdsAreReadOnlyWhenTheCatalogsChange(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(rig.PlainTable)
	db, s := pg.AttachT()
	watched := watch.New(db, s, nil)
	identify := func() (wire.ID, uint64) {
		before := db.Sent().Load()
		identity, err := watched.Identify(t.Context(), 0)
		rig.Must(t, err)
		return identity.Columns[0].Source, db.Sent().Load() - before
	}
	first, _ := identify()
	if id, statements := identify(); id != first || statements != 1 {
		t.Errorf("with no change, got %s for %s, in %d statements", id, first, statements)
	}
	pg.Do("TRUNCATE t")
	if id, statements := identify(); id == first || statements == 1 {
		t.Errorf("after a change, got %s for %s, in %d statements", id, first, statements)
	}
}

func TestAWorkersNewDigestIsWhatBringsANodesNextReading(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(rig.PlainTable)
	db, s := pg.AttachT()
	worker, node := watch.New(db, s, nil), watch.New(db, s, nil)
	rig.Background(t, func(ctx context.Context) error { return node.Run(ctx, slog.New(slog.DiscardHandler)) })
	before, err := worker.Digest(t.Context())
	rig.Must(t, err)
	// The worker's word keeps the node from reading for itself, until its own reading is too old to pass on.
	for _, want := range []wire.ID{before, {}} {
		rig.Eventually(t, "the node to rely on the worker", func() error {
			node.Hear(before)
			return rig.Expect(node.RecentDigest() == want, node.RecentDigest())
		})
	}
	pg.Do("ALTER TABLE t DROP CONSTRAINT t_pkey")
	after, err := worker.Digest(t.Context())
	rig.Must(t, err)
	rig.Eventually(t, "the node to find the harm", func() error {
		node.Hear(after)
		return rig.Expect(node.Publication().Harm() != nil, "none")
	})
}
