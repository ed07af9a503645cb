package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

const formSQL = `CREATE TABLE users (id bigint PRIMARY KEY, username text, email text);
	CREATE UNIQUE INDEX ON users (lower(username)); CREATE UNIQUE INDEX ON users (lower(email));
	CREATE TABLE released_handles (handle text PRIMARY KEY, released_at timestamptz);
	INSERT INTO users VALUES (1, 'ann', 'Ann@example.com'), (2, 'both', NULL), (3, 'admin', 'ute@müller.example');
	INSERT INTO released_handles VALUES ('cooling', now()), ('cold', now() - interval '1 year'), ('both', now())`

// documentedFile saves the file in docs/namespaces.md that holds text.
func documentedFile(t *testing.T, text string) string {
	path := namedFile(t, "vacancy.toml", rig.Documented(t, "../docs/namespaces.md", text))
	rig.Must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "reserved.txt"), []byte("admin\n"), 0o600))
	return path
}

// wantStatuses asks about "namespace name [exclude]", with the filter and without.
func wantStatuses(t *testing.T, c *client.Client, want map[string]client.Status) {
	t.Helper()
	for question, status := range want {
		words := append(strings.Fields(question), "")
		options := []client.Option{client.Namespace(words[0]), client.Exclude(words[2])}
		for _, options := range [][]client.Option{options, append(options, client.MaxStaleness(0))} {
			if got, err := c.Check(t.Context(), words[1], options...); err != nil || got.Status != status || got.Available != (status == client.Available) {
				t.Errorf("%s got %+v, %v; want %s", question, got, err, status)
			}
		}
	}
}

func withToken(v *rig.Vacancy) *client.Client {
	c := client.New(v.API)
	c.Token = "sesame"
	return c
}

func TestOneSlotAnswersAWholeSignupForm(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis", "redisbloom", "postgres"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			db, config := rig.NewDatabase(t), documentedFile(t, "released_handles")
			db.Do(formSQL)
			db.Run("doctor", "--config", config).Want(0, "Postgres confirms emails with", `handles: "public"."users"."username"`)
			v := db.Serve(append(rig.CheckerFlags(t, checker), "--config", config, "--api-token", "sesame")...)
			v.AwaitReport(0)
			wantStatuses(t, withToken(v), map[string]client.Status{
				"handles Ann": client.Taken, "handles Ann 1": client.Available, "handles Ann 2": client.Taken,
				"handles cooling": client.Held, "handles cold": client.Available, "handles both": client.Taken, "handles both 2": client.Held,
				"handles \u0430dmin": client.Reserved, "handles ann@example.com": client.Available, "handles " + strings.Repeat("a", 31): client.Invalid,
				"emails ANN@example.com": client.Taken, "emails a.nn@example.com": client.Available, "emails ann": client.Invalid,
				"emails ute@xn--mller-kva.example": client.Taken, "emails \ufeffann@example.com": client.Invalid,
				"handles admin 3": client.Available, "handles Admin 3": client.Reserved, "handles admin 1": client.Reserved,
			})
			api := []string{"--url", v.API, "--api-token", "sesame"}
			rig.Run(t, append([]string{"check", "cooling"}, api...)...).Want(1, "held")
			rig.Run(t, append([]string{"check", "Ann", "--exclude", "1"}, api...)...).Want(0)
			if out := v.Command("bench", append(api, "--namespace", "emails", "--duration", "200ms", "--connections", "2")...).Want(0).Stdout; strings.Contains(out, "refused") {
				t.Error(out)
			}
			rig.Contains(t, rig.Fetch(t, http.MethodGet, v.Admin+"/metrics", "").Body, `vacancy_checks_total{namespace="emails",reason="policy",source="policy"}`)
			if checker != "postgres" {
				v.Command("verify").Want(0, "holds all 8 names")
				db.Await("one slot", "SELECT count(*) = 1 FROM pg_replication_slots WHERE database = current_database()")
			}
		})
	}
}

