package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// ReleaseCommit is the release that today's build must stay compatible with.
const ReleaseCommit = "dbff8859ef5b6aaa33794c4181801bc6631c6c89"

// UnpackRelease puts the release's files under dir, from git's history, and returns where.
func UnpackRelease(dir string) (tree string, err error) {
	const script = `git -C "$(git rev-parse --show-toplevel)" archive --prefix tree/ --output "$1/release.tar" "$2" && tar -C "$1" -xf "$1/release.tar"`
	if out, err := exec.Command("sh", "-c", script, "sh", dir, ReleaseCommit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s\nhint: this needs a git clone with its history; in a shallow one, run `git fetch --unshallow`", err, out)
	}
	return filepath.Join(dir, "tree"), nil
}

var released = sync.OnceValues(func() (string, error) {
	tree, err := UnpackRelease(scratch)
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", "vacancy", "./services/vacancy")
	build.Dir, build.Env = tree, append(os.Environ(), "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the release: %w: %s", err, out)
	}
	return filepath.Join(tree, "vacancy"), nil
})

// ReleasedBinary returns the release's program.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	path, err := released()
	Must(t, err)
	return path
}
