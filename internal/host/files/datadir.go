package files

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/vacancy/vacancy/pkg/hint"
)

// LockDataDir keeps other processes out of dir until the file is closed.
func LockDataDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, hint.With(err, "choose another --data-dir")
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, hint.With(err, "choose another --data-dir")
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		lock.Close()
		return nil, hint.With(fmt.Errorf("another Vacancy is using %s", dir), "stop it, or choose another --data-dir")
	}
	return lock, nil
}

// NATSDir returns where in dir the embedded NATS server keeps its streams.
func NATSDir(dir string) string { return filepath.Join(dir, "nats") }
