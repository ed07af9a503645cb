package main

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/postgres/discover"
)

// configFile is TOML with comments, a line at a time.
type configFile struct{ strings.Builder }

func (f *configFile) comment(text string) { fmt.Fprintln(f, "#", printable(text)) }

// set writes nothing for an empty value.
func (f *configFile) set(key, value string) {
	if value != "" {
		line, _ := toml.Marshal(map[string]string{key: value}) // a string cannot fail
		f.Write(line)
	}
}

// configText returns the file that init writes.
func configText(found discover.Proposal, deployment string) string {
	f := &configFile{}
	f.comment("Written by `vacancy init`. The database URL is a secret, so it goes in VACANCY_DATABASE_URL.")
	if deployment != config.Default[config.Database]().Name {
		f.set("name", deployment)
	}
	f.set("default-namespace", found.Namespaces[0].Spec.Namespace)
	f.WriteString(`
# Taken names that are asked about again cost no query.
remember-taken = 100000
# Below this many checks a second, it is cheaper to let Postgres answer.
rest-below = 10
# To check names from your pages:
# cors-origin = ["https://example.com"]
`)
	for _, n := range found.Namespaces {
		fmt.Fprintf(f, "\n[namespaces.%s]\n", n.Spec.Namespace)
		if n.Kind == discover.Emails {
			f.comment("Private: only a holder of a token in --trusted-token-file may ask.")
			f.set("kind", config.Email)
		} else if n.Spec.Namespace == string(n.Kind) {
			f.comment(`To refuse imitations of existing names: lookalikes = ["letters", "separators"]`)
		}
		f.set("normalize", n.Normalize)
		fmt.Fprintf(f, "[[namespaces.%s.tables]]\n", n.Spec.Namespace)
		f.comment(strings.Join(n.Notes, " "))
		f.set("table", n.Spec.Table)
		f.set("column", n.Spec.Column)
		f.set("match", string(n.Spec.Match))
		f.set("scope-column", n.Spec.Scope)
		f.set("where", n.Spec.Where)
		f.set("id-column", n.Spec.ID)
	}
	if len(found.LeftOut) > 0 {
		f.WriteString("\n")
	}
	for _, why := range found.LeftOut {
		f.comment("Left out: " + why + ".")
	}
	return f.String()
}
