package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// initOn runs init, and returns the path of its file.
func initOn(t *testing.T, url string, flags ...string) (rig.Outcome, string) {
	file := filepath.Join(t.TempDir(), "vacancy.toml")
	return rig.Run(t, append([]string{"init", "--database-url", url, "--output", file}, flags...)...), file
}

func readText(t *testing.T, file string) string {
	text, err := os.ReadFile(file)
	rig.Must(t, err)
	return string(text)
}

// withMarlow makes a table users, with further columns or constraints.
func withMarlow(more string) string {
	return "CREATE TABLE users (id serial PRIMARY KEY, username text, " + more + "); INSERT INTO users (username) VALUES ('marlow');"
}

const mixedCase = "INSERT INTO users (username) VALUES ('McCoy');"

func TestInitTurnsOnTheHandlesOfTheTableThatPeopleLogInWith(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		schema, flags string
		taken, free   string // beside marlow
		said, off     string
	}{
		"a profile": {schema: `CREATE TABLE auth_user (id serial PRIMARY KEY, username text UNIQUE, password text); INSERT INTO auth_user VALUES (1, 'marlow');
			CREATE TABLE accounts_profile (id int PRIMARY KEY, user_id int REFERENCES auth_user, nickname text UNIQUE)`, off: "accounts_profile"},
		"no unique index": {schema: `CREATE TABLE users (id int PRIMARY KEY, handle text); INSERT INTO users VALUES (1, 'marlow');
			CREATE TABLE organizations (id int PRIMARY KEY, handle text UNIQUE)`, off: "organizations"},
		"a flag as a key":     {schema: withMarlow("active bool DEFAULT true, UNIQUE (username, active)"), said: "whatever its active"},
		"a date as a key":     {schema: withMarlow("deleted_at timestamptz DEFAULT '1970-01-01', UNIQUE (username, deleted_at)")},
		"a number as a key":   {schema: withMarlow("deleted_at bigint NOT NULL DEFAULT 0, UNIQUE (username, deleted_at)")},
		"an address as a key": {schema: withMarlow("email text NOT NULL DEFAULT 'm@example.com', UNIQUE (email, username)"), off: "email"},
		"two indexes": {schema: withMarlow("org int NOT NULL DEFAULT 1, UNIQUE (username)") + mixedCase +
			"CREATE UNIQUE INDEX ON users (org, lower(username))", taken: "mccoy"},
		"an exclusion": {schema: "CREATE EXTENSION btree_gist;" + withMarlow("org int NOT NULL DEFAULT 1, EXCLUDE USING gist (username WITH =, org WITH <>)")},
		"an invalid index": {schema: withMarlow("UNIQUE (username)") + mixedCase + `CREATE UNIQUE INDEX folded ON users (lower(username));
			UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'folded'::regclass`, taken: "mccoy"},
		"an ordinary index": {schema: withMarlow("UNIQUE (username)") + mixedCase + "CREATE INDEX ON users (lower(username))", taken: "Marlow"},
		"a generated key":   {schema: withMarlow("folded text GENERATED ALWAYS AS (lower(username)) STORED UNIQUE") + mixedCase, taken: "mccoy"},
		"one case":          {schema: withMarlow("UNIQUE (username)"), taken: "Marlow", said: "all in lower case"},
		"a condition": {schema: withMarlow("gone bool DEFAULT false") + mixedCase + `INSERT INTO users (username, gone) VALUES ('left', true);
			CREATE UNIQUE INDEX ON users (username) WHERE NOT gone`, free: "left"},
		"a condition that hides the living": {schema: withMarlow("deleted_at date DEFAULT '1970-01-01'") +
			"CREATE UNIQUE INDEX ON users (username) WHERE deleted_at IS NULL", said: "would hide"},
		"a NULL parent": {schema: `CREATE TABLE pages (id int PRIMARY KEY, slug text, parent_id int REFERENCES pages, UNIQUE (slug, parent_id));
			CREATE UNIQUE INDEX ON pages (slug) WHERE parent_id IS NULL; INSERT INTO pages VALUES (1, 'marlow')`, flags: "--table pages --column slug"},
		"private things": {schema: withMarlow("UNIQUE (username)") + `CREATE TABLE share_links (slug text PRIMARY KEY);
			CREATE TABLE repository (id int PRIMARY KEY, owner_id int NOT NULL, name text, is_private bool, UNIQUE (owner_id, name))`,
			said: "share_links.slug: its table seems to hold secrets", off: "repository"},
		"a mere mention": {schema: withMarlow("UNIQUE (username)") + "CREATE TABLE alert_rules (user_name text, rule_id int, PRIMARY KEY (user_name, rule_id))",
			said: "alert_rules.user_name: it seems only to refer"},
		"other words": {schema: `CREATE TABLE users (id int PRIMARY KEY, display_name text UNIQUE); INSERT INTO users VALUES (1, 'marlow');
			CREATE TABLE teams (url text PRIMARY KEY); CREATE TABLE pages (path text PRIMARY KEY)`, said: "pages.path", off: "url"},
		"capitals": {schema: `CREATE TABLE "AspNetUsers" ("Id" text PRIMARY KEY, "UserName" text, "NormalizedUserName" text UNIQUE, "ConcurrencyStamp" text);
			INSERT INTO "AspNetUsers" VALUES ('1', 'marlow', 'MARLOW'), ('2', 'Zoë.ß', 'ZOË.ß')`, taken: "zoe\u0308.ß"},
		"no key": {schema: "CREATE TABLE users (login text UNIQUE); INSERT INTO users VALUES ('marlow')", said: `checker = "postgres"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := rig.NewDatabase(t)
			db.Do(c.schema)
			outcome, file := initOn(t, db.URL, strings.Fields(c.flags)...)
			said := outcome.Want(0, c.said, "vacancy serve --config "+file).Stdout
			text := readText(t, file)
			on := regexp.MustCompile(`(?m)^#.*\n`).ReplaceAllString(text, "")
			if strings.Count(on, "column =") != 1 || regexp.MustCompile("rest-below|id-column|scope-column").MatchString(on) || strings.Contains(said+text, "marlow") {
				t.Errorf("got:\n%s\n%s", said, text)
			}
			v := rig.Launch(t, "serve", "--database-url", db.URL, "--config", file)
			for name, want := range map[string]verdict.Status{
				"marlow": verdict.Taken, cmp.Or(c.taken, "marlow"): verdict.Taken, "mar1ow": verdict.Lookalike, cmp.Or(c.free, "nobody"): verdict.Available,
			} {
				if got := v.Check(name); got.Status != want {
					t.Errorf("got %+v, want %s, from:\n%s", got, want, text)
				}
			}
			if c.off != "" {
				_, others, _ := strings.Cut(text, "`vacancy attach`.\n")
				rig.Contains(t, others, c.off, "# public = false")
				all := strings.Replace(text, others, regexp.MustCompile(`(?m)^# (?:Left out.*)?`).ReplaceAllString(others, ""), 1)
				rig.Run(t, "doctor", "--print-config", "--config", namedFile(t, "all.toml", all)).Want(0, c.off)
			}
		})
	}
}