func TestBadParametersAndStrangersAreRefused(t *testing.T) {
	t.Parallel()
	db, config := rig.NewDatabase(t), documentedFile(t, "released_handles")
	db.Do(formSQL)
	v := db.Serve("--config", config, "--checker", "postgres")
	for _, c := range []struct {
		target, body string
		status       int
		want         string
	}{
		{"check?name=a&namespace=nope", "", 400, "give one of handles, emails"},
		{"suggest?name=a&namespace=nope", "", 400, "no namespace"},
		{"check?name=a&exclude=1%27--", "", 400, "64-bit integer"},
		{"check?name=a&exclude=99999999999999999999", "", 400, "64-bit integer"},
		{"check?name=a@b.c&namespace=emails&exclude=1", "", 401, "needs a token"},
		{"check?name=a@b.c&namespace=emails", "", 401, "public = true"},
		{"check", `{"names":["a@b.c"],"namespace":"emails"}`, 401, "needs a token"},
		{"check", `{"names":["ann"],"exclude":1}`, 200, `"status":"available"`},
		{"check", `{"names":["ann"],"exclude":true}`, 400, "wrong JSON type"},
		{"suggest?name=ann", "", 200, "the_ann"},
		{"info", "", 200, `"default_namespace":"handles","namespaces":[{"name":"handles","kind":"username","scoped":false,"exclude":true`},
	} {
		method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[c.body == ""]
		if got := rig.Fetch(t, method, v.API+"/v1/"+c.target, c.body); got.Status != c.status || !strings.Contains(got.Body, c.want) {
			t.Errorf("%+v got %+v", c, got)
		}
	}

	// One namespace's fault is not another's.
	open := db.Serve("--checker", "postgres", "--config", namedFile(t, "open.toml", `
		namespaces.a = {kind = "email", public = true, tables = [{table = "users", column = "email"}]}
		namespaces.b = {tables = [{table = "users", column = "username"}]}`))
	rig.Contains(t, rig.Fetch(t, http.MethodGet, open.API+"/v1/suggest?name=a@b.c&namespace=a", "").Body, `"suggestions":[]`)
	rig.Contains(t, rig.Fetch(t, http.MethodGet, open.API+"/v1/check?name=a", "").Body, "namespace is required")
	rig.Contains(t, rig.Fetch(t, http.MethodGet, open.API+"/v1/check?name=a@b.c&namespace=a&exclude=1", "").Body, "no --id-column")
	db.Do("ALTER TABLE users DROP email")
	open.AwaitReport(1, "no column email")
	if got := rig.Fetch(t, http.MethodGet, open.API+"/readyz", ""); got.Status != http.StatusOK || open.Check("ann", "namespace=b").Status != verdict.Taken {
		t.Errorf("/readyz got %+v", got)
	}
}

func TestTheWorkedFilesRun(t *testing.T) {
	t.Parallel()
	for mark, c := range map[string]struct {
		sql  string
		want map[string]client.Status
	}{
		"auth_user": {`CREATE TABLE auth_user (id integer PRIMARY KEY, username varchar(150) UNIQUE NOT NULL, email varchar(254) NOT NULL);
			INSERT INTO auth_user VALUES (7, 'Ann', 'Ann@example.com'), (8, 'bob', '')`, map[string]client.Status{
			"usernames \uff41nn": client.Taken, "usernames ann 7": client.Available, "usernames a!": client.Invalid, "emails ann@example.com": client.Taken,
		}},
		"after the next migration": {`CREATE TABLE users (id int PRIMARY KEY, handle text UNIQUE); INSERT INTO users VALUES (1, 'ann')`,
			map[string]client.Status{"handles ann": client.Taken, "handles bob": client.Available}},
		"namespaces.organizations": {`CREATE TABLE "user" (id text PRIMARY KEY, email text UNIQUE NOT NULL, username text UNIQUE, "displayUsername" text);
			CREATE TABLE organization (id text PRIMARY KEY, slug text UNIQUE NOT NULL);
			INSERT INTO "user" VALUES ('u''1', 'ann@example.com', 'ann', 'Ann'); INSERT INTO organization VALUES ('o1', 'acme')`, map[string]client.Status{
			"usernames Ann": client.Taken, "usernames Ann u'1": client.Available, "usernames acme": client.Available,
			"emails Ann@Example.com": client.Taken, "organizations acme": client.Taken, "organizations acme o1": client.Available,
		}},
	} {
		db := rig.NewDatabase(t)
		db.Do(c.sql)
		v := db.Serve("--config", documentedFile(t, mark), "--api-token", "sesame")
		v.AwaitFleet(1)
		wantStatuses(t, withToken(v), c.want)
		v.Terminate()
	}
}

func TestOnlyAttachChangesTheColumnsAndAllOrNothing(t *testing.T) {
	t.Parallel()
	db, config := rig.NewCluster(t), documentedFile(t, "released_handles")
	db.Do(formSQL)
	published := func() string {
		return rig.Value[string](db, "SELECT obj_description(oid, 'pg_publication') || (SELECT count(*) FROM pg_publication_rel) FROM pg_publication")
	}
	db.Run("attach", "--table", "users", "--column", "username").Want(0)
	before := published()
	v := db.Serve("--config", config)
	v.AwaitStatus("the cure for a table that is not published", func(s admin.Status) bool {
		return len(s.Nodes) > 0 && strings.Contains(fmt.Sprint(s.Nodes[0].Namespaces), "run `vacancy attach`")
	})
	v.Terminate()
	db.Run("serve", "--table", "users", "--column", "email", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0").Want(2, "already watches")
	db.Run("attach", "--table", "users", "--column", "email").Want(2, "--replace")
	db.Run("attach", "--config", config, "--dry-run").Want(0, "SET TABLE", "released_handles", "COMMENT ON")
	holder := db.Session()
	_, err := holder.Exec(t.Context(), "BEGIN; LOCK released_handles IN SHARE MODE")
	rig.Must(t, err)
	db.Run("attach", "--config", config).Want(2, "try again")
	rig.Must(t, holder.Close(t.Context()))
	if after := published(); after != before {
		t.Errorf("%s became %s", before, after)
	}
	db.Run("attach", "--config", config).Want(0, "Attached")
	rig.Contains(t, published(), `"handle", "public"."users"."email", "public"."users"."username"2`)
	db.Run("attach", "--table", "users", "--column", "username", "--replace").Want(0)
	if after := published(); after != before {
		t.Errorf("%s came back as %s", before, after)
	}
}
