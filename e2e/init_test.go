package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const assortedSQL = `
	CREATE TABLE "AspNetUsers" ("Id" text PRIMARY KEY, "UserName" varchar(256), "NormalizedUserName" varchar(256) UNIQUE, "ConcurrencyStamp" text);
	INSERT INTO "AspNetUsers" VALUES ('1', 'Zoë.ß', 'ZOË.ß', '');
	CREATE TABLE users (id serial PRIMARY KEY, login text, email text UNIQUE, reset_token text UNIQUE, unconfirmed_email text UNIQUE, deleted_at timestamptz);
	CREATE UNIQUE INDEX ON users (lower(login)) WHERE deleted_at IS NULL;
	INSERT INTO users (login, email, deleted_at) VALUES ('Ann', 'ann@example.com', NULL), ('gone', NULL, now());
	CREATE SCHEMA "the blog"; CREATE TABLE "the blog"."po'sts" (id int PRIMARY KEY, site_id int NOT NULL, slug text, UNIQUE (site_id, slug));
	INSERT INTO "the blog"."po'sts" VALUES (1, 7, 'hello');
	CREATE TABLE accounts (id int PRIMARY KEY, username text, domain text); CREATE UNIQUE INDEX ON accounts (lower(username), coalesce(lower(domain), ''));
	INSERT INTO accounts VALUES (1, 'local', NULL), (2, 'remote', 'example.com');
	CREATE TABLE password_reset_tokens (email text PRIMARY KEY); CREATE TABLE orders (id int PRIMARY KEY, email text);
	CREATE TABLE keyless (slug text UNIQUE)`

func TestInitWritesAFileThatServesWithNoEditOnTheGrantsThatItPrints(t *testing.T) {
	t.Parallel()
	db, file := rig.NewDatabase(t), filepath.Join(t.TempDir(), "vacancy.toml")
	db.Run("init", "--output", file).Want(2, "found no column", "vacancy doctor")
	db.Do(assortedSQL)
	role, url := db.NewRole("REPLICATION")
	printed := rig.Run(t, "init", "--database-url", url, "--name", db.Name, "--output", file).Want(0, "vacancy serve --config "+file).Stdout
	written, err := os.ReadFile(file)
	rig.Must(t, err)
	rig.Contains(t, string(written), "remember-taken", "rest-below", "id-column = 'id'")
	if leaked := regexp.MustCompile(`reset_token|unconfirmed|orders`).Find(written); leaked != nil {
		t.Errorf("it has %s:\n%s", leaked, written)
	}
	db.Run("init", "--output", file).Want(2, "exists already")
	rig.Contains(t, string(written), "Left out: keyless.slug", "replica identity")

	for _, grant := range regexp.MustCompile(`GRANT .* TO vacancy;`).FindAllString(printed, -1) {
		db.Do(strings.Replace(grant, "TO vacancy", "TO "+role, 1))
	}
	db.Run("attach", "--config", file).Want(0)
	v := db.Serve("--config", file, "--database-url", url)
	for _, want := range []struct {
		name, query string
		status      verdict.Status
	}{
		{"ANN", "", verdict.Taken}, {"gone", "", verdict.Available}, {"ann", "exclude=1", verdict.Available},
		{"zoe\u0308.ß", "namespace=asp_net_users_handles", verdict.Taken}, {"zoe.ss", "namespace=asp_net_users_handles", verdict.Available},
		{"hello", "namespace=slugs&scope=7", verdict.Taken}, {"hello", "namespace=slugs&scope=8", verdict.Available},
		{"LOCAL", "namespace=accounts_handles", verdict.Taken}, {"remote", "namespace=accounts_handles", verdict.Available},
	} {
		if got := v.Check(want.name, strings.Split(want.query, "&")...); got.Status != want.status {
			t.Errorf("got %+v, want %+v, from:\n%s", got, want, written)
		}
	}
	awaitHTTP(t, v.API+"/v1/check?namespace=emails&name=ann@example.com", 401)
	v.AwaitFleet(1)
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
