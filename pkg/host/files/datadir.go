package files

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/vacancy/vacancy/pkg/cure"
)

// LockDataDir keeps other processes out of dir until the lock is closed.
func LockDataDir(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, cure.With(err, "choose another --data-dir")
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	held, err := lock.TryLock()
	if err != nil {
		return nil, cure.With(err, "choose another --data-dir")
	}
	if !held {
		return nil, cure.With(fmt.Errorf("another Vacancy is using %s", dir), "stop it, or choose another --data-dir")
	}
	return lock, nil
}

// NATSDir returns where in dir the embedded NATS server keeps its streams.
func NATSDir(dir string) string { return filepath.Join(dir, "nats") }
