package servers

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

var errNotReady = errors.New("not ready")

func neverReady(context.Context) error { return errNotReady }

func spawn(t *testing.T, script string) *Child {
	t.Helper()
	child, err := Spawn(exec.Command("sh", "-c", script), filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Stop(syscall.SIGKILL) }) // nothing can ignore that signal
	return child
}

func TestAServerThatDiesAtTheStartIsQuoted(t *testing.T) {
	err := spawn(t, "echo one; echo two; echo three; echo port in use >&2; exit 1").Await(t.Context(), neverReady)
	if err == nil || !strings.Contains(err.Error(), "it exited: two / three / port in use") {
		t.Errorf("got %v", err)
	}
}

func TestAServerThatNeverBecomesReadyIsNotLeftRunning(t *testing.T) {
	child := spawn(t, "exec sleep 60")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := child.Await(ctx, neverReady)
	if !errors.Is(err, errNotReady) {
		t.Errorf("got %v", err)
	}
	select {
	case <-child.Exited():
	default:
		t.Error("it is still running")
	}
}
