package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

// tutorialStep is a command from one of the tutorial's console blocks, and the lines shown beneath it.
type tutorialStep struct {
	command string
	shown   []string
}

func tutorialSteps(page string) []tutorialStep {
	var steps []tutorialStep
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)\n```").FindAllStringSubmatch(page, -1) {
		for _, text := range strings.Split(block[1], "\n$ ")[1:] {
			lines := strings.Split(strings.ReplaceAll(text, "\\\n", ""), "\n")
			steps = append(steps, tutorialStep{command: lines[0], shown: lines[1:]})
		}
	}
	return steps
}

// matches returns an error unless output has each line that the tutorial shows.
// An ellipsis stands for any text, and the width of a gap does not matter.
func (s tutorialStep) matches(output string) error {
	for _, line := range s.shown {
		words := strings.Fields(regexp.QuoteMeta(line))
		pattern := strings.ReplaceAll(strings.Join(words, " +"), "…", ".*")
		if !regexp.MustCompile("(?m)^ *" + pattern + " *$").MatchString(output) {
			return fmt.Errorf("no line %q in:\n%s", line, output)
		}
	}
	return nil
}

func TestTheTutorialsCommandsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	db := rig.NewCluster(t)
	public, admin := rig.Address(rig.Port(t)), rig.Address(rig.Port(t))
	page := strings.NewReplacer("127.0.0.1:8080", public, "127.0.0.1:8081", admin).Replace(readRepoFile(t, "docs/tutorial.md"))

	// What the reader has before the first step, but with private ports in place of the default ones.
	bin := t.TempDir()
	rig.Must(t, os.Symlink(rig.Binary(t), filepath.Join(bin, "vacancy")))
	shell := func(command string) []string {
		return []string{
			"PATH=" + bin + ":" + db.Cluster.Bin + ":" + os.Getenv("PATH"), "VACANCY_DATABASE_URL=" + db.URL,
			"VACANCY_LISTEN=" + public, "VACANCY_URL=http://" + public,
			"VACANCY_ADMIN_LISTEN=" + admin, "VACANCY_ADMIN_URL=http://" + admin,
			"TMPDIR=" + bin, "no_proxy=127.0.0.1", "sh", "-c", `cd "$TMPDIR" && exec ` + command,
		}
	}
	run := func(step tutorialStep) error {
		outcome := rig.PipeBinary(t, "env", "", shell(step.command)...)
		return step.matches(outcome.Stdout + outcome.Stderr)
	}

	// The reader repeats a command that only looks, until the servers have caught up.
	onlyLooks := regexp.MustCompile(`^(curl|vacancy (check|status))\b`)
	var server *rig.Process
	for _, step := range tutorialSteps(page) {
		switch {
		case strings.HasPrefix(step.command, "vacancy serve"):
			server = rig.NewProcess(t, "env", shell(step.command), func() error { return step.matches(server.Log()) })
			server.Start()
		case strings.HasPrefix(step.command, "vacancy detach"):
			rig.Contains(t, rig.Fetch(t, "GET", "http://"+public, "").Body, "<vacancy-field")
			rig.Contains(t, rig.Fetch(t, "GET", "http://"+admin, "").Body, "Worst staleness", "Look-ups avoided")
			server.Terminate() // the reader's Ctrl-C
			rig.Must(t, run(step))
		case onlyLooks.MatchString(step.command):
			rig.Eventually(t, step.command, func() error { return run(step) })
		default:
			rig.Must(t, run(step))
		}
	}
	if server == nil {
		t.Fatal("the tutorial starts no server")
	}
	const left = "SELECT (SELECT count(*) FROM pg_replication_slots) + (SELECT count(*) FROM pg_publication)"
	if n := rig.Value[int](db, left); n != 0 {
		t.Errorf("the tutorial leaves %d slots and publications", n)
	}
}
