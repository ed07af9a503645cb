package list

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/vacancy/vacancy/pkg/cure"
)

func read(name, field, text string) ([]string, *List) {
	l := New(iotest.HalfReader(strings.NewReader(text)), name, Options{Field: field})
	return slices.Collect(l.Names()), l
}

func wantNames(t *testing.T, name, field string, texts map[string]string) {
	t.Helper()
	for how, text := range texts {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		for saved, text := range map[string]string{
			"LF": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"),
			"marked": "\ufeff" + text, "UTF-16": wide, "no final newline": strings.TrimSuffix(text, "\n"),
		} {
			if got, l := read(name, field, text); !slices.Equal(got, []string{"ada", "zoë"}) || l.Err() != nil {
				t.Errorf("%s, %s, %s: got %q, %v", name, how, saved, got, l.Err())
			}
		}
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want %s", part)
	} else if !strings.Contains(cure.Line(err), part) {
		t.Errorf("got %s, want %s", cure.Line(err), part)
	}
}

func TestEveryWayOfSavingATableGivesTheSameNames(t *testing.T) {
	for _, name := range []string{"users.csv", "USERS.TSV"} {
		wantNames(t, name, "username", map[string]string{
			"commas":             "id,username\n1,ada\n2,zoë\n",
			"semicolons":         "id;username;sum\n1;ada;1,5\n2;zoë;2,5\n",
			"tabs":               "id\tnote\tusername\n1\t\tada\n2\ta, b\tzoë\n",
			"pipes":              "id|username\n1|ada\n2|zoë\n",
			"stated separator":   "sep=:\nid:username\n1:ada\n2:zoë\n",
			"quoted":             "\"id\";\"username\"\n\"1\";\"ada\"\n\"2\";\"zoë\"\n",
			"empty rows":         "\n;\nid;username\n;\n1;ada\n\n ; ;\n2;zoë\n;\n",
			"empty columns":      ",id,username,,\n,1,ada,,\n,2,zoë,,,,\n",
			"titles":             "Users, by id\n\"All\" of them\n\nid;username\n1;ada\n2;zoë\n",
			"padded title":       "Users,\nid,username\n1,ada\n2,zoë\n",
			"title with a comma": "Our users, May\nid,username\n1,ada\n2,zoë\n",
			"title is the field": "Username,\nid,username\n1,ada\n2,zoë\n",
			"header's spelling":  "ID, User Name \n1, \"ada\"\n2, zoë \n",
			"exact header wins":  "Username,username\nx,ada\ny,zoë\n",
			"other duplicates":   "a,a,username\n1,1,ada\n2,2,zoë\n",
			"short rows":         "username,note\nada\nzoë,x\n",
			"newlines in cells":  "\"the\nnote\",username\n\"a\n\nb,c\",ada\n,zoë\n",
			"quote in a cell":    "height,username\n5'11\",ada\n6',zoë\n",
			"joined":             "id,username\n1,ada\n\ufeffid,username\n2,zoë\n",
			"one column":         "Username\nada\nzoë\n",
			"one titled column":  "Our users\nusername\nada\nzoë\n",
		})
	}
}

func TestALoneColumnNeedsNoFieldAndHasNoHeader(t *testing.T) {
	wantNames(t, "users.csv", "", map[string]string{
		"clean":            "ada\nzoë\n",
		"quoted":           "\"ada\"\n\"zoë\"\n",
		"empty columns":    "ada;;\n;;\nzoë;;\n",
		"second column":    ",ada\n,zoë\n",
		"stated separator": "sep=;\nada\nzoë\n",
	})
	odd := []string{"username", "a|b", `o"neil`, "#1", "zo\xeb", "x;y"}
	if got, l := read("users.csv", "", strings.Join(odd, "\n")); !slices.Equal(got, odd) || l.Err() != nil {
		t.Errorf("got %q, %v", got, l.Err())
	}
}

