package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func flagsByCommand(t *testing.T) map[string][]*kong.Flag {
	t.Helper()
	parser, err := newParser()
	if err != nil {
		t.Fatal(err)
	}
	flags := map[string][]*kong.Flag{}
	for _, command := range parser.Model.Children {
		flags[command.Name] = command.Flags
	}
	return flags
}

func TestTheManualHasEachFlagWithItsDefaultAndNoOther(t *testing.T) {
	text, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	mention := regexp.MustCompile("--([a-z][a-z-]*)")
	// A row names some flags, and then gives their defaults.
	rows := regexp.MustCompile(`(?m)\| (.--[^|]*)\|([^|\n]*)\|(.*)`).FindAllStringSubmatch(string(text), -1)
	known := map[string]bool{"help": true}
	for command, flags := range flagsByCommand(t) {
		for _, flag := range flags {
			known[flag.Name] = true
			described := slices.ContainsFunc(rows, func(row []string) bool {
				lacks := func(value string) bool { return !strings.Contains(row[0], value) }
				hasDefault := flag.Default == "" || strings.Contains(row[2], "`"+flag.Default+"`")
				return strings.Contains(row[1], "`--"+flag.Name+"`") && hasDefault &&
					!slices.ContainsFunc(strings.Split(flag.Enum, ","), lacks)
			})
			inProse := slices.Contains([]string{"config", "json", "print-config", "dry-run", "replace"}, flag.Name)
			if !described && (!inProse || !strings.Contains(string(text), "--"+flag.Name)) {
				t.Errorf("no row gives %s --%s with its default %q and values %q", command, flag.Name, flag.Default, flag.Enum)
			}
		}
	}
	for _, found := range mention.FindAllStringSubmatch(string(text), -1) {
		if !known[found[1]] {
			t.Errorf("the manual has %s, which no command takes", found[0])
		}
	}
}

func TestServeShowsTenFlagsFirstAndTheRestInGroups(t *testing.T) {
	for i, flag := range flagsByCommand(t)["serve"] {
		if (flag.Group == nil) != (i < 10) {
			t.Errorf("flag %d, --%s, is in the group %v", i, flag.Name, flag.Group)
		}
	}
}

func TestEveryCommandRefusesWhatServeWould(t *testing.T) {
	// Nothing can connect to this, so each refusal comes before any attempt.
	t.Setenv("VACANCY_DATABASE_URL", "postgres://bad host")
	t.Setenv("VACANCY_DATA_DIR", t.TempDir())
	for _, c := range []struct{ commands, flags, want string }{
		{"serve doctor dev", "--max-staleness 1ms", "--max-staleness 1ms is not between 50ms and 1h"},
		{"serve doctor dev", "--api-token-file /nonexistent", "no such file"},
		{"serve doctor dev attach", "--reserved-field login", "--reserved-field describes a file"},
		{"serve doctor attach", "--table t;t --column c", "t.c is named twice"},
	} {
		for command := range strings.FieldsSeq(c.commands) {
			if err := run(strings.Fields(command + " " + c.flags)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s %s: got %v, want %q", command, c.flags, err, c.want)
			}
		}
	}
}
