package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/e2e/rig"
	"github.com/vacancy/vacancy/pkg/verdict"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "names.txt")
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
