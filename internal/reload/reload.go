// Package reload reads files again when they change.
package reload

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/pace"
)

const lookEvery = 500 * time.Millisecond

// Files watches some files. Add comes before Run.
type Files struct {
	files   []*file
	now     pace.Bell
	problem atomic.Pointer[string]
}

type file struct {
	path       string
	read       func() error
	seen, kept os.FileInfo // at the last look, and when last read
	err        error
}

// New returns an empty set.
func New() *Files {
	fs := &Files{now: pace.NewBell()}
	fs.problem.Store(new(""))
	return fs
}

// Add has read called whenever path changes, and once at first, in case it already
// has. read must keep the earlier contents if it fails. An empty path adds nothing.
func (fs *Files) Add(path string, read func() error) {
	if path != "" {
		fs.files = append(fs.files, &file{path: path, read: read})
	}
}

// Now has every file read at once, changed or not.
func (fs *Files) Now() { fs.now.Ring() }

// Problem says why some file could not be read again, or returns "".
func (fs *Files) Problem() string { return *fs.problem.Load() }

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
		var problem string
		for _, f := range fs.files {
			if f.look(forced, log); f.err != nil {
				problem = hint.Line(f.err)
			}
		}
		fs.problem.Store(&problem)
	}
	return nil
}

func (f *file) look(forced bool, log *slog.Logger) {
	// Stat follows links, so a swap of one shows as another file.
	info, _ := os.Stat(f.path)    // nil if it is gone, which read will tell
	settled := same(info, f.seen) // and so not half written
	if f.seen = info; !forced && (!settled || same(info, f.kept) && (info != nil || f.err != nil)) {
		return
	}
	first := f.kept == nil && f.err == nil
	if f.kept, f.err = info, f.read(); f.err != nil {
		log.Warn("a file could not be read again, so its earlier contents stand", "error", hint.Line(f.err))
	} else if !first {
		log.Info("read a file again", "path", f.path)
	}
}

func same(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}
