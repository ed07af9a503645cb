package list

import (
	"slices"
	"strings"
	"testing"
)

func TestJSONIsNeverReadAsPlainNames(t *testing.T) {
	for text, want := range map[string]string{
		`{"nickname":"ann"}`:                           "--format ndjson",
		"\ufeff\n" + ` { "id": 1, "nickname": "ann" }`: "line 2 holds JSON",
		"\x1e" + `{"nickname":"ann"}`:                  "--format ndjson",
		"{}\n" + `{"nickname":"ann"}`:                  "--format ndjson",
		"{\n  \"nickname\": \"ann\"\n}\n":              "line 1 holds JSON",
		`[{"nickname":"ann"}]`:                         "--format json",
		"[\n  {\n    \"nickname\": \"ann\"\n  }\n]\n":  "--format json",
		`["ann", "bob"]`:                               "--format json",
	} {
		for _, name := range []string{"standard input", "u.txt", "u.csv", "u.tsv"} {
			got, l := read(name, "", text)
			if wantError(t, l.Err(), want); got != nil {
				t.Errorf("%s, %q: got %q", name, text, got)
			}
		}
	}
	_, l := read("u.log", "", "Exported users\n"+`{"nickname":"ann"}`)
	wantError(t, l.Err(), "line 2 holds JSON")
	_, l = read("u.csv", "profile", "id,profile\n"+`1,"{""login"":""ann""}"`)
	wantError(t, l.Err(), "line 2 holds JSON")
}

func TestAnExportThatMarksItsTextWithApostrophesIsRefusedBeforeAnyName(t *testing.T) {
	for _, c := range [][3]string{
		{"u.csv", "name", "id,name\n1,'ann\n"},
		{"u.csv", "name", "id,name\n\"'a|1\",\"'ann\"\n'a|2,\n'a|3,1234\n'a|4,'bob\n"},
		{"u.csv", "name", "'id,'name\n1,'ann\n"},
		{"u.csv", "'name", "'id,'name\n1,'ann\n"},
		{"u.tsv", "name", "id\tname\n" + strings.Repeat("1\t'ann\n", 2*maxHeld)},
		{"u.csv", "", "'ann\n"},
		{"u.csv", "", "name\n'ann\n'bob\n"},
		{"standard input", "", "name\n'ann\n'bob\n"},
	} {
		got, l := read(c[0], c[1], c[2])
		wantError(t, l.Err(), "apostrophe (')")
		if wantError(t, l.Err(), "remove the '"); got != nil {
			t.Errorf("%.60q: got %d names", c, len(got))
		}
	}
}

func TestOddNamesAreStillNames(t *testing.T) {
	for _, names := range [][]string{
		{"{ann}", "[clan]bob", "{", "[]"},
		{"[1]", "{3f2504e0-4f89-11d3-9a0c-0305e82c3301}"},
		{"'tis", "ann", "'twas"},
		{"ann", "'tis"},
		append(slices.Repeat([]string{"'tis"}, maxHeld-1), "ann"),
		slices.Repeat([]string{"1234"}, maxHeld+1),
	} {
		text := strings.Join(names, "\n")
		for _, c := range [][3]string{{"u.txt", "", text}, {"u.csv", "", text}, {"u.csv", "name", "name\n" + text}} {
			if got, l := read(c[0], c[1], c[2]); !slices.Equal(got, names) || l.Err() != nil {
				t.Errorf("%.60q: got %d names, %v", c, len(got), l.Err())
			}
		}
	}
}

func TestAskingForLinesTakesAnyLineForAName(t *testing.T) {
	for _, names := range [][]string{{`{"a":1}`}, {"'tis", "'twas"}} {
		l := New(strings.NewReader(strings.Join(names, "\n")), "u.txt", Options{Format: Lines})
		if got := slices.Collect(l.Names()); !slices.Equal(got, names) || l.Err() != nil {
			t.Errorf("got %q, %v", got, l.Err())
		}
	}
}
