package compat

import (
	"net/http"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func TestEachBuildsWorkerServesTheOthersNode(t *testing.T) {
	t.Parallel()
	eachRelease(t, mixFleets)
}

// mixedPair is a worker of one build and a node of another.
type mixedPair struct{ name, worker, node string }

func mixedPairs(t *testing.T, release *rig.Release) []mixedPair {
	return []mixedPair{{"released worker", release.Binary(t), rig.Binary(t)}, {"released node", rig.Binary(t), release.Binary(t)}}
}

// fleetLayouts are the ways in which a worker and its nodes can divide the roles.
var fleetLayouts = []struct{ name, checker, workerRoles, nodeRoles string }{
	{"memory", "memory", "worker", "api"},
	{"the node writes to Redis", "redis", "worker", "node,api"},
	{"the worker writes to Redis", "redis", "worker,node", "api"},
}

func mixFleets(t *testing.T, release *rig.Release) {
	for _, pair := range mixedPairs(t, release) {
		for _, layout := range fleetLayouts {
			t.Run(pair.name+", "+layout.name, func(t *testing.T) {
				t.Parallel()
				db := releasedDatabase(t, release)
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
