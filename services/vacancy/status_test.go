package main

import (
	"testing"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestARestingNodeIsNotShownAsStaleUntilItsTokenIsOverdue(t *testing.T) {
	old := new(int64(29_000))
	for want, n := range map[string]wire.NodeReport{
		"fresh (writer) | 20 ms":             {Fresh: true, Writer: true, StalenessMS: new(int64(20))},
		"stale: loading, failing | unknown":  {Reason: wire.Loading, Failing: cure.Fault{Cause: "denied"}},
		"resting | -":                        {Resting: true, Fresh: true, StalenessMS: old},
		"resting, partly stale | -":          {Resting: true, Fresh: true, StalenessMS: old, Namespaces: []wire.NamespaceReport{{}}},
		"resting, stale: lagging | 29000 ms": {Resting: true, Reason: wire.Lagging, StalenessMS: old},
	} {
		if got := nodeState(n) + " | " + staleness(n); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
