// Package rig starts real servers and the built binary on private loopback
// ports, and stops them when a test ends.
//
// VACANCY_POSTGRES_BIN chooses the Postgres under test, and VACANCY_TEST_BINARY
// a binary that is already built. Without that, each package's tests build their own.
package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience is how long a test waits for anything. It is no measure of speed.
// VACANCY_TEST_PATIENCE shortens it, to see a failure sooner.
var Patience = func() time.Duration {
	if given, err := time.ParseDuration(os.Getenv("VACANCY_TEST_PATIENCE")); err == nil {
		return given
	}
	if Racing() {
		return 5 * time.Minute
	}
	return 90 * time.Second
}()

// Racing reports whether the tests were built with the race detector.
func Racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// scratch holds what the tests of one run share.
var scratch string

// Main runs a package's tests.
func Main(m *testing.M) int { return MainWith(m, func(testing.TB) {}) }

// MainWith is Main, after setUp has started what examples need, which have no test
// of their own to start it in.
func MainWith(m *testing.M, setUp func(testing.TB)) (code int) {
	var err error
	if scratch, err = os.MkdirTemp("", "vacancy-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	defer stopShared()
	run := &wholeRun{}
	defer func() {
		run.end()
		if run.failed {
			code = 1
		}
	}()
	setUp(run)
	return m.Run()
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually polls check until it passes.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	poll(t, what, 20*time.Millisecond, check)
}

func poll(t testing.TB, what string, pause time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", Patience, what, err)
		}
		time.Sleep(pause)
	}
}

// Seeds returns n random seeds, or only the one in VACANCY_SEED.
func Seeds(t testing.TB, n int) []uint64 {
	t.Helper()
	if text := os.Getenv("VACANCY_SEED"); text != "" {
		seed, err := strconv.ParseUint(text, 10, 64)
		Must(t, err)
		return []uint64{seed}
	}
	seeds := make([]uint64, n)
	for i := range seeds {
		seeds[i] = uint64(rand.Uint32())
	}
	return seeds
}

// Expect returns an error that shows got, unless ok.
func Expect[T any](ok bool, got T) error {
	if ok {
		return nil
	}
	return fmt.Errorf("got %+v", got)
}

// Contains fails the test unless text holds each of parts.
func Contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("VACANCY_TEST_BINARY"); path != "" {
		return path, nil
	}
	path := filepath.Join(scratch, "vacancy")
	args := []string{"build", "-ldflags=-w", "-o", path}
	if Racing() {
		args = append(args, "-race")
	}
	_, err := goCommand(append(args, "github.com/vacancy/vacancy/services/vacancy")...)
	return path, err
})

// Binary returns the program under test.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	Must(t, err)
	return path
}

func goCommand(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w: %s", strings.Join(args, " "), err, stderr.String())
	}
	return strings.TrimSpace(string(out)), nil
}

// Ports come from below the range that the kernel hands out, so that a server
// can be restarted on its own. A run claims a block by listening on its first.
const firstPort, lastPort, blockPorts = 12000, 32000, 1000

var ports struct {
	sync.Mutex
	claim      net.Listener
	base, used int
}

// Port returns a loopback port that is this test's alone.
func Port(t testing.TB) int {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	for base := firstPort; ports.claim == nil && base < lastPort; base += blockPorts {
		ports.claim, _ = listen(base) // nil if another run has it
		ports.base = base
	}
	for range blockPorts {
		port := ports.base + 1 + ports.used%(blockPorts-1)
		ports.used++
		if listener, err := listen(port); err == nil {
			Must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

func listen(port int) (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", Address(port))
}

// Address returns a port's host:port.
func Address(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// Documented returns the fenced block of a Markdown file that holds text.
func Documented(t testing.TB, file, text string) string {
	t.Helper()
	page, err := os.ReadFile(file)
	Must(t, err)
	for i, part := range strings.Split(string(page), "```") {
		if _, block, _ := strings.Cut(part, "\n"); i%2 == 1 && strings.Contains(block, text) {
			return block
		}
	}
	t.Fatalf("%s has no block with %q", file, text)
	return ""
}
