package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestABadFileIsRefusedWithItsLineAndKey(t *testing.T) {
	t.Parallel()
	const table = "[[namespaces.a.tables]]\ntable = 't'\ncolumn = 'c'\n"
	var many string
	for i := range 33 {
		many += fmt.Sprintf("namespaces.n%d.tables = [{table = 't', column = 'c'}]\n", i)
	}
	for text, want := range map[string]string{
		"\nmax-stalenes = '1s'":                      ":2: max-stalenes: unknown key",
		"max-staleness = 1":                          ":1: max-staleness: this must be a string",
		"max-staleness = 'soon'":                     ":1: max-staleness: ",
		"\n\nmax-staleness = '1ms'":                  ":3: max-staleness: --max-staleness 1ms is not between",
		"checker = 'disk'":                           `:1: checker: "disk" is not one of`,
		"roles = ['api', 3]":                         ":1: roles: this must be a string",
		"lookup-connections = '4'":                   ":1: lookup-connections: this must be a whole number",
		"name = 'a'\nname = 'b'":                     ":2: ",
		"name = a":                                   ":1: ",
		"default-namespace = 'b'\n" + table:          `:1: default-namespace: there is no namespace "b"`,
		"max-length = 3\n" + table:                   ":1: max-length: --max-length cannot be given beside",
		"[namespaces.a]\nkind = 'email'":             ":1: namespaces.a: a namespace needs 1 to 16 tables",
		"[namespaces.a]\nkind = 'fax'\n" + table:     ":2: namespaces.a.kind: ",
		"[namespaces.a]\npublic = true\n" + table:    ":2: namespaces.a.public: ",
		"[namespaces.a.tables]\ntable = 't'":         ":1: namespaces.a.tables: this must be an array",
		table + "colum = 'c'":                        ":4: namespaces.a.tables[0].colum: unknown key",
		table + table:                                ":4: namespaces.a.tables[1]: t.c is named twice",
		table + "[[namespaces.a.tables]]\ntable='u'": ":4: namespaces.a.tables[1]: a table and its column",
		table + "status = 'gone'":                    ":4: namespaces.a.tables[0].status: ",
		"[[namespaces.a.tables]]":                    ":1: namespaces.a.tables[0]: a table and its column",
		many:                                         ":33: namespaces.n32: a deployment has at most 32",
		"[namespaces.a]\nmin-length = 9\nmax-length = 3\n" + table:               ":3: namespaces.a.max-length: ",
		"[namespaces.a]\nreserved-file = 'none.txt'\n" + table:                   ":2: namespaces.a.reserved-file: ",
		"[namespaces.a]\ntables = [\n{table = 't', column = 'c', match = 1},\n]": ":3: namespaces.a.tables[0].match: this must be a string",
	} {
		path := namedFile(t, "vacancy.toml", text)
		rig.Run(t, "serve", "--database-url", "postgres://"+rig.Address(rig.Port(t)), "--config", path).Want(2, path+want)
	}
}

func TestPrintConfigRoundTripsAndKeepsNoSecret(t *testing.T) {
	t.Parallel()
	printed := rig.Run(t, "doctor", "--print-config", "--database-url", "postgres://me:hunter2@db/app", "--api-token", "hunter2", "--nats-url", "nats://me:hunter2@n",
		"--table", "a", "--table", "b", "--column", "n", "--where", `x = '\;'`, "--where", "", "--max-length", "20", "--max-staleness", "250ms", "--rate-limit", "5",
		"--roles", "api", "--trusted-proxy", "10.0.0.0/8", "--log-level", "warn", "--nats-max-bytes", "5MB", "--signup-fail-open").Want(0, "VACANCY_API_TOKEN").Stdout
	if strings.Contains(printed, "hunter2") {
		t.Errorf("a secret is in:\n%s", printed)
	}
	rig.Contains(t, printed, "max-staleness = '250ms'", "[[namespaces.default.tables]]", `where = "x = ';'"`, "max-length = 20")
	// As Notepad saves it.
	path := namedFile(t, "vacancy.toml", "\ufeff"+strings.ReplaceAll(printed, "\n", "\r\n"))
	if again := rig.Run(t, "doctor", "--print-config", "--config", path).Want(0).Stdout; !strings.HasSuffix(printed, again) || len(again) < len(printed)/2 {
		t.Errorf("%s\nbecame\n%s", printed, again)
	}
}

func TestAFlagBeatsAVariableAndAVariableBeatsTheFile(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	config := namedFile(t, "vacancy.toml", fmt.Sprintf("database-url = %q\nchecker = 'postgres'\nid = 'file'\nmax-staleness = '3s'\nid-column = 'id'", db.URL))
	v := rig.Launch(t, "serve", "--config", config)
	v.Terminate()
	v.Args, v.Env = append(v.Args[:len(v.Args)-2], "--id", "flag"), []string{"VACANCY_CONFIG=" + config, "VACANCY_ID=variable", "VACANCY_MAX_STALENESS=2s"}
	v.Start()
	db.Insert("ann")
	if n := v.Status().Nodes[0]; n.ID != "flag" || n.BoundMS != 2000 || n.Checker != "postgres" || !v.Check("ann", "exclude=1").Available {
		t.Errorf("got %+v", n)
	}
}
