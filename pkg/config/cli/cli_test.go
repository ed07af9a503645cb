package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
)

// outcome is what serve would make of its input, short of opening a port.
type outcome struct {
	config.Settings
	in       *Input
	warnings string
	err      error
}

func read(t *testing.T, args ...string) (o outcome) {
	t.Helper()
	var commands struct {
		Serve struct {
			ServeFlags
			PrintConfig bool
		} `cmd:""`
	}
	var stderr strings.Builder
	parser, err := NewParser(&commands, kong.Writers(&stderr, &stderr))
	if err != nil {
		t.Fatal(err)
	}
	o.in, o.err = Parse(parser, append([]string{"serve"}, args...))
	o.warnings = stderr.String()
	if o.err != nil {
		return o
	}
	o.Settings, err = o.in.Settings()
	if err == nil {
		err = config.Validate(&o.Settings)
	}
	if err == nil {
		_, err = namespace.Load(o.Namespaces, o.DefaultNamespace)
	}
	o.err = o.in.File.Locate(err)
	return o
}

func serve(t *testing.T, args ...string) outcome {
	t.Helper()
	return read(t, append(args, "--database-url", "postgres://db")...)
}

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "vacancy.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func contains(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("got %v, want %q in it", got, want)
		}
	}
}

func TestABadFileIsRefusedWithItsLineAndKey(t *testing.T) {
	const table = "[[namespaces.a.tables]]\ntable = 't'\ncolumn = 'c'\n"
	var many string
	for i := range 33 {
		many += fmt.Sprintf("namespaces.n%d.tables = [{table = 't', column = 'c'}]\n", i)
	}
	for text, want := range map[string]string{
		"\nmax-stalenes = '1s'":                        ":2: max-stalenes: unknown key",
		"max-staleness = 1":                            ":1: max-staleness: this must be a string",
		"max-staleness = 'soon'":                       ":1: max-staleness: ",
		"\n\nmax-staleness = '1ms'":                    ":3: max-staleness: --max-staleness 1ms is not between",
		"checker = 'disk'":                             `:1: checker: "disk" is not one of`,
		"roles = ['api', 3]":                           ":1: roles: this must be a string",
		"lookup-connections = '4'":                     ":1: lookup-connections: this must be a whole number",
		"name = 'a'\nname = 'b'":                       ":2: ",
		"name = a":                                     ":1: ",
		"default-namespace = 'b'\n" + table:            `:1: default-namespace: there is no namespace "b"`,
		"max-length = 3\n" + table:                     ":1: max-length: --max-length cannot be given beside",
		"[namespaces.a]\nkind = 'email'":               ":1: namespaces.a: a namespace needs 1 to 16 tables",
		"[namespaces.a]\nkind = 'fax'\n" + table:       ":2: namespaces.a.kind: ",
		"[namespaces.a]\npublic = 0\n" + table:         ":2: namespaces.a.public: this must be true or false",
		"[namespaces.a.tables]\ntable = 't'":           ":1: namespaces.a.tables: this must be an array",
		table + "colum = 'c'":                          ":4: namespaces.a.tables[0].colum: unknown key",
		table + table:                                  ":4: namespaces.a.tables[1]: t.c is named twice",
		table + "[[namespaces.a.tables]]\ntable='u'":   ":4: namespaces.a.tables[1]: a table and its column",
		table + "status = 'gone'":                      ":4: namespaces.a.tables[0].status: ",
		"[[namespaces.a.tables]]":                      ":1: namespaces.a.tables[0]: a table and its column",
		"\nnats-ca = 'none.pem'":                       ":2: nats-ca: ",
		"[namespaces.a]\nname-pattern = '('\n" + table: ":2: namespaces.a.name-pattern: ",
		"status = 'held'":                              ":1: status: unknown key",
		"max-connections = -1":                         ":1: max-connections: --max-connections -1 is negative",
		"audit-rate = nan":                             ":1: audit-rate: --audit-rate NaN is not between 0 and 1",
		"checker = 'redis'":                            ":1: checker: --checker redis needs Redis",
		many:                                           ":33: namespaces.n32: a deployment has at most 32",
		"[namespaces.a]\nmin-length = 9\nmax-length = 3\n" + table:               ":3: namespaces.a.max-length: ",
		"[namespaces.a]\nreserved-file = 'none.txt'\n" + table:                   ":2: namespaces.a.reserved-file: ",
		"[namespaces.a]\ntables = [\n{table = 't', column = 'c', match = 1},\n]": ":3: namespaces.a.tables[0].match: this must be a string",
	} {
		path := file(t, text)
		contains(t, serve(t, "--config", path).err, path+want)
	}
}

