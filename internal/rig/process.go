package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/vacancy/vacancy/pkg/dev/servers"
)

// Process is a server that a test can kill, pause and start again.
type Process struct {
	*servers.Child
	Path string
	Args []string
	Env  []string

	t     testing.TB
	log   string
	ready func() error
}

// NewProcess prepares a server, which counts as started once ready passes.
func NewProcess(t testing.TB, path string, args []string, ready func() error) *Process {
	p := &Process{Path: path, Args: args, t: t, log: filepath.Join(t.TempDir(), "log"), ready: ready}
	t.Cleanup(func() {
		if p.Child == nil {
			return
		}
		p.Kill()
		log := p.Log()
		for _, sign := range []string{"DATA RACE", "panic: ", "panic serving", "fatal error: "} {
			if at := strings.Index(log, sign); at >= 0 {
				t.Errorf("%s crashed or raced:\n%s", filepath.Base(path), log[at:min(len(log), at+6000)])
			}
		}
		if t.Failed() {
			t.Logf("%s %s\n%s", filepath.Base(path), strings.Join(p.Args, " "), log[max(0, len(log)-4000):])
		}
	})
	return p
}

// Start starts the server, with the same ports and data as before.
func (p *Process) Start() {
	p.t.Helper()
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env, cmd.Dir = append(environment(), p.Env...), filepath.Dir(p.log)
	var err error
	p.Child, err = servers.Spawn(cmd, p.log)
	Must(p.t, err)
	Eventually(p.t, filepath.Base(p.Path)+" to start", func() error {
		select {
		case <-p.Exited():
			p.t.Fatalf("%s exited:\n%s", p.Path, p.Log())
		default:
		}
		return p.ready()
	})
}

// environment leaves out the settings of a Vacancy that the developer runs.
func environment() (env []string) {
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "VACANCY_") || strings.HasPrefix(variable, "VACANCY_POSTGRES_BIN=") {
			env = append(env, variable)
		}
	}
	return env
}

// Kill is kill -9.
func (p *Process) Kill() { Must(p.t, p.Stop(syscall.SIGKILL)) }

// Terminate asks the server to stop, and waits until it has.
func (p *Process) Terminate() { Must(p.t, p.Stop(syscall.SIGTERM)) }

// Pause freezes the server until Resume.
func (p *Process) Pause() { Must(p.t, p.Signal(syscall.SIGSTOP)) }

// Resume undoes Pause.
func (p *Process) Resume() { Must(p.t, p.Signal(syscall.SIGCONT)) }

// FillDisk makes the server's every write to a file fail, until free is called.
func (p *Process) FillDisk() (free func()) {
	limit := func(bytes string) {
		if out, err := exec.Command("prlimit", "--pid", strconv.Itoa(p.Pid), "--fsize="+bytes+":").CombinedOutput(); err != nil {
			p.t.Fatalf("prlimit: %v: %s", err, out)
		}
	}
	limit("1")
	return func() { limit("unlimited") }
}

// Log returns all that the server has printed.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.log)
	Must(p.t, err)
	return string(log)
}
