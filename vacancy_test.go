package vacancy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

func newUsers(t *testing.T) (*rig.Database, vacancy.Config) {
	db := rig.NewDatabase(t)
	db.Do(usersSQL)
	return db, vacancy.Config{DatabaseURL: db.URL, Name: db.Name, Table: "users", Column: "username"}
}

func open(t *testing.T, config vacancy.Config) *vacancy.Checker {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // which must not stop the checker
	checker, err := vacancy.Open(ctx, config)
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, checker.Close()) })
	return checker
}

func await(t *testing.T, checker *vacancy.Checker, name string, status vacancy.Status, reason string, options ...vacancy.Option) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint(name, " to be ", status), func() error {
		r, err := checker.Check(t.Context(), name, options...)
		return errors.Join(err, rig.Expect(r.Status == status && r.Reason == reason, r))
	})
}

func TestCloseLeavesNoGoroutineAndNoConnection(t *testing.T) {
	db, config := newUsers(t)
	config.DataDir = t.TempDir()
	before := goleak.IgnoreCurrent()
	for range 2 { // the second finds the directory free, and the filter in it
		checker := open(t, config)
		db.Do("INSERT INTO users (username) VALUES ('bob') ON CONFLICT DO NOTHING")
		await(t, checker, "bob", vacancy.Taken, "maybe")
		rig.Must(t, checker.Close())
		if _, err := checker.Check(t.Context(), "bob"); !errors.Is(err, vacancy.ErrClosed) {
			t.Errorf("after Close, got %v", err)
		}
	}
	db.Reset() // after a slow write, pgx keeps a reader on the test's own connection
	rig.Eventually(t, "the goroutines to end", func() error { return goleak.Find(before) })
	db.Await("the connections to close", "SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = $1)", db.Name)
}

func TestAFreeNameAllocatesNothing(t *testing.T) {
	_, config := newUsers(t)
	config.MaxStaleness, config.Reserved = time.Hour, []string{"root", "admin*"}
	checker := open(t, config)
	rig.Must(t, checker.WaitForFilter(t.Context()))
	for _, name := range []string{"free.name", "Free.Name"} {
		allocations := testing.AllocsPerRun(10_000, func() {
			if r, err := checker.Check(t.Context(), name, vacancy.MaxStaleness(time.Hour)); err != nil || r.Source != vacancy.FromFilter {
				t.Fatalf("got %+v, %v", r, err)
			}
		})
		if allocations != 0 && !rig.Racing() { // the race detector empties pools at random
			t.Errorf("%s costs %g allocations", name, allocations)
		}
	}
}

func TestASecondStandaloneCheckerAnswersFromPostgresAndSaysWhy(t *testing.T) {
	t.Parallel()
	_, config := newUsers(t)
	first := open(t, config)
	rig.Must(t, first.WaitForFilter(t.Context()))
	second := open(t, config)
	await(t, second, "alice", vacancy.Taken, "loading")
	rig.Eventually(t, "the cause", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		err := second.WaitForFilter(ctx)
		return rig.Expect(errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), "another process holds the slot"), err)
	})
	rig.Must(t, first.Close())
	await(t, second, "bob", vacancy.Available, "absent")
}

func TestACheckerJoinsAFleetAndShowsInItsStatus(t *testing.T) {
	t.Parallel()
	db, config := newUsers(t)
	config.NATSURL, config.ID = rig.NewNATS(t).URL, "guest"
	worker := db.Serve("--table", "users", "--column", "username", "--roles", "worker", "--nats-url", config.NATSURL)
	checker := open(t, config)
	await(t, checker, "bob", vacancy.Available, "absent")
	worker.AwaitStatus("its answers", func(s admin.Status) bool {
		return slices.ContainsFunc(s.Nodes, func(n wire.NodeReport) bool { return n.ID == "guest" && n.Checks.ByReason["absent"] > 0 })
	})
	results, err := checker.CheckAll(t.Context(), append(rig.Names("free", 2500), "ALICE"), vacancy.MaxStaleness(0))
	if rig.Must(t, err); len(results) != 2501 || results[0].Reason != "requested" || results[2500].Status != vacancy.Taken {
		t.Errorf("got %d results, from %+v", len(results), results[0])
	}
	rig.Must(t, checker.Close())
	worker.AwaitFleet(1)
}

func TestErrorsHaveKindsAndNameTheirCause(t *testing.T) {
	t.Parallel()
	db, good := newUsers(t)
	want := func(err, kind error, cause string) {
		t.Helper()
		if !errors.Is(err, kind) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %v with %q", err, kind, cause)
		}
	}
	for cause, c := range map[string]struct {
		kind  error
		spoil func(*vacancy.Config)
	}{
		"DatabaseURL is empty": {vacancy.ErrConfig, func(c *vacancy.Config) { c.DatabaseURL = "" }},
		"must both be named":   {vacancy.ErrConfig, func(c *vacancy.Config) { c.Column = "" }},
		`match "loose"`:        {vacancy.ErrConfig, func(c *vacancy.Config) { c.Match = "loose" }},
		`normalize "nfd"`:      {vacancy.ErrConfig, func(c *vacancy.Config) { c.Normalize = "nfd" }},
		"between 50ms and 1h":  {vacancy.ErrConfig, func(c *vacancy.Config) { c.MaxStaleness = time.Millisecond }},
		"table nope does not":  {vacancy.ErrSetup, func(c *vacancy.Config) { c.Table = "nope" }},
		"leads to the primary": {vacancy.ErrSetup, func(c *vacancy.Config) { c.DatabaseURL = "postgres://" + rig.Address(rig.Port(t)) }},
	} {
		config := good
		c.spoil(&config)
		_, err := vacancy.Open(t.Context(), config)
		want(err, c.kind, cause)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := vacancy.Open(ended, good)
	want(err, context.Canceled, "canceled")

	checker := open(t, good)
	_, err = checker.Check(t.Context(), "alice", vacancy.Scope("1"))
	want(err, vacancy.ErrOption, "scope")
	db.Do("ALTER TABLE users RENAME username TO handle")
	_, err = checker.Check(t.Context(), "alice")
	want(err, vacancy.ErrUnavailable, "does not exist")
}

func TestTheREADMEsProgramRunsInAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	db.Do(usersSQL)
	checkout, err := os.Getwd()
	rig.Must(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"main.go": rig.Documented(t, "README.md", "package main"),
		"go.mod":  "module example.com/app\n\ngo 1.26\n",
	} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var out []byte
	for _, args := range [][]string{{"work", "init", ".", checkout}, {"run", "."}} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "DATABASE_URL="+db.URL, "GOWORK=")
		if out, err = cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	if string(out) != "available filter\n" { // and nothing logged
		t.Errorf("it printed %q", out)
	}
}

func TestHealthJustAfterOpenHasHeardTheFleet(t *testing.T) {
	db, config := newUsers(t)
	config.NATSURL = rig.NewNATS(t).URL
	db.Fleet(config.NATSURL, 1, 1, "--table", "users", "--column", "username")
	if health := open(t, config).Health(); strings.Contains(health.Summary, "no worker") || health.State == "failing" {
		t.Errorf("got %+v", health)
	}
}
