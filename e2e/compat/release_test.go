// Package compat builds each of rig.Releases from the repository's history, and
// checks that today's build keeps all that it offered and opens all that it stored.
package compat

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

const checkout = "../.."

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// eachRelease runs test for every release, in parallel, as a subtest named for its commit.
func eachRelease(t *testing.T, test func(t *testing.T, release *rig.Release)) {
	for _, release := range rig.Releases {
		t.Run(release.String(), func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// oncePerRelease returns a function that learns a fact about a release the first time that any test asks.
func oncePerRelease[T any](learn func(t *testing.T, release *rig.Release) T) func(*testing.T, *rig.Release) T {
	type fact struct {
		sync.Mutex
		value T
		known bool
	}
	facts := map[*rig.Release]*fact{}
	for _, release := range rig.Releases {
		facts[release] = new(fact)
	}
	return func(t *testing.T, release *rig.Release) T {
		f := facts[release]
		f.Lock()
		defer f.Unlock()
		if !f.known {
			f.value, f.known = learn(t, release), true
		}
		return f.value
	}
}

// shippedEnvironment has Go see the shipped module alone, as its users do.
func shippedEnvironment() []string { return append(os.Environ(), "GOWORK=off") }

// execute runs a program in dir, and returns what it printed.
func execute(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, shippedEnvironment()
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, exit.Stderr)
	}
	return string(out), err
}

// run runs any build's binary to its end.
func run(t *testing.T, binary string, args ...string) rig.Outcome {
	t.Helper()
	return rig.PipeBinary(t, binary, "", args...)
}
