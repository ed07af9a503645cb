package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

var paused = cure.Fault{Cause: "replication is paused", Cure: "resume it on the dashboard"}

func fellSilent(nodes []wire.NodeReport) cure.Fault {
	return cure.Fault{
		Cause: named(nodes) + " fell silent without leaving",
		Cure:  "start a replacement or, if the process is running, mend its link to NATS",
	}
}

func (f Fleet) whyStale(stale []wire.NodeReport) cure.Fault {
	// Prefer the report of the node that writes to Redis, since only it sees why a write fails.
	fault := f.cause(stale[max(0, slices.IndexFunc(stale, func(n wire.NodeReport) bool { return n.Writer }))])
	// A wait of a second or less would end before an operator could skip it.
	if wait := f.Worker.BackoffMS; wait > 1000 {
		fault.Cure += fmt.Sprintf("; the next rebuild is held back for %d s, unless you run `vacancy rebuild`", (wait+999)/1000)
	}
	return fault
}

// cause returns what is furthest upstream of all that keeps a node stale.
func (f Fleet) cause(node wire.NodeReport) cure.Fault {
	rebuild, failure, own := f.Worker.Rebuilding, f.rebuildFailure(), cmp.Or(node.Detail, cmp.Or(node.Reason, wire.Lagging).Fault(""))
	switch {
	case f.Paused:
		return paused
	case !f.NoNATS.IsZero():
		return f.NoNATS
	case node.Reason == wire.NotCovered && rebuild == nil:
		own.Evidence = cmp.Or(failure.String(), own.Evidence)
		return own
	case !f.workerProblem().IsZero():
		return f.workerProblem()
	case node.Reason == wire.WrongSubject || node.Reason == wire.TooLarge || node.Reason == wire.Unavailable,
		node.Reason == wire.WrongSource && rebuild == nil:
		return own
	case rebuild != nil && (rebuild.Blocker != "" || node.Reason != wire.Lagging):
		return underWay(rebuild)
	case node.Reason != wire.Lagging:
		return cmp.Or(failure, own)
	case node.Resting && node.Detail.IsZero():
		own.Cause = "the last token did not come back within the bound"
	}
	return own
}

func underWay(r *wire.Rebuild) cure.Fault {
	if r.Blocker != "" {
		return cure.Fault{Cause: "a rebuild is waiting for an open transaction", Evidence: r.Blocker, Cure: "end it"}
	}
	return cure.Fault{Cause: "a rebuild is under way", Evidence: r.Cause, Cure: "wait for it to end"}
}

func (f Fleet) upstream() cure.Fault {
	if f.Paused {
		return paused
	}
	fault := cmp.Or(f.NoNATS, f.workerProblem())
	if fault.IsZero() && f.Worker.Rebuilding != nil {
		return underWay(f.Worker.Rebuilding)
	}
	return fault
}

func (f Fleet) rebuildFailure() cure.Fault {
	n := len(f.Worker.Rebuilds)
	if n == 0 || f.Worker.Rebuilds[n-1].Error.IsZero() {
		return cure.Fault{}
	}
	fault := f.Worker.Rebuilds[n-1].Error
	return cure.Fault{
		Cause: "the last rebuild failed", Evidence: cmp.Or(fault.Evidence, fault.Cause),
		Cure: cmp.Or(fault.Cure, "mend that; the worker tries again by itself"),
	}
}

func (f Fleet) workerProblem() cure.Fault {
	switch {
	case !f.Worker.Problem.IsZero():
		return f.Worker.Problem
	case f.Worker.ID == "":
		return cure.Fault{Cause: "no worker is running", Cure: "start a process with the worker role"}
	case !f.Worker.Active:
		return cure.Fault{Cause: "no worker holds the slot yet", Cure: "wait a few seconds for one to take it"}
	}
	return cure.Fault{}
}
