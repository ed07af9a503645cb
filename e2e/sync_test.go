package e2e

import (
	"errors"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

func TestSyncNeedsATokenAndAFleetThatAgrees(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t).Seeded(0)
	fleet := db.Fleet(rig.NewNATS(t).URL, 1, 1, "--trusted-token-file", namedFile(t, "tokens", "sesame"))
	node := fleet.Nodes[0]
	rig.Must(t, rig.Expect(errors.Is(client.New(node.API).Sync(t.Context()), client.ErrUnauthorized), "no refusal"))
	for cure, flags := range map[string][]string{"--max-staleness": {"--max-staleness", "2s"}, "--lookup-url": {"--lookup-url", db.URL}} {
		rig.Eventually(t, "a sync", func() error { return withToken(node).Sync(t.Context()) })
		other := fleet.AddNode(flags...)
		rig.Eventually(t, "a refusal", func() error {
			err := withToken(node).Sync(t.Context())
			return rig.Expect(err != nil && strings.Contains(err.Error(), cure), err)
		})
		other.Terminate()
	}
}

func TestStaleIfErrorAnswersOnlyForAbsentNamesWhilePostgresIsAway(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			db := rig.NewCluster(t).Seeded(0)
			db.Insert("ann")
			v := db.Serve(append(rig.CheckerFlags(t, checker), "--max-staleness", "300ms")...).CatchUp()
			const lenient = "stale_if_error=1h"
			v.Await("free", verdict.Available, verdict.Absent, lenient)
			_, err := v.Signup("signed.up")
			rig.Must(t, err)
			db.Halt(syscall.SIGQUIT)
			v.Await("free", verdict.Available, verdict.Unproven, lenient)
			if got := v.Check("free", lenient); got.Source != verdict.Filter || got.StalenessMS < 300 {
				t.Errorf("got %+v", got)
			}
			for _, query := range []string{
				"name=free", "name=free&stale_if_error=301ms", "name=free&max_staleness=0&" + lenient, "name=ann&" + lenient, "name=signed.up&" + lenient,
			} {
				awaitHTTP(t, v.API+"/v1/check?"+query, http.StatusServiceUnavailable)
			}
			awaitHTTP(t, v.API+"/v1/check?name=free&stale_if_error=25h", http.StatusBadRequest)
		})
	}
}

func TestAKeyMayBeAJSONInteger(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do("CREATE TABLE t (name bigint PRIMARY KEY); INSERT INTO t VALUES (9223372036854775807)")
	v := db.Serve(tableT("--kind", "key", "--public")...)
	const keys = `[9223372036854775807, 9223372036854775806, "-1", 9223372036854775808]`
	got, err := rig.Decode[verdict.Results](rig.Send(http.MethodPost, v.API+"/v1/check", `{"names":`+keys+"}"))
	rig.Must(t, err)
	for i, want := range []verdict.Status{verdict.Taken, verdict.Available, verdict.Available, verdict.Invalid} {
		rig.Must(t, rig.Expect(got.Results[i].Status == want, got))
	}
	fraction := rig.Fetch(t, http.MethodPost, v.API+"/v1/check", `{"names":[1.5]}`)
	rig.Must(t, rig.Expect(fraction.Status == http.StatusBadRequest, fraction))
	rig.Run(t, "check", "--url", v.API, "--file", namedFile(t, "keys.json", keys)).Want(1, "2 available, 1 taken", "1 invalid")
}
