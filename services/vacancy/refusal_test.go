package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/httpserver"
)

// nowhere cannot be parsed, so a command that is given it reaches no server.
const nowhere = "http://bad host"

// wantRefusal wants an error for which main would exit 2, with each of parts in its cause or cure.
func wantRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, errNo) {
		t.Errorf("got %v, want a refusal with %q", err, parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(cure.Line(err), part) {
			t.Errorf("got %s, want %q in it", cure.Line(err), part)
		}
	}
}

func TestABadCommandLineIsRefusedByItsFlag(t *testing.T) {
	t.Setenv("VACANCY_DATABASE_URL", "postgres://bad host")
	t.Setenv("VACANCY_URL", nowhere)
	t.Setenv("VACANCY_DATA_DIR", t.TempDir())
	for line, want := range map[string][]string{
		"seed":                       {"--users", "--file"},
		"seed --users=-1":            {"--users -1 is not between 0 and 1,000,000,000"},
		"dev --users 1000000001":     {"--users 1000000001 is not between 0 and 1,000,000,000"},
		"check --no-such-flag":       {"--no-such-flag"},
		"check --field username ann": {"--file"},
		"serve --name-pattern (":     {"name pattern"},
		"bench --duration 2h":        {"--duration 2h0m0s is not above 0"},
		"bench --rate NaN":           {"--rate NaN is not between 0 and 10,000,000"},
		"bench --connections 0":      {"--connections 0 is not between 1 and 1,000"},
		"bench --batch 1001":         {"--batch 1001 is not between 1 and 1,000"},
		"bench --taken 10":           {"--taken 10 is not between 0 and 1", "write 10% as 0.1"},
	} {
		wantRefusal(t, run(strings.Fields(line)), want...)
	}
}

func TestServeNamesTheCauseAndCureOfWhatStopsItBeforePostgres(t *testing.T) {
	t.Setenv("VACANCY_DATABASE_URL", "postgres://me:hunter2@[/app")
	t.Setenv("VACANCY_LISTEN", "127.0.0.1:0")
	t.Setenv("VACANCY_ADMIN_LISTEN", "127.0.0.1:0")
	busy, err := httpserver.Listen(t.Context(), "", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	for _, c := range []struct{ flags, want []string }{
		{nil, []string{"the database URL cannot be parsed"}},
		{[]string{"--listen", busy.Addr().String()}, []string{"address already in use", "--listen"}},
		{[]string{"--name", "My-App"}, []string{"cannot name a replication slot"}},
		{[]string{"--roles", "api"}, []string{"--nats-url"}},
		{[]string{"--reserved-file", file(t, "names.txt", "ok\nzo\xeb")}, []string{"line 2", "not UTF-8"}},
		{[]string{"--reserved-file", file(t, "names.txt", "admin,staff")}, []string{"line 1", "one name to a line"}},
	} {
		err := run(append([]string{"serve"}, c.flags...))
		wantRefusal(t, err, c.want...)
		if cure.Of(err) == "" || strings.Contains(cure.Line(err), "hunter2") {
			t.Errorf("%q: want a cure and no password, got %v", c.flags, err)
		}
	}
}
