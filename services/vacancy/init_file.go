package main

import (
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/postgres/discover"
)

// configFile is TOML with comments, a line at a time.
type configFile struct {
	strings.Builder
	off bool // its lines are commented out
}

func (f *configFile) line(text string) {
	if f.off {
		f.WriteString("# ")
	}
	f.WriteString(text + "\n")
}

func (f *configFile) comment(text string) {
	if text != "" {
		f.line("# " + printable(text))
	}
}

// set writes nothing for an empty value.
func (f *configFile) set(key, value string) {
	if value != "" {
		line, _ := toml.Marshal(map[string]string{key: value}) // a string cannot fail, and takes one line
		f.line(strings.TrimSuffix(string(line), "\n"))
	}
}

// fileText returns the file that init writes.
func (p proposal) fileText() string {
	f := &configFile{}
	f.comment("Written by `vacancy init`. The database URL is a secret, so it goes in VACANCY_DATABASE_URL.")
	if p.name != config.Default[config.Database]().Name {
		f.set("name", p.name)
	}
	f.set("default-namespace", p.namespaces[0].Spec.Namespace)
	if p.noFilter != nil {
		f.comment("There is no filter, since " + p.noFilter.Error() + ". " + filterAdds)
		f.line(`checker = "postgres"`)
	}
	f.comment(`To check names from your pages: cors-origin = ["https://example.com"]`)
	for i, n := range p.namespaces {
		if i == 1 {
			f.WriteString("\n# To turn on one of the others, uncomment it, grant SELECT on its columns, and run `vacancy attach`.\n")
		}
		f.WriteString("\n")
		f.off = i > 0
		f.namespace(n)
	}
	f.off = false
	f.line("")
	for _, why := range p.leftOut {
		f.comment("Left out: " + why + ".")
	}
	return strings.TrimRight(f.String(), "\n") + "\n"
}

func (f *configFile) namespace(n discover.Namespace) {
	f.line("[namespaces." + n.Spec.Namespace + "]")
	switch n.Kind {
	case discover.Emails:
		f.set("kind", config.Email)
	case discover.Keys:
		f.set("kind", config.Key)
	case discover.Handles, discover.Slugs:
		f.line(`lookalikes = ["letters", "separators"]`)
	}
	if n.Private || f.off {
		f.line("public = false")
	}
	f.set("normalize", n.Normalize)
	f.line("[[namespaces." + n.Spec.Namespace + ".tables]]")
	f.comment(strings.Join(n.Notes, " "))
	f.set("table", n.Spec.Table)
	f.set("column", n.Spec.Column)
	f.set("match", string(n.Spec.Match))
	f.set("scope-column", n.Spec.Scope)
	f.set("where", n.Spec.Where)
}
