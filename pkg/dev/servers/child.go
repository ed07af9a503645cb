// Package servers runs private servers on loopback, as children of this
// process, for `vacancy dev` and for tests.
package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
)

// Child is a running server.
type Child struct {
	*os.Process
	log    string
	exited chan struct{}
}

// Spawn starts cmd with its output appended to the file log. The child has a
// process group of its own, so that Ctrl-C reaches only its parent, which then
// stops things in order.
func Spawn(cmd *exec.Cmd, log string) (*Child, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	endWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &Child{Process: cmd.Process, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the log says more than the status
		close(c.exited)
	}()
	return c, nil
}

// Exited is closed once the child has ended.
func (c *Child) Exited() <-chan struct{} { return c.exited }

// Stop sends signal and waits. It kills a child that lingers, and says so.
func (c *Child) Stop(signal os.Signal) error {
	_ = c.Signal(signal) // fails only if it has ended
	_ = c.Signal(syscall.SIGCONT)
	select {
	case <-c.exited:
		return nil
	case <-time.After(stopTimeout):
		_ = c.Kill()
		<-c.exited
		return fmt.Errorf("process %d ignored %s for %s, and was killed", c.Pid, signal, stopTimeout)
	}
}

// Await polls ready until it passes. If it never does, it stops the child.
func (c *Child) Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		select {
		case <-c.exited:
			return fmt.Errorf("it exited: %s (see %s)", c.lastWords(), c.log)
		default:
		}
		if err == nil {
			return nil
		}
		if !wait.Sleep(ctx, 20*time.Millisecond) {
			return errors.Join(fmt.Errorf("it did not become ready: %w (see %s)", err, c.log), c.Stop(syscall.SIGINT))
		}
	}
}

func (c *Child) lastWords() string {
	log, _ := os.ReadFile(c.log) // the caller names the file in any case
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-3):], " / ")
}

// FreePort returns a loopback port that nothing is listening on.
func FreePort(ctx context.Context) (int, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
