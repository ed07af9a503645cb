package vacancy_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
)

// It is not parallel, since the memory limit is the whole program's.
func TestMoreRememberedNamesThanFitStillOpenAndWarn(t *testing.T) {
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE members (id int PRIMARY KEY, name text UNIQUE)")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	rig.Must(t, err)
	defer log.Close()
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(80 << 20))
	checker, err := vacancy.Open(t.Context(), vacancy.Config{
		DatabaseURL: db.URL, Name: db.Name, Table: "members", Column: "name",
		RememberTaken: 10_000_000, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	rig.Must(t, err)
	defer checker.Close()
	logged, err := os.ReadFile(log.Name())
	rig.Must(t, err)
	// Half of what three small filters leave of 20 MiB, at 192 bytes each.
	if !strings.Contains(string(logged), "keeps to 46421 names") {
		t.Errorf("no warning names the size that fits:\n%s", logged)
	}
}
