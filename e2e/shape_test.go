package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// shape is a kind of table. Its rows come in pairs: one is there for the scan,
// and the other arrives through the stream.
type shape struct {
	name              string
	schema, flags     string // flags are separated by |
	scanned, streamed string
	query             string
	taken, free       []string
}

func shapes() []shape {
	const t = "--table|t|--column|name"
	return []shape{{
		name:    "quoted and qualified",
		schema:  `CREATE SCHEMA "My App"; CREATE TABLE "My App"."Us""er" (id serial PRIMARY KEY, "userName" varchar(40) UNIQUE, username text)`,
		flags:   `--table|"My App"."Us""er"|--column|"userName"`,
		scanned: `INSERT INTO "My App"."Us""er" VALUES (1, 'O''Brien', 'decoy')`, streamed: `INSERT INTO "My App"."Us""er" VALUES (2, E'a\\b"{,}', 'decoy')`,
		taken: []string{"O'Brien", `a\b"{,}`}, free: []string{"o'brien", "decoy", "' OR true --", "NULL"},
	}, {
		name:   "lower index on varchar",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name varchar(30) UNIQUE); CREATE UNIQUE INDEX ON t (lower(name))`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('admin')`, streamed: `INSERT INTO t (name) VALUES ('Root')`,
		taken: []string{"ADMIN", "rOOT"}, free: []string{"ádmin"},
	}, {
		name:   "upper index under ICU",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text COLLATE "und-x-icu"); CREATE UNIQUE INDEX ON t (upper(name))`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('Straße')`, streamed: `INSERT INTO t (name) VALUES ('ﬁsch')`,
		taken: []string{"STRASSE", "strasse", "FISCH"}, free: []string{"STRASE"},
	}, {
		name:   "Turkish column collation",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text COLLATE "tr-x-icu"); CREATE UNIQUE INDEX ON t (lower(name))`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('ısparta')`, streamed: `INSERT INTO t (name) VALUES ('İzmir')`,
		taken: []string{"ISPARTA", "izmir"}, free: []string{"isparta", "IZMIR"},
	}, {
		name:   "collation in the index",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text); CREATE UNIQUE INDEX ON t (lower(name COLLATE "und-x-icu"))`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('Ελένη'), ('محمد')`, streamed: `INSERT INTO t (name) VALUES ('Иван'), ('王伟')`,
		taken: []string{"ΕΛΈΝΗ", "ИВАН", "محمد", "王伟"}, free: []string{"Νίκος", "Ольга", "فاطمة", "李娜"},
	}, {
		name:   "citext off the search path",
		schema: `CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE TABLE t (id serial PRIMARY KEY, name ext.citext UNIQUE)`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('admin')`, streamed: `INSERT INTO t (name) VALUES ('Root')`,
		taken: []string{"ADMIN", "root"}, free: []string{"admin2"},
	}, {
		name:   "char, padded",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name char(8) UNIQUE)`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('bob')`, streamed: `INSERT INTO t (name) VALUES ('eightchr')`,
		taken: []string{"bob", "eightchr"}, free: []string{"b", "eightch"},
	}, {
		name:   "a domain",
		schema: `CREATE DOMAIN handle AS text CHECK (VALUE ~ '^[a-z]+$'); CREATE TABLE t (id serial PRIMARY KEY, name handle UNIQUE)`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('ada')`, streamed: `INSERT INTO t (name) VALUES ('bob')`,
		taken: []string{"ada", "bob"}, free: []string{"FAILS THE CHECK"},
	}, {
		name:   "NULL, then a name by UPDATE",
		schema: `CREATE TABLE t (id int PRIMARY KEY, name text UNIQUE)`, flags: t,
		scanned: `INSERT INTO t VALUES (1, NULL), (2, 'ada')`, streamed: `INSERT INTO t VALUES (3, NULL); UPDATE t SET name = 'late' WHERE id = 1`,
		taken: []string{"ada", "late"}, free: []string{`\N`},
	}, {
		name:   "stored lower-cased",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE)`, flags: t + "|--match|lower-input",
		scanned: `INSERT INTO t (name) VALUES ('admin')`, streamed: `INSERT INTO t (name) VALUES ('zoë')`,
		taken: []string{"Admin", "ZOË"}, free: []string{"zoe"},
	}, {
		name:   "stored with edge spaces",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE)`, flags: t,
		scanned: `INSERT INTO t (name) VALUES ('marlow ')`, streamed: `INSERT INTO t (name) VALUES (' kurtz'), ('ada')`,
		taken: []string{"marlow ", " kurtz", " ada "}, free: []string{"marlow", "kurtz"},
	}, {
		name:   "lower-cased by each language",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE)`, flags: t + "|--match|lower-input",
		scanned:  `INSERT INTO t (name) VALUES (U&'i\0307lkay'), ('θανος'), ('πετροσ')`,
		streamed: `INSERT INTO t (name) VALUES ('izmir'), ('zoË'), ('NotLowered')`,
		taken:    []string{"İlkay", "ΘΑΝΟΣ", "ΠΕΤΡΟΣ", "İzmir", "ZOË", "NotLowered"}, free: []string{"ilkay"},
	}, {
		name:    "a condition on only one of two tables",
		schema:  `CREATE TABLE a (n text PRIMARY KEY, gone bool); CREATE TABLE b (n text PRIMARY KEY, gone bool)`,
		flags:   "--table|a|--table|b|--column|n|--where|not gone|--where|",
		scanned: `INSERT INTO a VALUES ('left', true); INSERT INTO b VALUES ('kept', true)`, streamed: `INSERT INTO a VALUES ('here', false)`,
		taken: []string{"kept", "here"}, free: []string{"left"},
	}, {
		name: "a rule that only the partitions have",
		schema: `CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
			CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10); CREATE UNIQUE INDEX ON low (lower(name));
			CREATE TABLE high PARTITION OF t DEFAULT; CREATE UNIQUE INDEX ON high (lower(name))`,
		flags: t, scanned: `INSERT INTO t VALUES (1, 'Ann')`, streamed: `INSERT INTO t VALUES (11, 'Bob')`,
		taken: []string{"ann", "BOB"}, free: []string{"anne"},
	}, {
		name:   "stored in a normal form",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE)`, flags: t + "|--normalize|nfkc",
		scanned: `INSERT INTO t (name) VALUES ('josé')`, streamed: `INSERT INTO t (name) VALUES ('Alice')`,
		taken: []string{"jose\u0301", "Ａlice"}, free: []string{"jose"},
	}, {
		name:   "stricter than its index, which does not serve",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE)`, flags: t + "|--match|upper",
		scanned: `INSERT INTO t (name) VALUES ('Admin')`, streamed: `INSERT INTO t (name) VALUES ('Root')`,
		taken: []string{"admin", "ROOT"}, free: []string{"other"},
	}, {
		name: "partial and composite",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text, domain text, gone bool NOT NULL DEFAULT false);
			CREATE UNIQUE INDEX ON t (lower(name), coalesce(domain, '')) WHERE NOT gone`,
		flags:    t + "|--where|domain IS NULL AND NOT gone -- local users",
		scanned:  `INSERT INTO t (name, domain, gone) VALUES ('ada', NULL, false), ('far', 'x.example', false), ('back', NULL, true), ('left', NULL, true)`,
		streamed: `UPDATE t SET gone = false WHERE name = 'back'`,
		taken:    []string{"ADA", "Back"}, free: []string{"far", "left"},
	}, {
		name:   "tenants",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, tenant int, name text); CREATE UNIQUE INDEX ON t (tenant, lower(name))`,
		flags:  t + "|--scope-column|tenant", query: "scope=1",
		scanned:  `INSERT INTO t (tenant, name) VALUES (1, 'ada'), (2, 'bob'), (2, 'mover')`,
		streamed: `UPDATE t SET tenant = 1 WHERE name = 'mover'`,
		taken:    []string{"ADA", "mover"}, free: []string{"bob"},
	}, {
		name: "partitions with their own column order",
		schema: `CREATE TABLE t (id int PRIMARY KEY, name text) PARTITION BY RANGE (id); CREATE INDEX ON t (lower(name));
			CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
			CREATE TABLE high (name text, id int NOT NULL); ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)`,
		flags:   t + "|--match|lower",
		scanned: `INSERT INTO t VALUES (1, 'ada'), (11, 'bob'), (2, 'old')`, streamed: `INSERT INTO high VALUES ('direct', 12); UPDATE t SET id = 13, name = 'moved' WHERE id = 2`,
		taken: []string{"ADA", "BOB", "Direct", "moved"}, free: []string{"old"},
	}, {
		name: "users and groups",
		schema: `CREATE TABLE t (id serial PRIMARY KEY, name text UNIQUE);
			CREATE TABLE groups (id serial PRIMARY KEY, slug text); CREATE UNIQUE INDEX ON groups (lower(slug))`,
		flags:    t + "|--table|groups|--column|slug",
		scanned:  `INSERT INTO t (name) VALUES ('ada'); INSERT INTO groups (slug) VALUES ('staff')`,
		streamed: `INSERT INTO t (name) VALUES ('bob'); INSERT INTO groups (slug) VALUES ('mods')`,
		taken:    []string{"ada", "bob", "STAFF", "Mods"}, free: []string{"ADA"},
	}, {
		name: "full replica identity, beside a generated column",
		schema: `CREATE TABLE t (shout text GENERATED ALWAYS AS (upper(name)) STORED UNIQUE, name text);
			ALTER TABLE t REPLICA IDENTITY FULL`,
		flags:   t + "|--match|upper",
		scanned: `INSERT INTO t (name) VALUES ('ada'), ('old')`, streamed: `UPDATE t SET name = 'new' WHERE name = 'old'`,
		taken: []string{"Ada", "NEW"}, free: []string{"old"},
	}}
}

func TestEachShapeKeepsItsOwnIdeaOfTheSameName(t *testing.T) {
	t.Parallel()
	for _, s := range shapes() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			db := rig.NewDatabase(t)
			db.Do(s.schema)
			db.Do(s.scanned)
			v := db.Serve(strings.Split(s.flags, "|")...).CatchUp(s.query)
			db.Do(s.streamed)
			v.CatchUp(s.query)
			for _, name := range s.taken {
				if got := v.Check(name, s.query); got.Status != verdict.Taken {
					t.Errorf("%q got %+v", name, got)
				}
				v.Await(name, verdict.Taken, verdict.Maybe, s.query)
			}
			for _, name := range s.free {
				if got := v.Check(name, s.query, "max_staleness=0"); !got.Available {
					t.Errorf("%q got %+v", name, got)
				}
			}
			for _, name := range []string{"Νίκος", "Ольга", "فاطمة", "李娜"} {
				v.Await(name, verdict.Available, verdict.Absent, s.query)
			}
			if got, _ := v.Signup("newcomer"); got.Status != http.StatusNotFound {
				t.Errorf("a signup on an existing table got %+v", got)
			}
		})
	}
}

func TestAScopeIsRequiredAndTyped(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(`CREATE TABLE t (tenant uuid, name text, PRIMARY KEY (tenant, name))`)
	const tenant = "123e4567-e89b-12d3-a456-426614174000"
	db.Do("INSERT INTO t VALUES ($1, 'ada')", tenant)
	v := db.Serve("--table", "t", "--column", "name", "--scope-column", "tenant", "--checker", "postgres")
	rig.Run(t, "check", "--url", v.API, "--scope", tenant, "ada").Want(1, "taken")
	rig.Run(t, "check", "--url", v.API, "ada").Want(2, "scope is required")
	rig.Run(t, "check", "--url", v.API, "--scope", "1' OR true", "ada").Want(2, "scope must be a UUID")
}

func TestRowsHiddenByRowSecurityAreTakenUnderTheLeastPrivileges(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	owner, ownerURL := db.NewRole("")
	reader, readerURL := db.NewRole("")
	db.Do(fmt.Sprintf(`CREATE SCHEMA auth AUTHORIZATION %[1]s; GRANT CREATE ON DATABASE %[2]s TO %[1]s;
		CREATE TABLE auth.users (id serial PRIMARY KEY, name text UNIQUE); ALTER TABLE auth.users OWNER TO %[1]s;
		ALTER TABLE auth.users ENABLE ROW LEVEL SECURITY; INSERT INTO auth.users (name) VALUES ('hidden')`, owner, db.Name))
	table := []string{"--table", "auth.users", "--column", "name"}
	asReader := append([]string{"--database-url", readerURL}, table...)

	// Each cure that doctor prints leads to the next.
	for _, step := range [][2]string{
		{"lacks REPLICATION", "ALTER ROLE " + reader + " REPLICATION"},
		{"GRANT USAGE ON SCHEMA", "GRANT USAGE ON SCHEMA auth TO " + reader},
		{"BYPASSRLS", "ALTER ROLE " + reader + " BYPASSRLS"},
		{"GRANT SELECT", "GRANT SELECT ON auth.users TO " + reader},
	} {
		db.Run("doctor", asReader...).Want(1, step[0])
		db.Do(step[1])
	}
	db.Run("doctor", asReader...).Want(1, "run `vacancy attach` once as the table's owner")
	db.Run("attach", append([]string{"--database-url", ownerURL}, table...)...).Want(0, "Attached")
	db.Run("doctor", asReader...).Want(0, "does not own publication", "Vacancy can run")

	v := db.Serve(asReader...).CatchUp()
	db.Do("INSERT INTO auth.users (name) VALUES ('hidden too')")
	v.Holds("hidden", "hidden too")
	v.Command("rebuild").Want(0)
	v.Command("verify").Want(0, "holds all 2 names")

	db.Do("ALTER ROLE " + reader + " NOBYPASSRLS")
	// Postgres refuses, or goes on with a plan that sees the row.
	if got, _ := v.Ask("hidden"); got.Available {
		t.Errorf("with its row hidden, a name got %+v", got)
	}
	if strings.Contains(v.Log(), rig.RolePassword) {
		t.Error("the password was logged")
	}

	v.Terminate()
	db.Await("the slot to be free", "SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1", db.Name)
	db.Run("detach", "--database-url", readerURL).Want(2, "Removed slot", "as the publication's owner")
	db.Run("detach", "--database-url", ownerURL).Want(0, "Removed publication")
}

func TestTheRuleFollowsAChangeOfType(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE EXTENSION citext; CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t VALUES ('admin')")
	v := db.Serve("--table", "t", "--column", "name")
	v.Await("ADMIN", verdict.Available, verdict.Maybe)
	db.Do("ALTER TABLE t ALTER name TYPE citext")
	v.Await("ADMIN", verdict.Taken, verdict.Maybe)
}

func TestANondeterministicIndexAddedLaterStopsTheFilter(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t VALUES ('ada')")
	v := db.Serve(tableT()...).CatchUp()
	// It ignores punctuation, which the filter key keeps.
	db.Do(`CREATE COLLATION loose (provider = icu, locale = 'und-u-ka-shifted', deterministic = false);
		CREATE UNIQUE INDEX loosely ON t (name COLLATE loose)`)
	v.Await("a.d.a", verdict.Taken, verdict.Stale)
	v.AwaitReport(1, "the collation is nondeterministic")
	db.Do("DROP INDEX loosely")
	v.Await("a.d.a", verdict.Available, verdict.Absent)
}
