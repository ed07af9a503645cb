package slot_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

func before18(pg *rig.Database) bool {
	return rig.Value[bool](pg, "SELECT current_setting('server_version_num')::int < 180000")
}

const generatedColumn = "ALTER TABLE t ADD twice int NOT NULL GENERATED ALWAYS AS (id * 2) STORED;"

// Postgres itself is the judge of each case.
func TestHarmIsReportedExactlyWhenTheApplicationsWritesFail(t *testing.T) {
	const (
		// Its partition numbers the columns in another order.
		parted = `CREATE TABLE t (id int NOT NULL, name text) PARTITION BY LIST (id);
			CREATE TABLE part (name text, id int PRIMARY KEY); ALTER TABLE t ATTACH PARTITION part FOR VALUES IN (1);`
		dropKey = "ALTER TABLE t DROP CONSTRAINT t_pkey;"
		full    = "ALTER TABLE t REPLICA IDENTITY FULL;"
		byName  = "ALTER TABLE t REPLICA IDENTITY USING INDEX t_name_key;"
		publish = "ALTER PUBLICATION $name SET TABLE t "
		omit    = "ALTER PUBLICATION $name SET (publish_generated_columns = none);"
	)
	for name, c := range map[string]struct {
		schema, change, cause string
		from18                bool
	}{
		"untouched":              {change: "SELECT"},
		"key dropped":            {change: dropKey, cause: "no replica identity"},
		"key dropped, full":      {change: dropKey + full},
		"key deferrable":         {change: dropKey + "ALTER TABLE t ADD PRIMARY KEY (id) DEFERRABLE", cause: "no replica identity"},
		"nothing":                {change: "ALTER TABLE t REPLICA IDENTITY NOTHING", cause: "no replica identity"},
		"identity index":         {change: byName + dropKey},
		"identity index dropped": {change: byName + "ALTER TABLE t DROP CONSTRAINT t_name_key", cause: "no replica identity"},
		"not published":          {change: dropKey + "ALTER PUBLICATION $name DROP TABLE t"},
		"no publication":         {change: dropKey + "DROP PUBLICATION $name"},
		"only inserts":           {change: dropKey + "ALTER PUBLICATION $name SET (publish = 'insert')"},
		"only deletes":           {change: dropKey + "ALTER PUBLICATION $name SET (publish = 'delete')", cause: "no replica identity"},
		"whole schema":           {change: dropKey + "ALTER PUBLICATION $name SET TABLES IN SCHEMA public", cause: "no replica identity"},
		"re-created":             {change: "DROP TABLE t; CREATE TABLE t (id int, name text)"},
		"filter on the key":      {change: publish + "WHERE (id > 0)"},
		"filter on another":      {change: publish + "WHERE (id > 0 AND name <> '')", cause: "row filter"},
		"filter, full":           {change: full + publish + "WHERE (name <> '')"},
		"list with the key":      {change: publish + "(id, name) WHERE (id > 0)"},
		"list without it":        {change: publish + "(name)", cause: "column list"},
		"list, key includes":     {change: dropKey + "ALTER TABLE t ADD PRIMARY KEY (id) INCLUDE (name);" + publish + "(id)"},
		"list, full":             {change: full + publish + "(id, name)", cause: "column list"},
		"generated, published":   {change: generatedColumn + full},
		"partitions":             {schema: parted, change: publish + "(id) WHERE (id > 0)"},
		"partition, filter":      {schema: parted, change: publish + "WHERE (name <> '')", cause: "row filter"},
		"partition with no key":  {schema: parted, change: "CREATE TABLE bare PARTITION OF t DEFAULT", cause: "bare has no replica identity"},
		"partition unlogged":     {schema: parted, change: "CREATE UNLOGGED TABLE bare PARTITION OF t DEFAULT"},
		"inheritance child":      {change: "CREATE TABLE child () INHERITS (t)"},
		"generated, outside":     {from18: true, change: generatedColumn + omit},
		"generated, full":        {from18: true, change: generatedColumn + omit + full, cause: "unpublished generated column"},
		"generated key":          {from18: true, change: generatedColumn + omit + dropKey + "ALTER TABLE t ADD PRIMARY KEY (twice)", cause: "unpublished generated column"},
		"virtual, full":          {from18: true, change: full + "ALTER TABLE t ADD v int GENERATED ALWAYS AS (id) VIRTUAL", cause: "virtual"},
	} {
		t.Run(name, func(t *testing.T) {
			pg := rig.NewDatabase(t)
			if c.from18 && before18(pg) {
				t.Skip("needs Postgres 18")
			}
			pg.Do(cmp.Or(c.schema, rig.PlainTable))
			db, s := pg.AttachT()
			pg.Do(strings.ReplaceAll(c.change, "$name", pg.Name))
			_, refusal := pg.Exec(t.Context(), "UPDATE t SET name = name; DELETE FROM t")
			p, err := slot.ReadPublication(t.Context(), catalog.Now(db), s.Tables)
			rig.Must(t, err)
			harm := p.Harm()
			if (harm != nil) != (refusal != nil) || (harm != nil) != (c.cause != "") {
				t.Fatalf("Harm says %v, and Postgres %v", harm, refusal)
			}
			if harm != nil {
				rig.Contains(t, harm.Error(), c.cause)
				rig.Contains(t, cure.Of(harm), "run ")
			}
		})
	}
}

