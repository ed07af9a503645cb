// Package compat builds the release from the repository's history, and checks
// that today's build keeps all that it offered and opens all that it stored.
package compat

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

const checkout = "../.."

// release is where TestMain has put the released commit.
var release struct {
	tree, binary string
	routeLister  string // testdata/routes, built in tree
}

func TestMain(m *testing.M) { os.Exit(runWithRelease(m)) }

func runWithRelease(m *testing.M) int {
	dir, err := os.MkdirTemp("", "vacancy-release-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = buildRelease(dir)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "--- FAIL: build the release, commit %.7s: %v\n", rig.ReleaseCommit, err)
		return 1
	}
	return rig.Main(m)
}

func buildRelease(dir string) error {
	release.binary, release.routeLister = filepath.Join(dir, "vacancy"), filepath.Join(dir, "routes")
	var err error
	if release.tree, err = rig.UnpackRelease(dir); err != nil {
		return err
	}
	if err := os.CopyFS(filepath.Join(release.tree, "routes"), os.DirFS("testdata/routes")); err != nil {
		return err
	}
	_, err = execute(release.tree, "go", "build", "-buildvcs=false", "-o", dir, "./services/vacancy", "./routes")
	return err
}

// shippedEnvironment has Go see the shipped module alone, as its users do.
func shippedEnvironment() []string { return append(os.Environ(), "GOWORK=off") }

// execute runs a program in dir, and returns what it printed.
func execute(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, shippedEnvironment()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, strings.TrimSpace(string(out)))
	}
	return string(out), nil
}

// run runs either build's binary to its end.
func run(t *testing.T, binary string, args ...string) rig.Outcome {
	t.Helper()
	return rig.PipeBinary(t, binary, "", args...)
}
