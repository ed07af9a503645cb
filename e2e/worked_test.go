package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestTheManualsWorkedFlags(t *testing.T) {
	t.Parallel()
	applications := map[string]struct {
		schema, query string
		want          map[string]verdict.Status
	}{
		"Mastodon": {
			schema: `CREATE TABLE accounts (id bigserial PRIMARY KEY, username varchar NOT NULL DEFAULT '', domain varchar);
				CREATE UNIQUE INDEX ON accounts (lower(username), COALESCE(lower(domain), ''));
				INSERT INTO accounts (username, domain) VALUES ('Local', NULL), ('remote', 'example.com')`,
			want: map[string]verdict.Status{"LOCAL": verdict.Taken, "remote": verdict.Available},
		},
		"Discourse": {
			schema: `CREATE TABLE users (id serial PRIMARY KEY, username varchar(60) UNIQUE, username_lower varchar(60) UNIQUE);
				CREATE TABLE groups (id serial PRIMARY KEY, name varchar UNIQUE);
				INSERT INTO users VALUES (1, 'Ann', 'ann'); INSERT INTO groups VALUES (1, 'Staff')`,
			want: map[string]verdict.Status{"ANN": verdict.Taken, "staff": verdict.Taken, "bob": verdict.Available},
		},
		"Keycloak": {
			schema: `CREATE TABLE user_entity (id varchar(36) PRIMARY KEY, realm_id varchar(255), username varchar(255), UNIQUE (realm_id, username));
				INSERT INTO user_entity VALUES ('1', 'here', 'ann'), ('2', 'there', 'bob')`,
			query: "scope=here", want: map[string]verdict.Status{"Ann": verdict.Taken, "bob": verdict.Available},
		},
		"Supabase": {
			schema: `CREATE TABLE profiles (id uuid PRIMARY KEY, username text UNIQUE CHECK (char_length(username) >= 3));
				ALTER TABLE profiles ENABLE ROW LEVEL SECURITY; INSERT INTO profiles VALUES (gen_random_uuid(), 'Alice')`,
			want: map[string]verdict.Status{"Alice": verdict.Taken, "alice": verdict.Available, "al": verdict.Invalid},
		},
	}
	word := regexp.MustCompile(`'[^']*'|\S+`)
	for _, example := range strings.Split(rig.Documented(t, "../docs/attaching.md", "# Mastodon"), "# ")[1:] {
		name, line, _ := strings.Cut(example, "\nvacancy serve ")
		t.Run(name, func(t *testing.T) {
			application, known := applications[name]
			if !known {
				t.Fatal("the manual has an example that has no table here")
			}
			var flags []string
			for _, flag := range word.FindAllString(line, -1) {
				flags = append(flags, strings.Trim(flag, "'"))
			}
			db := rig.NewDatabase(t)
			db.Do(application.schema)
			v := db.Serve(flags...).CatchUp(application.query)
			for name, want := range application.want {
				if got := v.Check(name, application.query); got.Status != want {
					t.Errorf("%q got %+v, want %s", name, got, want)
				}
			}
		})
	}
}
