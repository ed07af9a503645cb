package rig

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var natsServer = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("VACANCY_TEST_NATS_SERVER"); path != "" {
		return path, nil
	}
	return goCommand("tool", "-n", "nats-server")
})

// NATS is a NATS server with JetStream.
type NATS struct {
	*Process
	Port     int
	URL, Dir string

	configFile string
}

// NewNATS starts a server: the one in go.mod, or the program that
// VACANCY_TEST_NATS_SERVER names.
func NewNATS(t testing.TB, flags ...string) *NATS {
	t.Helper()
	path, err := natsServer()
	Must(t, err)
	n := &NATS{Port: Port(t), Dir: t.TempDir()}
	n.URL = "nats://" + Address(n.Port)
	args := append([]string{"-js", "-sd", n.Dir, "-a", "127.0.0.1", "-p", fmt.Sprint(n.Port)}, flags...)
	n.Process = NewProcess(t, path, args, Listening(n.Port))
	n.Start()
	return n
}

// NewConfiguredNATS starts a server with the text of a configuration file.
func NewConfiguredNATS(t testing.TB, config string) *NATS {
	t.Helper()
	file := filepath.Join(t.TempDir(), "nats.conf")
	Must(t, os.WriteFile(file, []byte(config), 0o600))
	n := NewNATS(t, "-c", file)
	n.configFile = file
	return n
}

// Reconfigure has a server from NewConfiguredNATS load another configuration.
func (n *NATS) Reconfigure(config string) {
	n.t.Helper()
	Must(n.t, os.WriteFile(n.configFile, []byte(config), 0o600))
	Must(n.t, n.Signal(syscall.SIGHUP))
}

// Listening returns a check that a port accepts connections.
func Listening(port int) func() error {
	return func() error {
		conn, err := net.DialTimeout("tcp", Address(port), time.Second)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

// NewNATSCluster starts three servers, and returns them with their joint URL.
func NewNATSCluster(t testing.TB) (servers []*NATS, url string) {
	t.Helper()
	var routes, urls []string
	for range 3 {
		routes = append(routes, "nats://"+Address(Port(t)))
	}
	for i, route := range routes {
		n := NewNATS(t, "--name", fmt.Sprint("n", i), "--cluster_name", "test", "--cluster", route, "--routes", strings.Join(routes, ","))
		servers, urls = append(servers, n), append(urls, n.URL)
	}
	return servers, strings.Join(urls, ",")
}

// JetStream connects to url for the rest of the test.
func JetStream(t testing.TB, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	Must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	Must(t, err)
	return js
}

// Stream looks a stream up, waiting out an election or a restart.
func Stream(t testing.TB, js jetstream.JetStream, name string) (stream jetstream.Stream) {
	t.Helper()
	Eventually(t, "stream "+name, func() (err error) {
		stream, err = js.Stream(context.Background(), name)
		return err
	})
	return stream
}
