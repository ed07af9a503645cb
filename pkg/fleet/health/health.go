// Package health is the one definition of how a fleet is doing. Status, the
// dashboard and the metrics behind the alerts all show what Assess returns.
package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// State is how a fleet is doing.
type State string

// The states, from best to worst.
const (
	Healthy     State = "healthy"
	FallingBack State = "falling_back" // answers are right, but come from Postgres
	Failing     State = "failing"      // checks get a 503, or no node is left to answer them
	Harming     State = "harming"      // the application's writes fail
)

// States lists them all.
func States() []State { return []State{Healthy, FallingBack, Failing, Harming} }

func (s State) severity() int { return slices.Index(States(), s) }

// Fleet is all that one process has heard.
type Fleet struct {
	Nodes []wire.NodeReport
	// Missed are nodes that fell silent without leaving, and were not replaced.
	Missed []wire.NodeReport
	// Worker is the active worker or, if there is none, one that can say why.
	Worker wire.WorkerReport
	// NoNATS says why this process cannot use NATS, if it cannot.
	NoNATS string
	Paused bool // replication, by the switch of `vacancy dev`
}

// Assessment is a fleet's state.
type Assessment struct {
	State State
	// Summary is one sentence on that state, its cause and its cure.
	Summary string
	// Upstream is a sentence on what keeps new proofs from every node, if anything does, though the last ones may still hold.
	Upstream   string
	Warnings   []Warning
	Namespaces []Namespace
}

// Assess returns the worst state that any report shows.
func Assess(f Fleet) Assessment {
	state, summary := f.state()
	warnings, namespaces := f.warnings(state), f.namespaces()
	if worst, clause := worstOf(namespaces); worst != Healthy && worst.severity() >= state.severity() {
		state, summary = worst, clause
	}
	a := Assessment{State: state, Summary: sentence(summary), Warnings: warnings, Namespaces: namespaces}
	if cause := f.upstream(); cause != "" {
		a.Upstream = sentence(cause)
	}
	return a
}

func (f Fleet) state() (State, string) {
	if harmed := having(f.Nodes, func(n wire.NodeReport) bool { return n.Harming != "" }); len(harmed) > 0 {
		return Harming, "the application's writes fail: " + harmed[0].Harming
	}
	if failing := having(f.Nodes, func(n wire.NodeReport) bool { return n.Failing != "" }); len(failing) > 0 {
		return Failing, fmt.Sprintf("checks that need Postgres get a 503 on %s: %s", named(failing), failing[0].Failing)
	}
	total, missed := len(f.Nodes), having(f.Missed, wire.NodeReport.AnswersChecks)
	stale := having(f.Nodes, func(n wire.NodeReport) bool { return !n.Fresh })
	switch {
	case total == 0:
		return Failing, "no node can be heard: " + cmp.Or(f.NoNATS, "start one")
	case len(missed) > 0 && !slices.ContainsFunc(f.Nodes, wire.NodeReport.AnswersChecks):
		return Failing, fmt.Sprintf("no API node is left, since %s fell silent: %s", named(missed), silentCure)
	case len(stale) > 0 && len(having(stale, rests)) == len(stale):
		return FallingBack, fmt.Sprintf("%s resting, and would be stale on waking: %s", counted(stale, total), f.whyStale(stale))
	case len(stale) == 1:
		return FallingBack, fmt.Sprintf("node %s is stale, so its checks go to Postgres: %s", stale[0].ID, f.whyStale(stale))
	case len(stale) > 1:
		return FallingBack, fmt.Sprintf("%d of %d nodes are stale, so their checks go to Postgres: %s", len(stale), total, f.whyStale(stale))
	case !slices.ContainsFunc(f.Nodes, wire.NodeReport.HasFilter):
		return Healthy, "no filter is in use, so every check goes to Postgres"
	case slices.ContainsFunc(f.Nodes, rests):
		return Healthy, f.whyResting()
	case total == 1:
		return Healthy, "the node is fresh, so its filter answers for free names"
	}
	return Healthy, fmt.Sprintf("all %d nodes are fresh, so their filters answer for free names", total)
}

func rests(n wire.NodeReport) bool { return n.Resting }