func TestArraysOfStringsAndObjectsGiveTheSameNames(t *testing.T) {
	wantNames(t, "users.JSON", "", map[string]string{
		"strings": "[\n\"ada\",\nnull, \"\", \"zo\\u00eb\"\n]\n",
		"one key": `[{"login": "ada"}, {"login": "zoë"}]`,
	})
	wantNames(t, "users.json", "username", map[string]string{
		"objects": `[{"id": 1e999, "boss": {"username": "x"}, "username": "ada"}, {"username": null}, {"userName": "zoë"}]`,
	})
	got, l := read("users.json", "", `["ada ", "\uFFFD�", "\ud83d\ude00"]`)
	if !slices.Equal(got, []string{"ada ", "��", "😀"}) || l.Err() != nil {
		t.Errorf("got %q, %v", got, l.Err())
	}
}

func TestNDJSONGivesTheNameOnEachLine(t *testing.T) {
	for _, name := range []string{"u.ndjson", "U.JSONL"} {
		wantNames(t, name, "", map[string]string{
			"one key": `{"nickname":"ada"}` + "\n\n" + ` {"nickname": "zo\u00eb"} ` + "\n",
			"strings": "\"ada\"\nnull\n\"zoë\"\n",
			"joined":  "\"ada\"\n\ufeff\"zoë\"\n",
		})
	}
}

func TestAFieldIsAKeyOrAPathOfKeys(t *testing.T) {
	for how, records := range map[string][]string{
		"nested":          {`{"login": "x", "a": {"b": {"id": 1, "login": "ada"}}}`, `{"A": {"b": {"Login": "zoë"}}}`},
		"dots in a key":   {`{"a.b.login": "ada"}`, `{"a.b.login": "zoë", "a": {"b": {"login": "x"}}}`},
		"dots on the way": {`{"a.b": {"login": "ada"}}`, `{"a": {"b.login": "zoë"}}`},
		"no name":         {`{"a": null}`, `{"a.b.login": "ada"}`, `{"a": {"b": {}}}`, `{"a.b.login": "zoë"}`},
	} {
		wantNames(t, "u.ndjson", "a.b.login", map[string]string{how: strings.Join(records, "\n") + "\n"})
		wantNames(t, "u.json", "a.b.login", map[string]string{how: "[" + strings.Join(records, ",\n") + "]"})
	}
}

