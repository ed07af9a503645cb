package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestTheNodeAndPythonClientsPassTheirOwnTests(t *testing.T) {
	t.Parallel()
	db, tokens := rig.NewDatabase(t).Seeded(0), filepath.Join(t.TempDir(), "tokens")
	db.Insert("alice")
	rig.Must(t, os.WriteFile(tokens, []byte("trusted\n"), 0o600))
	v := db.Serve("--rate-limit", "2", "--trusted-token-file", tokens, "--max-staleness", "1h", "--lookalikes", "letters").CatchUp()
	quick := db.Serve("--checker", "postgres", "--max-staleness", "50ms", "--trusted-token-file", tokens) // so that a sync is short
	for _, command := range [][]string{{"node", "node", "--test", "client.test.js"}, {"python", "python3", "-B", "-m", "unittest"}} {
		cmd := exec.Command(command[1], command[2:]...)
		cmd.Dir = "../integrations/" + command[0]
		cmd.Env = append(os.Environ(), "VACANCY_URL="+v.API, "TOKEN=trusted",
			"QUICK_URL="+quick.API, "NOWHERE=http://"+rig.Address(rig.Port(t)), "no_proxy=127.0.0.1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v:\n%s", command[0], err, out)
		}
	}
}
