package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/dev/loadgen"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestDevStopsEverythingAndKeepsItsData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir() + "/my data"
	v := rig.Launch(t, "dev", "--data-dir", dir, "--users", "500").CatchUp()
	rig.Contains(t, v.Log(), v.API, v.Admin, "curl ")
	url := regexp.MustCompile(`postgres://\S+`).FindString(v.Log())
	conn, err := pgx.Connect(t.Context(), url)
	rig.Must(t, err)
	_, err = conn.Exec(t.Context(), "INSERT INTO users (username) VALUES ('kept')")
	rig.Must(t, err)
	rig.Run(t, "dev", "--data-dir", dir).Want(2, "another Vacancy is using")

	rig.Must(t, v.Stop(syscall.SIGINT))
	if _, err := pgx.Connect(t.Context(), url); err == nil {
		t.Error("Postgres outlived Ctrl-C")
	}
	v.Start()
	v.Holds("kept")
	if names := v.AwaitFleet(1).Nodes[0].Names; names != 501 {
		t.Errorf("the second run has %d names, want 501", names)
	}
	v.Terminate()
}

func TestCheckAnswersWithItsExitCode(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	db.Insert("alice")
	v := db.Serve("--checker", "postgres")
	v.Await("free", verdict.Available, verdict.NoFilter)
	rig.Run(t, "check", "--url", v.API, "bob", "carol").Want(0, "bob", "available")
	rig.Run(t, "check", "--url", v.API, "--json", "bob", "Alice").Want(1, `"normalized":"alice","available":false,"status":"taken"`)
	if out := rig.Run(t, "check", "--url", v.API, "a\x1b[2Jb").Want(1, `a\x1b[2Jb`, "invalid").Stdout; strings.Contains(out, "\x1b") {
		t.Errorf("an escape sequence reached the terminal: %q", out)
	}
	rig.Run(t, "check", "--url", v.Admin, "bob").Want(2, "hint: check --url")
	rig.Run(t, "check", "--url", "http://"+rig.Address(rig.Port(t)), "bob").Want(2, "hint: check that Vacancy is running")
	v.AwaitReport(0, "No filter is in use")
	rig.Run(t, "completion", "zsh").Want(0, "complete -o default -C vacancy")
	rig.Run(t, "version").Want(0, "vacancy ")
	if n := rig.Value[int](db, "SELECT count(*) FROM pg_publication"); n != 0 {
		t.Error("--checker postgres made a publication")
	}
}

// refusal runs a serve that must not start.
func refusal(t *testing.T, db *rig.Database, flags ...string) rig.Outcome {
	t.Helper()
	outcome := db.Run("serve", append([]string{"--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}, flags...)...).Want(2, "\nhint: ")
	if lines := strings.Count(outcome.Stderr, "\n"); lines != 2 {
		t.Errorf("want a cause and a cure, got:\n%s", outcome.Stderr)
	}
	return outcome
}

func TestAFailedStartNamesItsCauseAndCure(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	refusal(t, db).Want(2, "table users does not exist", "vacancy migrate")
	refusal(t, db, "--table", "nope", "--column", "name").Want(2, "table nope does not exist")
	unreachable := "postgres://me:hunter2@" + rig.Address(rig.Port(t)) + "/app"
	if out := refusal(t, db, "--database-url", unreachable).Stderr; strings.Contains(out, "hunter2") {
		t.Errorf("the password was printed: %s", out)
	}

	db.Do("CREATE TABLE users (username text UNIQUE)")
	db.Run("migrate").Want(2, "not made by Vacancy")
	refusal(t, db, "--table", "users", "--column", "username").Want(2, "no replica identity", "REPLICA IDENTITY FULL")
	if n := rig.Value[int](db, "SELECT count(*) FROM pg_publication"); n != 0 {
		t.Error("a table with no replica identity was published")
	}

	replica := rig.NewCluster(t, "wal_level=replica").Seeded(0)
	refusal(t, replica).Want(2, `wal_level is "replica", need "logical"`, "ALTER SYSTEM SET wal_level = logical")
}

func TestBenchCountsWhatTheFilterSpared(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Seeded(40_000).Serve("--max-staleness", "10s", "--false-positive-rate", "0.1").CatchUp()
	var runs []struct {
		loadgen.Result
		Statements int `json:"postgres_statements"`
	}
	out := v.Command("bench", "--url", v.API, "--duration", "500ms", "--connections", "4", "--batch", "1000", "--taken", "0.5", "--compare", "--json").Want(0)
	rig.Must(t, json.Unmarshal([]byte(out.Stdout), &runs))
	filtered, direct := runs[0], runs[1]
	if share := float64(filtered.Avoided+filtered.FalsePositives) / float64(filtered.Checks); share < 0.4 || share > 0.6 || filtered.FalsePositives == 0 {
		t.Errorf("with half of the names free, got %+v", filtered)
	}
	if direct.Checks == 0 || direct.Avoided != 0 || filtered.Statements+direct.Statements == 0 {
		t.Errorf("without the filter, got %+v", direct)
	}
	v.Command("bench", "--url", v.API, "--duration", "200ms", "--rate", "100").Want(0, "CHECKS/S", "P99", "STATEMENTS/CHECK")
}
