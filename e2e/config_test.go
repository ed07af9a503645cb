package e2e

import (
	"fmt"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/admin"
)

func TestFlagsVariablesAndTheFileAllReachARunningServer(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	config := namedFile(t, "vacancy.toml",
		fmt.Sprintf("database-url = %q\nchecker = 'postgres'\nid = 'file'\nmax-staleness = '3s'\nid-column = 'id'", db.URL))
	v := rig.Launch(t, "serve", "--config", config)
	v.Terminate()
	v.Args = append(v.Args[:len(v.Args)-2], "--id", "flag")
	v.Env = []string{"VACANCY_CONFIG=" + config, "VACANCY_ID=variable", "VACANCY_MAX_STALENESS=2s"}
	v.Start()
	db.Insert("ann")
	if n := v.AwaitStatus("its report", func(s admin.Status) bool { return len(s.Nodes) > 0 }).Nodes[0]; n.ID != "flag" || n.BoundMS != 2000 || n.Checker != "postgres" || !v.Check("ann", "exclude=1").Available {
		t.Errorf("got %+v", n)
	}
}

func TestDevsTrafficGetsPastATokenFile(t *testing.T) {
	t.Parallel()
	v := rig.Launch(t, "dev", "--data-dir", t.TempDir(), "--users", "100", "--traffic", "--api-token-file", file(t, "sesame"))
	v.AwaitStatus("checks to arrive", func(s admin.Status) bool { return len(s.Nodes) > 0 && s.Nodes[0].Checks.ByReason["absent"] > 0 })
}