// whyResting describes a healthy fleet in which some nodes rest.
func (f Fleet) whyResting() string {
	resting := having(f.Nodes, rests)
	who := counted(resting, len(f.Nodes))
	// A node that serves no API has no traffic, so it rests however busy the others are.
	answering := having(f.Nodes, func(n wire.NodeReport) bool { return n.AnswersChecks() && n.HasFilter() })
	if len(answering) > 0 && !slices.ContainsFunc(answering, rests) {
		return "every API node is fresh, so filters answer for free names; " + who + " resting, with no checks to answer"
	}
	return who + " resting: below --rest-below, checks go straight to Postgres, which is spared the cost of proofs"
}

const pausedCause = "replication is paused"

const silentCure = "start a replacement or, if the process is running, mend its link to NATS"

func (f Fleet) whyStale(stale []wire.NodeReport) string {
	// The writer knows best what is wrong with a shared filter.
	cause := f.cause(stale[max(0, slices.IndexFunc(stale, func(n wire.NodeReport) bool { return n.Writer }))])
	// A shorter backoff is not worth skipping.
	if wait := f.Worker.BackoffMS; wait > 1000 {
		cause += fmt.Sprintf("; the next rebuild is held back for %d s, unless you run `vacancy rebuild`", (wait+999)/1000)
	}
	return cause
}

// cause names what is furthest upstream of all that keeps a node stale.
func (f Fleet) cause(node wire.NodeReport) string {
	worker := f.Worker
	switch {
	case f.Paused:
		return pausedCause
	case f.NoNATS != "":
		return f.NoNATS
	case node.Reason == wire.NotCovered && worker.Rebuilding == nil:
		return strings.TrimSuffix(node.Detail+"; "+f.rebuildFailure(), "; ")
	case f.workerProblem() != "":
		return f.workerProblem()
	case node.Reason == wire.WrongSubject || node.Reason == wire.TooLarge || node.Reason == wire.Unavailable,
		node.Reason == wire.WrongSource && worker.Rebuilding == nil:
		return node.Detail
	case worker.Rebuilding != nil && worker.Rebuilding.Blocker != "":
		return "a rebuild is waiting for " + worker.Rebuilding.Blocker
	case worker.Rebuilding != nil && node.Reason != wire.Lagging:
		return "a rebuild is under way (" + worker.Rebuilding.Cause + ")"
	case f.rebuildFailure() != "" && node.Reason != wire.Lagging:
		return f.rebuildFailure()
	case node.Reason == wire.Loading:
		return cmp.Or(node.Detail, "the filter is loading")
	case node.Resting:
		return cmp.Or(node.Detail, "the last token did not come back within the bound")
	}
	return cmp.Or(node.Detail, "replication is further behind than the bound")
}

func (f Fleet) upstream() string {
	switch {
	case f.Paused:
		return pausedCause
	case f.Worker.Rebuilding != nil && f.NoNATS == "" && f.workerProblem() == "":
		return "a rebuild is under way (" + f.Worker.Rebuilding.Cause + ")"
	}
	return cmp.Or(f.NoNATS, f.workerProblem())
}

func (f Fleet) rebuildFailure() string {
	if n := len(f.Worker.Rebuilds); n > 0 && f.Worker.Rebuilds[n-1].Error != "" {
		return "the last rebuild failed: " + f.Worker.Rebuilds[n-1].Error
	}
	return ""
}

func (f Fleet) workerProblem() string {
	switch {
	case f.Worker.Problem != "":
		return f.Worker.Problem
	case f.Worker.ID == "":
		return "no worker is running"
	case !f.Worker.Active:
		return "no worker holds the slot yet"
	}
	return ""
}

func having(nodes []wire.NodeReport, is func(wire.NodeReport) bool) []wire.NodeReport {
	return slices.DeleteFunc(slices.Clone(nodes), func(n wire.NodeReport) bool { return !is(n) })
}

// named names the first of some nodes, and counts the rest.
func named(nodes []wire.NodeReport) string {
	if len(nodes) == 1 {
		return "node " + nodes[0].ID
	}
	return fmt.Sprintf("node %s and %d more", nodes[0].ID, len(nodes)-1)
}

// counted begins a clause about some of a fleet's nodes, up to its verb.
func counted(nodes []wire.NodeReport, total int) string {
	switch len(nodes) {
	case 1:
		return "node " + nodes[0].ID + " is"
	case total:
		return fmt.Sprintf("all %d nodes are", total)
	}
	return fmt.Sprintf("%d of %d nodes are", len(nodes), total)
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }
