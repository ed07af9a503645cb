package rig

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
)

// wholeRun stands in for a test that lasts as long as all of a package's. It has
// the methods that this package calls.
type wholeRun struct {
	testing.TB
	cleanups []func()
	failed   bool
}

func (r *wholeRun) end() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *wholeRun) Helper()                         {}
func (r *wholeRun) Context() context.Context        { return context.Background() }
func (r *wholeRun) Cleanup(f func())                { r.cleanups = append(r.cleanups, f) }
func (r *wholeRun) Failed() bool                    { return r.failed }
func (r *wholeRun) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
func (r *wholeRun) Error(args ...any)               { r.Errorf("%s", fmt.Sprint(args...)) }
func (r *wholeRun) Fatal(args ...any)               { r.Fatalf("%s", fmt.Sprint(args...)) }

func (r *wholeRun) Errorf(format string, args ...any) {
	r.failed = true
	r.Logf(format, args...)
}

func (r *wholeRun) Fatalf(format string, args ...any) {
	r.failed = true
	panic(fmt.Sprintf(format, args...))
}

func (r *wholeRun) TempDir() string {
	dir, err := os.MkdirTemp(scratch, "")
	Must(r, err)
	return dir
}
