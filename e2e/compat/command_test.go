package compat

import (
	"regexp"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

var (
	commandEntry = regexp.MustCompile(`(?m)^  (\w+)`)
	// A flag's entry begins with its short form, if any, its name, and = if it takes a value.
	flagEntry = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?--(?:\[no-\])?([\w-]+)(=?)`)
	variable  = regexp.MustCompile(`\$VACANCY_\w+`)
)

func commandsOf(t *testing.T, binary string) (commands []string) {
	t.Helper()
	_, list, _ := strings.Cut(run(t, binary, "--help").Want(0).Stdout, "\nCommands:\n")
	for _, entry := range commandEntry.FindAllStringSubmatch(list, -1) {
		commands = append(commands, entry[1])
	}
	return commands
}

var releasedHelp = once(func(t *testing.T) surface { return observeHelp(t, rig.Released.Binary(t)) })

// observeHelp returns the commands that binary has, with their flags.
func observeHelp(t *testing.T, binary string) surface {
	t.Helper()
	s := surface{}
	for _, command := range commandsOf(t, binary) {
		help := run(t, binary, command, "--help").Stdout
		if !strings.HasPrefix(help, "Usage: vacancy "+command) {
			continue
		}
		s.add("vacancy %s", command)
		descriptions := flagEntry.Split(help, -1)[1:]
		for i, entry := range flagEntry.FindAllStringSubmatch(help, -1) {
			short, name, equals := entry[1], entry[2], entry[3]
			s.add("vacancy %s --%s%s", command, name, equals)
			if short != "" {
				s.add("vacancy %s %s for --%s", command, short, name)
			}
			for _, found := range variable.FindAllString(descriptions[i], -1) {
				s.add("vacancy %s %s for --%s", command, found, name)
			}
		}
	}
	return s
}

func TestCommandsKeepTheirFlagsAndVariables(t *testing.T) {
	t.Parallel()
	today := observeHelp(t, rig.Binary(t))
	wantKept(t, releasedHelp(t), today,
		"vacancy completion", "vacancy check --json", "vacancy serve --data-dir=", "vacancy serve $VACANCY_DATA_DIR for --data-dir")
}
