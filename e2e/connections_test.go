package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestMoreIdleClientsThanDescriptorsLockNobodyOut(t *testing.T) {
	t.Parallel()
	v := rig.NewDatabase(t).Seeded(0).Serve()
	v.Terminate()
	v.Path, v.Args = "/bin/sh", append([]string{"-c", `ulimit -n 1024 && exec "$@"`, "sh", v.Path}, v.Args...)
	v.Start()
	// Each request has a new connection, which then stays open.
	ask := func(address, path string) {
		t.Helper()
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(address, "http://"))
		rig.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		rig.Must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		_, err = io.WriteString(conn, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
		rig.Must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		rig.Must(t, err)
		defer response.Body.Close()
		rig.Must(t, rig.Expect(response.StatusCode == http.StatusOK, response.Status))
	}
	for range 1100 {
		ask(v.API, "/healthz")
	}
	for range 200 {
		ask(v.Admin, "/healthz")
	}
	ask(v.API, "/v1/check?name=ann&max_staleness=0")
	if log := v.Log(); strings.Contains(log, "too many open files") {
		t.Error(log)
	}
}