func TestAListThatCouldBeMisreadIsRefusedWithItsCause(t *testing.T) {
	for _, c := range []struct{ name, field, text, want string }{
		{"a.csv", "", "id,username\n1,ann\n",
			`line 1 has several columns: "id", "username": name the one that holds the names with --field`},
		{"a.csv", "", "Users\nMay\n2026\nid;username\n1;ann\n", `line 4 has several columns: "id", "username"`},
		{"a.csv", "", strings.Repeat("ann\n", 200) + "1,bob\n", "line 201 has several columns"},
		{"a.csv", "", "name;note\nann\nbob\ncy\n", "line 1 has several columns"},
		{"a.csv", "", "ann,\n,bob\n", `line 2 has "bob" in column 2`},
		{"a.csv", "name", "Users\nid;login\n1;ann\n", `no column is named "name": line 2 has "id", "login"`},
		{"a.csv", "name", "id,login\n1,name\n2,bob\n", `line 1 has "id", "login"`},
		{"a.csv", "name", "admin\nname\nroot\n", "the header may be above it"},
		{"a.csv", "name", "Sorted by,name\nname,id\nann,1\n", "either line 1 or line 2 could be the header"},
		{"a.csv", "name", "name,name\na,b\n", `line 1 has 2 columns named "name"`},
		{"a.csv", "name", "city,name\nParis, TX,ann\n", "line 2 has 3 cells"},
		{"a.csv", "name", "id,name\n1,ann\nTotal\n", "line 3 has only 1 of the 2 cells"},
		{"a.csv", "name", "name,id\nann,1\nbob;2\n", "line 3 has only 1 of the 2 cells"},
		{"a.csv", "name", "id,name\n\n1,\"ann\n2,bob\n", "line 3 has a quote that is not closed"},
		{"a.csv", "name", "id,name\n1\",\"ann\n2,bob\n", "line 2 has a quote that is not closed"},
		{"a.csv", "name", "id,\"name\n1,ann\n", "line 1 has a quote that is not closed"},
		{"a.csv", "name", "n\x00a\x00m\x00e\x00", "line 1 is not UTF-8"},
		{"a.csv", "name", "id,name\n", "holds no names"},
		{"a.csv", "name", "", "holds no names"},
		{"a.txt", "name", "id,name\n", `has no field "name"`},
		{"a.json", "", `[{"id": 1, "name": "ann"}]`, `item 1 has several keys: "id", "name"`},
		{"a.json", "", `[{"name": "ann"}, {"id": "1"}]`, `item 2 has the key "id"`},
		{"a.json", "name", `[{"name": "ann"}, {"id": 1}]`, `no key is named "name": item 2 has "id"`},
		{"a.json", "name", `[{"name": "ann", "name": "bob"}]`, `2 keys named "name"`},
		{"a.json", "name", `["ann"]`, "item 1 is a string"},
		{"a.json", "", `["ann", 7.5]`, "item 2 is a number"},
		{"a.json", "", `[["ann"]]`, "item 1 is an array"},
		{"a.json", "", `{"names": ["ann"]}`, "an object, not an array"},
		{"a.json", "name", "{\"name\": \"ann\"}\n{\"name\": \"bob\"}\n", "an object to a line"},
		{"a.json", "", "ann\nbob\n", "the start is not valid JSON"},
		{"a.json", "", `["ann", "bo`, "cut short at item 2"},
		{"a.json", "", `["ann"`, "cut short at item 2"},
		{"a.json", "", `["ann",]`, "item 2 is not valid JSON"},
		{"a.json", "", `["ann"}`, "item 2 is not valid JSON"},
		{"a.json", "", `["ann"] ["bob"]`, "more after the array"},
		{"a.json", "", "[\"zo\xeb\"]", "item 1 is not UTF-8"},
		{"a.json", "", `["zo\ud800"]`, "item 1 is not UTF-8"},
		{"a.json", "", `["` + strings.Repeat("x", MaxLineBytes+1) + `"]`, "the name on item 1 is over the limit"},
		{"a.json", "", `[]`, "holds no names"},
		{"a.json", "p.name", `[{"p": {"id": 1}}]`, `no key is named "name": "p" in item 1 has "id"`},
		{"a.ndjson", "p.name", `{"q": {"name": "ann"}}`, `no key is named "p.name": line 1 has "q"`},
		{"a.ndjson", "p.name", `{"p": "ann"}`, `"p" in line 1 is a string, so it has no key "name"`},
		{"a.ndjson", "p.name", `{"p": [{"name": "ann"}]}`, `"p" in line 1 is an array`},
		{"a.ndjson", "p.name", `{"p": {"name": "ann"}, "p": {"name": "bob"}}`, `2 keys named "p"`},
		{"a.ndjson", "p.", `{"p": {"name": "ann"}}`, `no key is named ""`},
		{"a.ndjson", "", `{"p": {"name": "ann"}}`, "the path to a key inside it"},
		{"a.ndjson", "", `{"id": 1, "name": "ann"}`, "line 1 has several keys"},
		{"a.ndjson", "", "{\"a\": \"ann\"}\n\n{\"a\": \"bo", "line 3 is not valid JSON"},
		{"a.ndjson", "", `{"a": "ann"}{"a": "bob"}`, "one whole object to a line"},
		{"a.ndjson", "", "{\n\"a\": \"ann\"\n}", "one whole object to a line"},
		{"a.ndjson", "", `[{"a": "ann"}]`, "--format json"},
		{"a.ndjson", "", "{\"a\": \"zo\xeb\"}", "line 1 is not UTF-8"},
		{"a.ndjson", "", "\n", "holds no names"},
	} {
		_, l := read(c.name, c.field, c.text)
		wantError(t, l.Err(), c.want)
	}
}

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e))), nil
}

