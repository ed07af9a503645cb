package health

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestAFaultIsToldOfItsOwnNamespace(t *testing.T) {
	uncover := func(f *Fleet, namespace int) {
		n := &f.Nodes[1].Namespaces[namespace]
		n.Fresh, n.Reason, n.Detail = false, wire.NotCovered, fault("no "+n.Name, "mend it")
	}
	deny := func(f *Fleet) {
		f.Nodes[1].Failing, f.Nodes[1].Namespaces[1].Failing = fault("namespace users: denied", ""), fault("denied", "")
	}
	const stale = "node b is stale, so its checks go to Postgres: "
	for story, c := range map[string]struct {
		change          func(*Fleet)
		states, summary string // the states are the fleet's, and then those of orgs and users
	}{
		"all is well": {func(*Fleet) {}, "healthy healthy healthy", "All 2 nodes are fresh"},
		"one is not covered": {
			func(f *Fleet) { uncover(f, 0) }, "falling_back falling_back healthy", "In namespace orgs, " + stale + "no orgs: mend it.",
		},
		"a failed rebuild does not hide its cure": {
			func(f *Fleet) { uncover(f, 0); f.Worker.Rebuilds = []wire.Rebuild{{Error: fault("no room", "")}} },
			"falling_back falling_back healthy", "In namespace orgs, " + stale + "no orgs (the last rebuild failed (no room)",
		},
		"a rebuild will cover it": {
			func(f *Fleet) { uncover(f, 0); f.Worker.Rebuilding = &wire.Rebuild{Cause: "new"} },
			"falling_back falling_back healthy", "In namespace orgs, " + stale + "a rebuild is under way (new): wait",
		},
		"each has its own cause": {
			func(f *Fleet) { uncover(f, 0); uncover(f, 1) },
			"falling_back falling_back falling_back", "In namespace orgs (one of 2 affected), " + stale + "no orgs: mend it.",
		},
		"the worst decides": {
			func(f *Fleet) { uncover(f, 0); deny(f) },
			"failing falling_back failing", "In namespace users, checks that need Postgres get a 503 on node b: denied.",
		},
		"a stale node lacks one": {
			func(f *Fleet) {
				f.Nodes[1].Fresh, f.Nodes[1].Namespaces = false, []wire.NamespaceReport{{Name: "users"}}
			},
			"falling_back healthy falling_back", "In namespace users, node b is stale",
		},
		"the only API node of one died": {
			func(f *Fleet) {
				f.Missed = []wire.NodeReport{f.Nodes[1]}
				f.Nodes[0].Checks, f.Nodes[1].Namespaces = wire.Checks{}, f.Nodes[1].Namespaces[1:]
			},
			"failing failing healthy", "In namespace orgs, no API node is left",
		},
	} {
		f := Fleet{Nodes: []wire.NodeReport{api("a"), api("b")}, Worker: wire.WorkerReport{ID: "a", Active: true}}
		for i := range f.Nodes {
			f.Nodes[i].Namespaces = []wire.NamespaceReport{{Name: "orgs", Fresh: true}, {Name: "users", Fresh: true}}
		}
		c.change(&f)
		got := Assess(f)
		states := string(got.State)
		for _, n := range got.Namespaces {
			states += fmt.Sprint(" ", n.State)
		}
		if states != c.states || !strings.HasPrefix(got.Summary(), c.summary) {
			t.Errorf("%s: got %s, %q", story, states, got.Summary())
		}
	}
}
