package rig

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
)

// Outcome is how a command ended.
type Outcome struct {
	Code           int
	Stdout, Stderr string
	t              testing.TB
	args           []string
}

// Run runs the binary to its end.
func Run(t testing.TB, args ...string) Outcome {
	t.Helper()
	return Pipe(t, "", args...)
}

// Pipe is Run, with standard input.
func Pipe(t testing.TB, stdin string, args ...string) Outcome {
	t.Helper()
	return PipeBinary(t, Binary(t), stdin, args...)
}

// PipeBinary is Pipe, for the binary at path.
func PipeBinary(t testing.TB, path, stdin string, args ...string) Outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environment(), strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		t.Error(err)
	}
	return Outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), t, args}
}

// Want ends the test unless the command exited with code, and fails it unless
// the command printed each of parts.
func (o Outcome) Want(code int, parts ...string) Outcome {
	o.t.Helper()
	if o.Code != code {
		o.t.Fatalf("vacancy %s exited %d, want %d:\n%s%s", strings.Join(o.args, " "), o.Code, code, o.Stdout, o.Stderr)
	}
	Contains(o.t, o.Stdout+o.Stderr, parts...)
	return o
}
