package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/vacancy/vacancy/pkg/cure"
)

// FindRedis returns the path of an installed Redis or Valkey server.
func FindRedis() (string, error) {
	for _, program := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(program); err == nil {
			return path, nil
		}
	}
	return "", cure.With(errors.New("neither redis-server nor valkey-server is on PATH"),
		"run `apt-get install redis-server` or `brew install redis`")
}

// Redis is a private server with a random password, which saves nothing.
type Redis struct {
	URL string
	*Child
}

// StartRedis starts a server whose log is in dir.
func StartRedis(ctx context.Context, dir string) (*Redis, error) {
	path, err := FindRedis()
	if err != nil {
		return nil, err
	}
	port, err := FreePort(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	password, address := rand.Text(), net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	// On standard input, where no process list shows the password.
	cmd := exec.Command(path, "-")
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(fmt.Sprintf("bind 127.0.0.1\nport %d\nrequirepass %s\nsave \"\"\n", port, password))
	r := &Redis{URL: "redis://:" + password + "@" + address}
	if r.Child, err = Spawn(cmd, filepath.Join(dir, "log")); err == nil {
		err = r.Await(ctx, func(ctx context.Context) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if err != nil {
		return nil, fmt.Errorf("start Redis: %w", err)
	}
	return r, nil
}

// Close stops the server.
func (r *Redis) Close() error { return r.Stop(syscall.SIGTERM) }
