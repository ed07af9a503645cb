package reload

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watched returns a regular file that is being watched.
func watched(t *testing.T, read func() error) *file {
	path, fs := filepath.Join(t.TempDir(), "tokens"), New()
	must(t, os.WriteFile(path, []byte("a"), 0o600))
	fs.Add(path, read)
	return fs.files[0]
}

func TestAFailedReadIsTriedAgainThoughTheFileLooksTheSame(t *testing.T) {
	var logged bytes.Buffer
	failure, reads, log := os.ErrPermission, 0, slog.New(slog.NewTextHandler(&logged, nil))
	f := watched(t, func() error {
		reads++
		return failure
	})
	lookUntil := func(what string, done func() bool) {
		for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting for %s", what)
			}
			f.look(false, log)
		}
	}
	lookUntil("retries", func() bool { return reads >= 3 })
	if warnings := strings.Count(logged.String(), "WARN"); warnings != 1 || f.problem.IsZero() {
		t.Errorf("got %d warnings and the problem %q, want one of each", warnings, f.problem)
	}
	failure = nil
	lookUntil("the problem to end", func() bool { return f.problem.IsZero() })
	reads = 0
	f.look(false, log)
	if reads != 0 {
		t.Error("a good, unchanged file was read again")
	}
}

func TestWhatCanBeReadOnlyOnceIsNotWatched(t *testing.T) {
	pipe, fs := filepath.Join(t.TempDir(), "pipe"), New()
	must(t, syscall.Mkfifo(pipe, 0o600))
	for _, path := range []string{Stdin, pipe, os.DevNull} {
		fs.Add(path, func() error { return nil })
	}
	for _, f := range fs.files {
		t.Errorf("%s is watched", f.path)
	}
}

func TestAFileThatBecomesAPipeIsReportedAndNotWaitedFor(t *testing.T) {
	f := watched(t, func() error {
		t.Error("the pipe was read")
		return nil
	})
	must(t, os.Remove(f.path))
	must(t, syscall.Mkfifo(f.path, 0o600))
	f.look(true, slog.New(slog.DiscardHandler))
	if !strings.Contains(f.problem.String(), "no longer a regular file") {
		t.Errorf("got the problem %q", f.problem)
	}
}
