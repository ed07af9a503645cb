package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/verdict"
)

func file(t *testing.T, text string) string {
	t.Helper()
	return namedFile(t, "names.txt", text)
}

func namedFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	rig.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestListsAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	messy := "\ufeffAlice\r\n\r\n  bob \r\nALICE\r\nx\r\nzo\xeb\r\ncarol"
	db.Run("seed", "--file", file(t, messy)).Want(0,
		"Added 3 users; 1 already there", "Skipped 1 blank line", `3 to 30 characters (the first is "x", on line 5)`, `must be UTF-8 text (the first is "zo\xeb", on line 6)`)
	if stored := rig.Value[string](db, "SELECT string_agg(username, ',' ORDER BY id) FROM users"); stored != "alice,bob,carol" {
		t.Errorf("stored %q", stored)
	}
	db.Run("seed", "--file", "/nonexistent").Want(2, "no such file")
	db.Run("seed").Want(2, "--users", "--file")

	v := db.Serve("--checker", "postgres")
	rig.Run(t, "check", "--url", v.API, "--file", file(t, messy)).Want(1, "0 available, 4 taken, 0 reserved, 2 invalid", `zo\xeb`)
	rig.Pipe(t, strings.Join(rig.Names("free", 2500), "\n"), "check", "--url", v.API, "--file", "-").Want(0, "2500 available")
	rig.Pipe(t, "alice\n", "check", "--url", v.API, "-").Want(1, "taken")
	rig.Pipe(t, "\n", "check", "--url", v.API, "-").Want(2, "holds no names")
	rig.Pipe(t, strings.Repeat("x", 100_000), "check", "--url", v.API, "-").Want(2, "line 1 is over the limit")
}

func TestTablesAndJSONAreListsToo(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	table := namedFile(t, "users.csv", "Our users\r\nID;Username\r\n1;ann\r\n2;\r\n")
	db.Run("seed", "--file", table).Want(2, `"ID", "Username"`, "--field")
	db.Run("seed", "--file", table, "--format", "lines").Want(2, "every name in", "is invalid")
	db.Run("seed", "--file", table, "--field", "username").Want(0, "Added 1 user;", "1 row above the header", "no name (the first is line 4)")

	v := db.Serve("--checker", "postgres", "--reserved-field", "name",
		"--reserved-file", namedFile(t, "reserved.json", `[{"name": "admin", "why": "staff"}]`))
	rig.Run(t, "check", "--url", v.API, "--file", table, "--field", "username").Want(1, "0 available, 1 taken, 0 reserved, 0 invalid")
	rig.Pipe(t, `["ann", "admin", "bob"]`, "check", "--url", v.API, "--format", "json", "-").Want(1, "1 available, 1 taken, 1 reserved")
	rig.Pipe(t, `["bob", "an`, "check", "--url", v.API, "--format", "json", "-").Want(2, "cut short at item 2")
	rig.Pipe(t, "ann", "check", "--url", v.API, "--format", "xlsx", "-").Want(2, "lines, csv, tsv, json or ndjson")
	rig.Run(t, "check", "--url", v.API, "--field", "username", "ann").Want(2, "--file")

	const nested = `{"id": 1, "profile": {"login": "dora"}}`
	db.Run("seed", "--file", namedFile(t, "u.jsonl", nested), "--field", "profile.login").Want(0, "Added 1 user;")
	rig.Run(t, "check", "--url", v.API, "--file", namedFile(t, "u.ndjson", `{"nickname":"ann"}`)).Want(1, "0 available, 1 taken")
	rig.Pipe(t, nested, "check", "--url", v.API, "--format", "ndjson", "--field", "profile.login", "-").Want(1, "0 available, 1 taken")
	rig.Pipe(t, nested, "check", "--url", v.API, "-").Want(2, "line 1 holds JSON", "--format ndjson")
	export := namedFile(t, "export.csv", "id,name\n1,'ann\n")
	rig.Run(t, "check", "--url", v.API, "--file", export, "--field", "name").Want(2, "apostrophe", "remove the '")
}

func TestThePolicySaysWhichRuleRefusedAName(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name text PRIMARY KEY)")
	v := db.Serve(tableT("--checker", "postgres", "--name-pattern", `\pL+`, "--min-length", "2", "--max-length", "10",
		"--reserved-file", file(t, "\ufeff# staff\r\nadmin*\r\n\r\n ro?t "))...)
	for name, want := range map[string]verdict.Reason{
		"Administer": "reserved", "ROOT": "reserved", "a": "too_short", "abcdefghijk": "too_long", "ab1": "pattern", "Zoë": verdict.NoFilter,
	} {
		if got := v.Check(name); got.Reason != want || (got.Status == verdict.Reserved) != (want == "reserved") {
			t.Errorf("%s got %+v, want %s", name, got, want)
		}
	}
	refusal(t, db, tableT("--reserved-file", file(t, "ok\nzo\xeb"))...).Want(2, "line 2", "not UTF-8")
	refusal(t, db, tableT("--reserved-file", file(t, "admin,staff"))...).Want(2, "line 1", "one name to a line")
	db.Run("serve", tableT("--name-pattern", "(")...).Want(2, "name pattern")
}
