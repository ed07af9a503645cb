package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestDoctorSaysWhatAnInsertWouldMeet(t *testing.T) {
	t.Parallel()
	const rows = "; INSERT INTO t (tenant, name) SELECT i % 50, 'user' || i FROM generate_series(1, 5000) i; ANALYZE t"
	for _, c := range []struct{ story, schema, flags, says, omits string }{
		{story: "a CHECK on the column", schema: "CREATE TABLE t (name text PRIMARY KEY CHECK (name ~ '^[a-z]+$'))", says: "'^[a-z]+$'|only --name-pattern"},
		{story: "a CHECK on a domain's domain", says: "length(VALUE) > 2|only --name-pattern",
			schema: "CREATE DOMAIN long AS text CHECK (length(VALUE) > 2); CREATE DOMAIN handle AS long; CREATE TABLE t (name handle PRIMARY KEY)"},
		{story: "a CHECK on another column", schema: "CREATE TABLE t (name text PRIMARY KEY, age int CHECK (age > 0))", omits: "--name-pattern"},
		{story: "freed rows under a whole index", schema: "CREATE TABLE t (name text PRIMARY KEY, gone bool)", flags: "--where|NOT gone", says: "cannot be inserted"},
		{story: "freed rows outside a partial index", flags: "--where|NOT gone", omits: "cannot be inserted",
			schema: "CREATE TABLE t (id int PRIMARY KEY, name text, gone bool); CREATE UNIQUE INDEX ON t (name) WHERE NOT gone"},
		{story: "a tenant's index and no scope", schema: "CREATE TABLE t (tenant int, name text, PRIMARY KEY (tenant, name))" + rows, says: "no index serves"},
		{story: "a tenant's index and its scope", schema: "CREATE TABLE t (tenant int, name text, PRIMARY KEY (tenant, name))" + rows,
			flags: "--scope-column|tenant", says: "an index serves"},
		{story: "a caseless collation", flags: "--checker|postgres", omits: "tells ADMIN from admin",
			schema: `CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
				CREATE TABLE t (name text COLLATE blind PRIMARY KEY)`},
	} {
		t.Run(c.story, func(t *testing.T) {
			db := rig.NewDatabase(t)
			db.Do(c.schema)
			split := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '|' }) }
			out := db.Run("doctor", tableT(split(c.flags)...)...).Want(0, split(c.says)...).Stdout
			if c.omits != "" && strings.Contains(out, c.omits) {
				t.Errorf("doctor says %q:\n%s", c.omits, out)
			}
		})
	}
}

func TestANameMustFitTheWidestColumn(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE DOMAIN slug AS varchar(20); CREATE TABLE t (name varchar(30) PRIMARY KEY); CREATE TABLE u (name slug PRIMARY KEY)")
	v, longest := db.Serve(tableT("--table", "u", "--checker", "postgres")...), strings.Repeat("é", 30)
	v.Await(longest, verdict.Available, verdict.NoFilter)
	v.Await(longest+"e", verdict.Invalid, "too_long")
	reply, err := rig.Decode[struct{ Suggestions []string }](rig.Send(http.MethodGet, v.API+"/v1/suggest?name="+strings.Repeat("a", 30), ""))
	if rig.Must(t, err); len(reply.Suggestions) == 0 {
		t.Fatal("there are no suggestions")
	}
	db.Do("INSERT INTO t SELECT unnest($1::text[])", reply.Suggestions)

	db.Do("ALTER TABLE t ALTER name TYPE varchar(31)")
	v.Await(longest+"e", verdict.Available, verdict.NoFilter)
	refusal(t, db, "--table", "u", "--column", "name", "--checker", "postgres", "--match", "exact", "--min-length", "21").Want(2, "column's 20 characters")
}

func TestNormalizedIsWhatALowerCasingApplicationWouldStore(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name text PRIMARY KEY)")
	if got := db.Serve(tableT("--checker", "postgres", "--match", "lower-input")...).Check(" ΘΑΝΟΣ"); got.Normalized != "θανος" {
		t.Errorf("got %+v", got)
	}
}

func TestCuresCanBeFollowedWithNoSuperuser(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t).Uncap()
	long := strings.Repeat("c", 70)
	db.Do(`CREATE ROLE rds_replication; CREATE TABLE t (id int PRIMARY KEY, ` + long + ` text UNIQUE, doc jsonb,
		name text GENERATED ALWAYS AS (doc ->> 'name') STORED); GRANT SELECT ON t TO PUBLIC; CREATE PUBLICATION everything FOR ALL TABLES`)
	_, url := db.NewRole("")
	doctor := func(column string, flags ...string) rig.Outcome {
		return rig.Run(t, append([]string{"doctor", "--database-url", url, "--table", "t", "--column", column}, flags...)...)
	}
	said := doctor(long, "--failover-slot").Want(1, "GRANT rds_replication TO", "max_slot_wal_keep_size to '10GB' in your provider's console", "match rule").Stdout
	if strings.Contains(said, "ALTER SYSTEM") || strings.Contains(doctor(long, "--accept-uncapped-wal").Stdout, "disk is full") {
		t.Errorf("got:\n%s", said)
	}
	doctor("name").Want(1, "cure: run with --checker postgres")
	doctor(long, "--name", "everything").Want(1, "only through FOR ALL TABLES", "choose another --name")
	if rig.Value[bool](db, "SELECT current_setting('output_plugin_libraries', true) IS NOT NULL") {
		db.Do("ALTER DATABASE " + db.Name + " SET output_plugin_libraries = test_decoding")
		db.Run("doctor", "--table", "t", "--column", long).Want(1, "lacks pgoutput")
	}
	db.Do("REVOKE EXECUTE ON FUNCTION pg_blocking_pids FROM PUBLIC")
	doctor(long).Want(1, "GRANT EXECUTE ON FUNCTION pg_blocking_pids(integer) TO")
	db.Do("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
	doctor(long).Want(2, "GRANT EXECUTE ON FUNCTION pg_control_system(), ", "pg_logical_emit_message")
}
