package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readList(flags listFlags, path string) ([]string, error) {
	list, err := flags.openList(path)
	if err != nil {
		return nil, err
	}
	defer list.close()
	names := slices.Collect(list.Names())
	return names, list.Err()
}

const (
	titledTable  = "Our users\r\nID;Username\r\n1;ann\r\n2;\r\n"
	nestedRecord = `{"id": 1, "profile": {"login": "ann"}}`
)

func TestTheFlagsSayWhereAListsNamesAre(t *testing.T) {
	for _, c := range []struct {
		name, text string
		flags      listFlags
	}{
		{"users.csv", titledTable, listFlags{Field: "username"}},
		{"u.jsonl", nestedRecord, listFlags{Field: "profile.login"}},
		{"u.ndjson", `{"nickname":"ann"}`, listFlags{}},
		{"piped", nestedRecord, listFlags{Format: "ndjson", Field: "profile.login"}},
	} {
		if got, err := readList(c.flags, file(t, c.name, c.text)); !slices.Equal(got, []string{"ann"}) || err != nil {
			t.Errorf("%s: got %q, %v", c.name, got, err)
		}
	}
}

func TestAMissingListSaysSo(t *testing.T) {
	_, err := readList(listFlags{}, filepath.Join(t.TempDir(), "missing"))
	wantRefusal(t, err, "no such file")
}

func TestCheckRefusesAnUnreadableListBeforeItAsks(t *testing.T) {
	for _, c := range []struct {
		name, text, flags string
		want              []string
	}{
		{"piped", "\n", "", []string{"holds no names"}},
		{"piped", strings.Repeat("x", 100_000), "", []string{"line 1 is over the limit"}},
		{"piped", "ann", "--format xlsx", []string{"lines, csv, tsv, json or ndjson"}},
		{"piped", nestedRecord, "", []string{"line 1 holds JSON", "--format ndjson"}},
		{"users.csv", titledTable, "", []string{`"ID", "Username"`, "--field"}},
		{"export.csv", "id,name\n1,'ann\n", "--field name", []string{"apostrophe", "remove the '"}},
	} {
		args := []string{"check", "--url", nowhere, "--file", file(t, c.name, c.text)}
		wantRefusal(t, run(append(args, strings.Fields(c.flags)...)), c.want...)
	}
}