func TestAnEndlessRecordIsNamed(t *testing.T) {
	for _, c := range []struct {
		format      Format
		start, rest string
		want        string
	}{
		{CSV, "ann\n", "x", "line 2 is over the limit"},
		{CSV, "ann\n\"", "\n", "the row that starts on line 2 is over the limit"},
		{NDJSON, "\"ann\"\n\"", "x", "line 2 is over the limit"},
		{JSON, `["ann", "`, "x", "item 2: it is over the limit"},
		{JSON, `["ann"`, " ", "item 2: it is over the limit"},
	} {
		l := New(io.MultiReader(strings.NewReader(c.start), endless(c.rest)), "a", Options{Format: c.format})
		if got := slices.Collect(l.Names()); len(got) > 1 {
			t.Errorf("got %d names", len(got))
		}
		wantError(t, l.Err(), c.want)
	}
}

func TestAListMayBeLongerThanAnyLimit(t *testing.T) {
	const count = 3000
	name := strings.Repeat("x", 1000)
	for file, text := range map[string]string{
		"a.csv":  strings.Repeat(name+"\n", count),
		"a.json": "[" + strings.Repeat(`"`+name+`",`, count) + "null]",
	} {
		if got, l := read(file, "", text); len(got) != count || l.Err() != nil {
			t.Errorf("%s: got %d names, %v", file, len(got), l.Err())
		}
	}
}

func TestWhatIsSkippedIsCounted(t *testing.T) {
	_, l := read("a.csv", "name", "Users\nid,name\n\"1\n\",ann\n\n,\n2,\n3,bob\n\n")
	if l.Count != 2 || l.Titles != 1 || l.Blank != 3 || l.Nameless != 1 || l.FirstNameless != atLine(7) || l.Place != atLine(8) {
		t.Errorf("got %+v", l)
	}
}

func TestReservedListsComeInEveryFormat(t *testing.T) {
	reserved := func(name, field, text string) ([]string, error) {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadReserved(path, field)
	}
	for _, c := range [][3]string{
		{"r.txt", "", "# staff, \"all\"\nadmin*\n root\n"},
		{"r.csv", "", "# staff, \"all\"\n\"admin*\"\nroot\n"},
		{"r.tsv", "name", "#\tName\n1\tadmin*\n2\troot\n"},
		{"r.json", "", `["admin*", " root"]`},
		{"r.jsonl", "", `{"name": "admin*"}` + "\n" + `{"name": "root"}`},
		{"r.ndjson", "a.name", `{"a": {"name": "admin*"}}` + "\n" + `{"a": {"name": "root"}}`},
		{"r.json", "name", `[{"name": "admin*", "why": "staff"}, {"name": "root"}]`},
	} {
		if got, err := reserved(c[0], c[1], c[2]); !slices.Equal(got, []string{"admin*", "root"}) || err != nil {
			t.Errorf("%q: got %q, %v", c, got, err)
		}
	}
	if got, err := reserved("r.json", "", `["#1", "a,b"]`); !slices.Equal(got, []string{"#1", "a,b"}) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, c := range [][4]string{
		{"r.txt", "", "admin # staff", "looks like more than a name"},
		{"r.csv", "", "name,why\nadmin,staff", "--reserved-field"},
		{"r.csv", "name", "name,why\nzo\xeb,staff", "line 2 is not UTF-8"},
		{"r.csv", "name", "name\n\"admin\nroot\"", "looks like more than a name"},
		{"r.json", "", `["admin", "ro`, "cut short"},
		{"r.txt", "", "# staff\n" + `{"name": "admin"}`, "end the file's name in .ndjson"},
		{"r.csv", "", "# staff\n'admin\n'root", "apostrophe"},
	} {
		got, err := reserved(c[0], c[1], c[2])
		if wantError(t, err, c[3]); got != nil {
			t.Errorf("%q: got part of the list: %q", c, got)
		}
	}
}
