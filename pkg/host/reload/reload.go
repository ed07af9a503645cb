// Package reload reads files again when they change.
package reload

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/wait"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

const (
	lookEvery = 500 * time.Millisecond
	// restPerRead keeps the retries of a long, faulty list to a small share of a core.
	restPerRead = 20
)

// Files watches some files. Add comes before Run.
type Files struct {
	files   []*file
	now     wait.Bell
	problem atomic.Pointer[cure.Fault]
}

type file struct {
	path       string
	read       func() error
	seen, kept os.FileInfo // at the last look, and when last read
	tried      bool
	problem    cure.Fault // why the last read failed
	retryAt    time.Time
}

// New returns an empty set.
func New() *Files {
	fs := &Files{now: wait.NewBell()}
	fs.problem.Store(&cure.Fault{})
	return fs
}

// Add has read called whenever path changes, and once at first, in case it already
// has. If read fails it must keep the earlier contents, and is called until it succeeds.
// An empty path adds nothing. Nor does Stdin or a pipe, which can be read only once.
func (fs *Files) Add(path string, read func() error) {
	info, _ := os.Stat(path) // nil if it is gone, which read will tell
	if path != "" && path != Stdin && !isStream(info) {
		fs.files = append(fs.files, &file{path: path, read: read})
	}
}

// Now has every file read at once, changed or not.
func (fs *Files) Now() { fs.now.Ring() }

// Problem says why some file could not be read again, if any.
func (fs *Files) Problem() cure.Fault { return *fs.problem.Load() }

// Run watches until ctx ends.
func (fs *Files) Run(ctx context.Context, log *slog.Logger) error {
	for len(fs.files) > 0 {
		var forced bool
		select {
		case <-ctx.Done():
			return nil
		case <-fs.now:
			forced = true
		case <-time.After(lookEvery):
		}
		var problem cure.Fault
		for _, f := range fs.files {
			f.look(forced, log)
			problem = cmp.Or(f.problem, problem)
		}
		fs.problem.Store(&problem)
	}
	return nil
}

func (f *file) look(forced bool, log *slog.Logger) {
	// Stat follows links, so a swap of one shows as another file.
	info, _ := os.Stat(f.path)    // nil if it is gone, which read will tell
	settled := same(info, f.seen) // and so not half written
	changed := !f.tried || !same(info, f.kept)
	// A failure can end with no change that Stat shows: a new owner, or a descriptor to spare.
	retry := !f.problem.IsZero() && !time.Now().Before(f.retryAt)
	f.seen = info
	if due := forced || settled && (changed || retry); !due {
		return
	}

	began, first, earlier := time.Now(), !f.tried, f.problem
	f.tried, f.kept, f.problem = true, info, cure.Fault{}
	err := f.readUnlessStream(info)
	if err != nil {
		f.problem, f.retryAt = cure.FaultOf(err), time.Now().Add(restPerRead*time.Since(began))
	}
	switch {
	case err == nil && !first:
		log.Info("read a file again", "path", f.path)
	case err != nil && (forced || changed || f.problem != earlier):
		log.Warn("a file could not be read again, so its earlier contents stand", "error", f.problem)
	}
}

// readUnlessStream keeps a pipe with no writer from holding up every other file.
func (f *file) readUnlessStream(info os.FileInfo) error {
	if isStream(info) {
		return fmt.Errorf("%s is no longer a regular file", f.path)
	}
	return f.read()
}

// isStream reports whether a file is a pipe, a socket or a device. info may be nil.
func isStream(info os.FileInfo) bool {
	return info != nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket|os.ModeDevice) != 0
}

func same(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}
