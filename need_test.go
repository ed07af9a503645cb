package vacancy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The script runs with stand-ins for the system's tools as its whole PATH, so it
// installs and stops nothing.
func TestNeedTurnsOffOnlyTheServicesThatItInstalled(t *testing.T) {
	dir := t.TempDir()
	for name, body := range map[string]string{
		"id":         "echo 0",
		"env":        `shift; "$@"`,
		"apt-get":    `[ "$1" != install ] || : >"$PATH/redis-server.service"`,
		"dpkg-query": "exit 1",
		"systemctl":  `if [ "$1" = show ]; then [ -e "$PATH/$4" ] && echo loaded; else echo "$@"; fi`,
		// Someone runs Prometheus already, without promtool.
		"prometheus.service": "",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	need := exec.CommandContext(t.Context(), "scripts/need", "redis", "prometheus")
	need.Env = []string{"PATH=" + dir}
	out, err := need.Output()
	if got := strings.TrimSpace(string(out)); err != nil || got != "disable --quiet --now redis-server.service" {
		t.Errorf("systemctl was told %q; error %v", got, err)
	}
}
