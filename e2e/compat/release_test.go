// Package compat builds the latest release from the repository's history, and
// checks that today's build keeps all that its manual offered and opens all that it stored.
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

// once returns a function that learns a fact about the release the first time that any test asks.
func once[T any](learn func(*testing.T) T) func(*testing.T) T {
	var (
		mu    sync.Mutex
		value T
		known bool
	)
	return func(t *testing.T) T {
		mu.Lock()
		defer mu.Unlock()
		if !known {
			value, known = learn(t), true
		}
		return value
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
