package staleness

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"github.com/vacancy/vacancy/internal/rig"
)

// Padding is never moved out of its row, so a row with much of it has its longer values moved instead.
// They are not compressed, which could make them short enough to stay.
const orgsSQL = `CREATE TABLE orgs (id serial PRIMARY KEY, tenant text DEFAULT 'home', slug text, team text UNIQUE, padding text,
	UNIQUE (tenant, slug)); ALTER TABLE orgs ALTER padding SET STORAGE PLAIN,
	ALTER tenant SET STORAGE EXTERNAL, ALTER slug SET STORAGE EXTERNAL; `

// configure writes the fleet's file.
func (s *stage) configure(further ...string) { s.writeConfig(s.config, further...) }

// writeConfig writes a file of settings. Names go to accounts unless a check says otherwise,
// and each further namespace is the column of that name in orgs. Slugs are scoped by tenant.
func (s *stage) writeConfig(path string, further ...string) {
	const table = "[[namespaces.%s.tables]]\ntable = %q\ncolumn = %q\n%s\n"
	text := "default-namespace = \"accounts\"\n" + fmt.Sprintf(table, "accounts", "accounts", "name", "") +
		fmt.Sprintf(table, "members", "members", "name", `where = "NOT gone"`) +
		"[namespaces.imitated]\nlookalikes = [\"letters\"]\n" + fmt.Sprintf(table, "imitated", "accounts", "name", "") +
		"[namespaces.tokens]\nkind = \"key\"\npublic = true\n" + fmt.Sprintf(table, "tokens", "tokens", "id", `where = "NOT expired"`)
	for _, column := range further {
		text += fmt.Sprintf(table, column, "orgs", column, map[string]string{"slug": `scope-column = "tenant"`}[column])
	}
	rig.Must(s.t, os.WriteFile(path, []byte(text), 0o600))
}

func (s *stage) attach() { s.db().Run("attach", "--name", deployment, "--config", s.config).Want(0) }

// trafficIn starts traffic in a further namespace.
func (s *stage) trafficIn(column string, embedded ...rig.Asker) *rig.Traffic {
	query := []string{"namespace=" + column}
	if column == "slug" {
		query = append(query, "scope=home")
	}
	return (&rig.Traffic{
		Bound: bound, Nodes: s.nodes, Embedded: embedded, Prefix: column, Query: query, WriteEvery: sideWrites, Rest: sideChecks,
		Write: func(ctx context.Context, name string) error {
			return s.commit(ctx, "INSERT INTO orgs ("+column+") VALUES ($1)", name)
		},
	}).Start(s.t)
}

// keyTraffic stores a UUID for each name, and asks for it in a spelling that Postgres does not print.
func (s *stage) keyTraffic() *rig.Traffic {
	spell := func(name string) string { return fmt.Sprintf("%.16X", sha256.Sum256([]byte(name))) }
	return (&rig.Traffic{
		Bound: bound, Nodes: s.nodes, Query: []string{"namespace=tokens"}, WriteEvery: sideWrites, Rest: sideChecks, Spell: spell,
		Write: func(ctx context.Context, name string) error {
			return s.commit(ctx, "INSERT INTO tokens VALUES ($1::text::uuid)", spell(name))
		},
	}).Start(s.t)
}

// namespaceAdded restarts every process, so the soak leaves it out. The embedded
// checker keeps its old settings throughout.
func namespaceAdded() fault {
	return fault{name: "a namespace added, and removed", tier: sample, inject: func(s *stage) func() {
		change := func(further ...string) {
			s.configure(further...)
			s.attach()
			for _, v := range slices.Concat(s.nodes, s.workers) {
				v.Terminate()
				v.Start()
				s.awaitWrites()
			}
		}
		old := s.names(100)
		s.db().Do("INSERT INTO orgs (team) SELECT unnest($1::text[])", old)
		change("slug", "team")
		added := s.trafficIn("team")
		added.Committed(old...)
		return func() {
			tally := added.Stop() // which waits for the filter to answer in that namespace
			if tally.Refused+tally.Failed > 0 {
				s.t.Errorf("the new namespace had %+v", tally)
			}
			change("slug")
		}
	}}
}

// keysNotDescribed breaks the condition of the keys' namespace. Its filter is still fresh, and only the
// description says how a key that is spelled in capitals is stored.
func keysNotDescribed() fault {
	return fault{name: "a table of keys that cannot be described", inject: func(s *stage) func() {
		s.db().Do("ALTER TABLE tokens RENAME expired TO ended")
		return func() { s.db().Do("ALTER TABLE tokens RENAME ended TO expired") }
	}}
}