func TestInitListsTheCandidatesWhenItCannotTell(t *testing.T) {
	t.Parallel()
	tenants := 300
	if !testing.Short() {
		tenants = 2000
	}
	for said, schema := range map[string]string{
		"public.admins.login":      withMarlow("UNIQUE (username)") + "CREATE TABLE admins (login text PRIMARY KEY, password text)",
		"public.profiles.username": "CREATE TABLE users (email text PRIMARY KEY, password text); CREATE TABLE profiles (username text PRIMARY KEY)",
		"public.teams.handle":      "CREATE TABLE teams (handle text PRIMARY KEY)",
		`kind = "key"`:             rig.Documented(t, "../docs/keys.md", "CREATE TABLE revoked_tokens"),
		fmt.Sprintf("and %d more", tenants-31): fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP
			EXECUTE format('CREATE SCHEMA t%%s CREATE TABLE users (username varchar(9))', i); END LOOP; END $$`, tenants),
	} {
		db := rig.NewDatabase(t)
		db.Do(schema)
		outcome, file := initOn(t, db.URL)
		next := regexp.MustCompile(`--table \S+ --column \S+`).FindString(outcome.Want(1, said).Stdout)
		if _, err := os.Stat(file); err == nil {
			t.Errorf("%s: it wrote a file", said)
		}
		outcome, file = initOn(t, db.URL, strings.Fields(next)...)
		outcome.Want(0)
		rig.Run(t, "doctor", "--database-url", db.URL, "--config", file).Want(0)
		rig.Run(t, "init", "--database-url", db.URL, "--output", file, "--table", "nowhere").Want(2, "no table fits")
	}
}

func TestInitAsksAtATerminal(t *testing.T) {
	t.Parallel()
	db, file := rig.NewDatabase(t), filepath.Join(t.TempDir(), "vacancy.toml")
	db.Do("CREATE TABLE teams (handle text PRIMARY KEY); CREATE TABLE pages (slug text PRIMARY KEY)")
	const atTerminal = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) >> 8)"
	rig.PipeBinary(t, "python3", "9\n2\n", "-c", atTerminal, rig.Binary(t), "init", "--database-url", db.URL, "--output", file).Want(0, "from 1 to 2")
	rig.Contains(t, readText(t, file), "\ncolumn = 'slug'")
}

func TestInitKeepsUsernamesThatAreAddressesPrivate(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(withMarlow("UNIQUE (username)") + "INSERT INTO users (username) VALUES ('ann@example.com')")
	outcome, file := initOn(t, db.URL)
	outcome.Want(0, "e-mail addresses", "VACANCY_API_TOKEN")
	awaitHTTP(t, rig.Launch(t, "serve", "--database-url", db.URL, "--config", file).API+"/v1/check?name=ann@example.com", 401)
}

func TestInitsNextStepWorksAsPrintedInTwoDatabasesOfOneCluster(t *testing.T) {
	t.Parallel()
	cluster := rig.NewCluster(t)
	owner, url := cluster.NewRole("")
	cluster.Do("ALTER ROLE " + owner + " SET search_path = 'the app'")
	var files []string
	for _, name := range []string{"one", "two"} {
		cluster.Do("CREATE DATABASE " + name + " OWNER " + owner)
		db := rig.Connect(t, cluster.Cluster, name)
		db.Do(`CREATE SCHEMA "the app" AUTHORIZATION ` + owner + `; SET LOCAL search_path = "the app";` + withMarlow("UNIQUE (username)") +
			"ALTER TABLE users ENABLE ROW LEVEL SECURITY, OWNER TO " + owner + "; REVOKE CONNECT ON DATABASE " + name + " FROM PUBLIC")
		outcome, file := initOn(t, strings.Replace(url, "/postgres?", "/"+name+"?", 1))
		for _, statement := range regexp.MustCompile(`(?m)^  [A-Z].*;$`).FindAllString(outcome.Want(0, "This role cannot serve").Stdout, -1) {
			db.Do(strings.Replace(statement, "…", rig.RolePassword, 1))
		}
		files = append(files, file)
	}
	for i, name := range []string{"one", "two"} {
		own := strings.NewReplacer(owner, "vacancy", "/postgres?", "/"+name+"?").Replace(url)
		rig.Run(t, "doctor", "--database-url", own, "--config", files[i]).Want(0, "attached as vacancy")
		rig.Launch(t, "serve", "--database-url", own, "--config", files[i]).Holds("marlow")
	}
}

func TestInitDoesWithoutAFilterWhereNoneCanStream(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t, "wal_level=replica")
	db.Do(withMarlow("UNIQUE (username)"))
	_, pooler := db.Pooler()
	for url, why := range map[string]string{db.URL: "wal_level", pooler: "pooler"} {
		outcome, file := initOn(t, url)
		outcome.Want(0, `checker = "postgres"`, why, "A filter would")
		rig.Launch(t, "serve", "--database-url", url, "--config", file).Await("mar1ow", verdict.Lookalike, verdict.NoFilter)
		rig.Run(t, "init", "--database-url", url, "--output", file).Want(2, "exists already")
	}
}