func TestAFileOfEndlessKeysIsRefusedCheaply(t *testing.T) {
	var many strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&many, "k%d = 1\n", i)
	}
	for _, text := range []string{
		strings.Repeat("a.", 20_000) + "a = 1",
		strings.Repeat(`"".`, 20_000) + "a = 1",
		"[" + strings.Repeat("a.", 20_000) + "a]",
		"a = " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000),
		"a = " + strings.Repeat("{a=", 9000) + "1" + strings.Repeat("}", 9000),
		many.String(),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := config.Read(file(t, text))
		runtime.ReadMemStats(&after)
		contains(t, err, "over the limit of 10000 keys")
		if used := after.TotalAlloc - before.TotalAlloc; used > 500*uint64(len(text)) {
			t.Errorf("%.20s…: %d bytes took %d to read", text, len(text), used)
		}
	}
}

func TestPrintConfigRoundTripsAndKeepsNoSecret(t *testing.T) {
	format := func(args ...string) string {
		o := read(t, append(args, "--print-config")...)
		if o.in == nil {
			t.Fatal(o.err)
		}
		text, err := o.Format(o.in.Given)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	printed := format("--database-url", "postgres://me:hunter2@db/app", "--api-token", "hunter2", "--nats-url", "nats://me:hunter2@n",
		"--table", "a", "--table", "b", "--column", "n", "--where", `x = '\;'`, "--where", "", "--max-length", "20",
		"--max-staleness", "250ms", "--rate-limit", "5", "--roles", "api", "--trusted-proxy", "10.0.0.0/8", "--log-level", "warn",
		"--nats-max-bytes", "5MB", "--signup-fail-open")
	if strings.Contains(printed, "hunter2") {
		t.Errorf("a secret is in:\n%s", printed)
	}
	contains(t, printed, "VACANCY_API_TOKEN", "max-staleness = '250ms'", "[[namespaces.default.tables]]",
		`where = "x = ';'"`, "max-length = 20")
	// As Notepad saves it.
	again := format("--config", file(t, "\ufeff"+strings.ReplaceAll(printed, "\n", "\r\n")))
	if !strings.HasSuffix(printed, again) || len(again) < len(printed)/2 {
		t.Errorf("%s\nbecame\n%s", printed, again)
	}
	if own := format("--id-column", "id", "--min-length", "2"); own != "id-column = 'id'\nmin-length = 2\n" {
		t.Errorf("Vacancy's own table became:\n%s", own)
	}
}

func TestAFlagBeatsAVariableAndAVariableBeatsTheFile(t *testing.T) {
	t.Setenv("VACANCY_CONFIG", file(t, "checker = 'postgres'\nid = 'file'\nmax-staleness = '3s'\nid-column = 'id'"))
	t.Setenv("VACANCY_ID", "variable")
	t.Setenv("VACANCY_MAX_STALENESS", "2s")
	o := serve(t, "--id", "flag")
	if o.err != nil || o.ID != "flag" || o.MaxStaleness != 2*time.Second || o.Checker != "postgres" || o.Specs(false)[0].ID != "id" {
		t.Errorf("got %+v", o)
	}
}

func TestAnEmptyVariableIsAnUnsetOne(t *testing.T) {
	config := file(t, "api-token = 'secret'")
	want := serve(t, "--config", config)
	for _, flag := range want.in.Flags()[1:] { // after --help
		t.Setenv(flag.Envs[0], "")
	}
	got := serve(t, "--config", config)
	if got.err != nil || got.APIToken != "secret" || !reflect.DeepEqual(got.Settings, want.Settings) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestAMisspeltVariableIsWarnedOfWithoutItsValue(t *testing.T) {
	for _, name := range []string{"APITOKEN", "PORT", "PORT_8080_TCP_ADDR", "SERVICE_HOST", "NATS_PORT", "NATS_SERVICE_PORT", "ID"} {
		t.Setenv("VACANCY_"+name, "hunter2")
	}
	warnings := serve(t).warnings
	contains(t, warnings, `"VACANCY_APITOKEN" is not a setting, and is ignored: did you mean VACANCY_API_TOKEN?`)
	for _, unwanted := range []string{"hunter2", `PORT"`, "_TCP", "SERVICE", `"VACANCY_ID"`} {
		if strings.Contains(warnings, unwanted) {
			t.Errorf("%s is in:\n%s", unwanted, warnings)
		}
	}
}

func TestACertificateNamedInTheFileIsNotDropped(t *testing.T) {
	config := file(t, "nats-ca = 'vacancy.toml'")
	if o := serve(t, "--config", config); o.NATSCA != config {
		t.Errorf("got %q, %v", o.NATSCA, o.err)
	}
}

func TestTheParserAndTheLibraryAgreeOnNamesAndDefaults(t *testing.T) {
	o, want := serve(t), config.Default[config.Settings]()
	want.DatabaseURL, want.Namespaces = o.DatabaseURL, []config.Namespace{config.OneTable()}
	if o.err != nil || !reflect.DeepEqual(o.Settings, want) {
		t.Errorf("got %+v, %v\nwant %+v", o.Settings, o.err, want)
	}
	for _, f := range config.Fields(&want, &config.Policy{}, &config.Table{}) {
		if f.IsFlag() != (o.in.flag(f.Key) != nil) {
			t.Errorf("the parser has another name for %s", f.Key)
		}
	}
}

func TestEachTableGetsItsOwnValueOfAFlag(t *testing.T) {
	o := serve(t, "--table", "a;b;", "--column", "n", "--where", ";live", "--match", "lower", "--match", "", "--kind", "email", "--public")
	contains(t, cmp.Or[any](o.err, o.Namespaces[0].Tables), "a n lower ", "b n auto live ")
	if !o.Specs(false)[1].Email || o.Namespaces[0].Private() {
		t.Errorf("got %+v", o.Namespaces)
	}
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for flags, want := range map[string]string{
		"--table a":                             "--table needs --column",
		"--column n":                            "describe an existing table",
		"--match lower":                         "describe an existing table",
		"--kind email":                          "--kind email describes an existing table",
		"--table a;;b --column n":               "a --table or --column is empty",
		"--table a;b;c --column n --where x;y":  "--where has the wrong number of values for 3 tables",
		"--table a;b;c --column n;m":            "--column has the wrong number of values for 3 tables",
		"--table a --column n --id-column x;y":  "--id-column has the wrong number of values for 1 table",
		"--table a --column n --match sideways": "--match must be one of",
		"--drain 11m":                           "--drain 11m0s is not between 0s and 10m",
		"--remember-taken 10000001":             "--remember-taken 10000001 is not between 0 and 10,000,000",
		"--cors-origin https://a.example/":      "is not an origin",
		"--rate-limit 0.001":                    "is neither 0 nor between",
		"--name A":                              "cannot name a replication slot",
	} {
		contains(t, serve(t, strings.Fields(flags)...).err, want)
	}
}
