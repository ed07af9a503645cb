package compat

import (
	"net/http"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestEachBuildsWorkerServesTheOthersNode(t *testing.T) {
	t.Parallel()
	for _, pair := range []struct{ name, worker, node string }{
		{"released worker", release.binary, rig.Binary(t)},
		{"released node", rig.Binary(t), release.binary},
	} {
		for _, layout := range []struct{ name, checker, workerRoles, nodeRoles string }{
			{"memory", "memory", "worker", "api"},
			{"the node writes to Redis", "redis", "worker", "node,api"},
			{"the worker writes to Redis", "redis", "worker,node", "api"},
		} {
			t.Run(pair.name+", "+layout.name, func(t *testing.T) {
				t.Parallel()
				db := releasedDatabase(t)
				shared := append(rig.CheckerFlags(t, layout.checker), "--nats-url", rig.NewNATS(t).URL)
				serve := func(binary, roles string) *rig.Vacancy {
					return rig.LaunchBinary(t, binary, "serve", append(db.Flags(shared...), "--roles", roles)...)
				}
				worker := serve(pair.worker, layout.workerRoles)
				node := serve(pair.node, layout.nodeRoles).CatchUp()

				db.Insert("streamed", "Ünï.çode")
				wantSignup(t, node, "signed.up", http.StatusCreated)
				node.Holds(storedNames(db)...)
				wantVerified(t, worker)

				node.Command("rebuild", "--timeout", rig.Patience.String()).Want(0)
				db.Insert("after.the.rebuild")
				node.Holds(storedNames(db)...)
				wantVerified(t, node)
			})
		}
	}
}
