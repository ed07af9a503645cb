package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
)

// account is a NATS configuration whose one user, app, has limits and permissions.
func account(limits, permissions string) string {
	return fmt.Sprintf("accounts { A { jetstream { %s }, users [{user: app, password: secret, permissions {%s}}] } }\n", limits, permissions)
}

var appUser = []string{"--nats-user", "app", "--nats-password", "secret"}

func TestEmbeddedNATSHealsAfterAWriteError(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	v := db.Serve("--data-dir", t.TempDir()).CatchUp()
	free := v.FillDisk()
	db.Insert("while.full")
	awaitState(t, v, health.FallingBack)
	free()
	v.Holds("while.full")
}

func TestAnAccountThatDemandsSizesAndCapsPayloadsWorks(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	server := rig.NewConfiguredNATS(t, "max_payload: 256KB\n"+account("max_bytes_required: true, max_file: 200MB", ""))
	v := db.Serve(append(appUser, "--nats-url", server.URL)...).CatchUp()
	names := rig.Names(strings.Repeat("x", 20), 40_000)
	db.Insert(names...)
	v.Holds(names[len(names)-10:]...)
	v.Command("rebuild", "--capacity", "1000000").Want(0)
	v.Command("verify").Want(0, "holds all 40010 names")
	if restarts := v.Metric("vacancy_stream_restarts_total"); restarts != 0 {
		t.Errorf("the slot was given up %g times", restarts)
	}
}

func TestStatusNamesTheLimitOfNATSThatStopsANode(t *testing.T) {
	t.Parallel()
	for cure, config := range map[string]string{
		"raise max_consumers":                  account("max_consumers: 1", ""),
		"raise the NATS account's max_streams": account("max_streams: 2", ""),
		"allow the NATS user that subject":     account("", `publish {deny: "$JS.API.CONSUMER.>"}`),
	} {
		t.Run(cure, func(t *testing.T) {
			t.Parallel()
			db, server := rig.NewDatabase(t).Seeded(10), rig.NewConfiguredNATS(t, config)
			flags := append([]string{"--nats-url", server.URL}, appUser...)
			v, second := db.Serve(flags...), db.Serve(append(flags, "--roles", "api")...)
			v.AwaitReport(1, cure)
			server.Reconfigure(account("max_consumers: 100, max_streams: 100", ""))
			v.CatchUp()
			second.CatchUp()
		})
	}
}

func TestTheDocumentedPermissionsAndDomainAreEnough(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(10)
	permissions := strings.NewReplacer("NAME", db.Name).Replace(rig.Documented(t, "../docs/operations.md", "permissions {"))
	server := rig.NewConfiguredNATS(t, "jetstream { domain: hub }\n"+account("", strings.TrimSuffix(strings.TrimPrefix(permissions, "permissions {"), "}\n")))
	flags := append([]string{"--nats-url", server.URL, "--nats-domain", "hub"}, appUser...)
	v := db.Serve(flags...).CatchUp()
	v.Command("rebuild", "--capacity", "200000").Want(0)
	v.Command("verify").Want(0)
	v.Terminate()
	if log := v.Log(); strings.Contains(log, "NATS refused") {
		t.Error(log)
	}
	db.Run("detach", flags...).Want(0, "Removed NATS stream")
}
