package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Released is the latest release, with which today's build must stay compatible.
var Released = newRelease("5dc0837e9a2927aafab3734529501783f3f87fc9")

// Release is a released commit. A run unpacks it and builds it at most once, when a test first asks.
type Release struct {
	commit       string
	tree, binary func() (string, error)
}

func newRelease(commit string) *Release {
	r := &Release{commit: commit}
	r.tree, r.binary = sync.OnceValues(r.unpack), sync.OnceValues(r.build)
	return r
}

// String returns the short form of the commit.
func (r *Release) String() string { return r.commit[:7] }

// Tree returns the directory that holds the release's files.
func (r *Release) Tree(t testing.TB) string {
	t.Helper()
	path, err := r.tree()
	Must(t, err)
	return path
}

// Binary returns the release's program.
func (r *Release) Binary(t testing.TB) string {
	t.Helper()
	path, err := r.binary()
	Must(t, err)
	return path
}

func (r *Release) unpack() (string, error) {
	const script = `git -C "$(git rev-parse --show-toplevel)" archive --prefix "$2/" --output "$1/$2.tar" "$2" &&
		tar -C "$1" -xf "$1/$2.tar"`
	if out, err := exec.Command("sh", "-c", script, "sh", scratch, r.commit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("unpack release %s: %w: %s\n"+
			"hint: this needs a git clone with its history; in a shallow one, run `git fetch --unshallow`", r, err, out)
	}
	return filepath.Join(scratch, r.commit), nil
}

func (r *Release) build() (string, error) {
	tree, err := r.tree()
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", "vacancy", "./services/vacancy")
	build.Dir, build.Env = tree, append(os.Environ(), "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build release %s: %w: %s", r, err, out)
	}
	return filepath.Join(tree, "vacancy"), nil
}