func TestHarmWaitsForNoLockOnTheTable(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.PartitionT(3)
	db, s := pg.AttachT()
	pg.Do("ALTER PUBLICATION " + pg.Name + " SET TABLE t WHERE (name <> '')")
	_, err := pg.Session().Exec(t.Context(), "BEGIN; LOCK t")
	rig.Must(t, err)
	if p, err := slot.ReadPublication(t.Context(), catalog.Now(db), s.Tables); p.Harm() == nil || err != nil {
		t.Errorf("got %+v and %v", p, err)
	}
}

func TestAttachMendsAPublicationThatWasUpgradedTo18(t *testing.T) {
	pg := rig.NewDatabase(t)
	if before18(pg) {
		t.Skip("needs Postgres 18")
	}
	role, url := pg.NewRole("")
	pg.Do(rig.PlainTable + generatedColumn + "GRANT SELECT ON t TO " + role)
	db, s := pg.AttachT()
	pg.Do("ALTER PUBLICATION " + pg.Name + " SET (publish_generated_columns = none)")
	// While it does no harm, a role that cannot mend it may still serve.
	_, err := slot.Attach(t.Context(), pg.Open(url), s, slot.Request{Resume: true})
	rig.Must(t, err)

	pg.Do("ALTER TABLE t REPLICA IDENTITY FULL")
	rig.WantFinding(t, doctor.Findings{doctor.Publication(t.Context(), db, s)}, "publication", doctor.Failure, "generated column", "vacancy attach")
	_, err = slot.Attach(t.Context(), db, s, slot.Request{Resume: true})
	rig.Must(t, err)
	pg.Do("UPDATE t SET name = name")
	rig.WantFinding(t, doctor.Findings{doctor.Publication(t.Context(), db, s)}, "publication", doctor.OK, "attached as")
}

func TestDoctorSeesWhoMayWriteProbesAndWhoIsSentThem(t *testing.T) {
	pg := rig.NewCluster(t)
	pg.Do(rig.PlainTable)
	pg.AttachT()
	_, url := pg.NewRole("")
	db := pg.Open(url)
	diagnose := func() doctor.Findings {
		fs, err := doctor.Probes(t.Context(), db)
		rig.Must(t, err)
		return fs
	}
	pg.Do("CREATE PUBLICATION neighbour; COMMENT ON PUBLICATION neighbour IS 'Vacancy v1: another column'")
	pg.Do("SELECT pg_create_logical_replication_slot(name, 'pgoutput') FROM unnest(ARRAY[$1, 'neighbour']) name", pg.Name)
	pg.Do("SELECT pg_create_physical_replication_slot('standby')")
	rig.WantFinding(t, diagnose(), "other consumers", doctor.OK)
	pg.Do("SELECT pg_create_logical_replication_slot('debezium', 'pgoutput')")
	rig.WantFinding(t, diagnose(), "other consumers", doctor.Warning, ": debezium:", "message.prefix.exclude.list="+pg.Name)

	pg.Do(rig.Value[string](pg, `SELECT string_agg('REVOKE EXECUTE ON FUNCTION ' || oid::regprocedure || ' FROM PUBLIC', ';')
		FROM pg_proc WHERE proname = 'pg_logical_emit_message'`))
	fs := diagnose()
	rig.WantFinding(t, fs, "probes", doctor.Failure, "GRANT EXECUTE")
	pg.Do(strings.TrimPrefix(cure.Of(fs.Err()), "run "))
	rig.WantFinding(t, diagnose(), "probes", doctor.OK)
}

func TestDetachReportsBothOfItsFailures(t *testing.T) {
	pg := rig.NewCluster(t)
	pg.Do(rig.PlainTable)
	pg.AttachT()
	pg.Do("SELECT pg_create_logical_replication_slot($1, 'pgoutput')", pg.Name)
	_, url := pg.NewRole("")
	_, err := slot.Detach(t.Context(), pg.Open(url), false)
	if err == nil {
		t.Fatal("a role with no privileges detached")
	}
	rig.Contains(t, cure.Line(err), "empty publication", "drop slot", "publication's owner", "REPLICATION")
}

// BenchmarkHarm sets Harm against Identify, which a worker runs for every probe.
func BenchmarkHarm(b *testing.B) {
	pg := rig.NewCluster(b)
	pg.PartitionT(1000)
	db, s := pg.AttachT()
	b.Run("Harm", func(b *testing.B) {
		for b.Loop() {
			_, err := slot.ReadPublication(b.Context(), catalog.Now(db), s.Tables)
			rig.Must(b, err)
		}
	})
	b.Run("Identify", func(b *testing.B) {
		for b.Loop() {
			_, err := catalog.Now(db).Identify(b.Context(), &s.Set)
			rig.Must(b, err)
		}
	})
}
