package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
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

	v := db.Serve("--checker", "postgres")
	rig.Run(t, "check", "--url", v.API, "--file", file(t, messy)).Want(1, "0 available, 4 taken, 0 reserved, 2 invalid", `zo\xeb`)
	rig.Pipe(t, strings.Join(rig.Names("free", 2500), "\n"), "check", "--url", v.API, "--file", "-").Want(0, "2500 available")
	rig.Pipe(t, "alice\n", "check", "--url", v.API, "-").Want(1, "taken")
}

func TestTablesAndJSONAreListsToo(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	table := namedFile(t, "users.csv", "Our users\r\nID;Username\r\n1;ann\r\n2;\r\n")
	db.Run("seed", "--file", table, "--format", "lines").Want(2, "every name in", "is invalid")
	db.Run("seed", "--file", table, "--field", "username").Want(0, "Added 1 user;", "1 row above the header", "no name (the first is line 4)")

	v := db.Serve("--checker", "postgres", "--reserved-field", "name",
		"--reserved-file", namedFile(t, "reserved.json", `[{"name": "admin", "why": "staff"}]`))
	rig.Pipe(t, `["ann", "admin", "bob"]`, "check", "--url", v.API, "--format", "json", "-").Want(1, "1 available, 1 taken, 1 reserved")
	rig.Pipe(t, `["bob", "an`, "check", "--url", v.API, "--format", "json", "-").Want(2, "cut short at item 2")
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
}
