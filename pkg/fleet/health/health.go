// Package health is the one definition of how a fleet is doing. Status, the
// dashboard and the metrics behind the alerts all show what Assess returns.
package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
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

// Worse returns the worse of two states.
func Worse(a, b State) State {
	if b.severity() > a.severity() {
		return b
	}
	return a
}

// Fleet is all that one process has heard.
type Fleet struct {
	Nodes []wire.NodeReport
	// Missed are nodes that fell silent without leaving, and were not replaced.
	Missed []wire.NodeReport
	// Worker is the active worker or, if there is none, one that can say why.
	Worker wire.WorkerReport
	// NoNATS says why this process cannot use NATS, if it cannot.
	NoNATS cure.Fault
	Paused bool // replication, by the switch of `vacancy dev`
}

// Assessment is a fleet's state.
type Assessment struct {
	State State
	Finding
	// Upstream is what keeps new proofs from every node, if anything does, though the last ones may still hold.
	Upstream   cure.Fault
	Warnings   []Warning
	Namespaces []Namespace
}

// Assess returns the worst state that any report shows.
func Assess(f Fleet) Assessment {
	state, finding := f.state()
	warnings, namespaces := f.warnings(state), f.namespaces()
	if worst, its := worstOf(namespaces); worst != Healthy && worst.severity() >= state.severity() {
		state, finding = worst, its
	}
	return Assessment{State: state, Finding: finding, Upstream: f.upstream(), Warnings: warnings, Namespaces: namespaces}
}

func (f Fleet) state() (State, Finding) {
	if harmed := having(f.Nodes, func(n wire.NodeReport) bool { return !n.Harming.IsZero() }); len(harmed) > 0 {
		return Harming, Finding{"the application's writes fail", harmed[0].Harming}
	}
	if failing := having(f.Nodes, func(n wire.NodeReport) bool { return !n.Failing.IsZero() }); len(failing) > 0 {
		return Failing, Finding{"checks that need Postgres get a 503 on " + named(failing), failing[0].Failing}
	}
	total, missed := len(f.Nodes), having(f.Missed, wire.NodeReport.AnswersChecks)
	stale := having(f.Nodes, func(n wire.NodeReport) bool { return !n.Fresh })
	switch {
	case total == 0:
		return Failing, Finding{"no node can be heard", cmp.Or(f.NoNATS, cure.Fault{Cause: "none is running", Cure: "start one"})}
	case len(missed) > 0 && !slices.ContainsFunc(f.Nodes, wire.NodeReport.AnswersChecks):
		return Failing, Finding{"no API node is left", fellSilent(missed)}
	case len(stale) > 0 && len(having(stale, rests)) == len(stale):
		return FallingBack, Finding{counted(stale, total) + " resting, and would be stale on waking", f.whyStale(stale)}
	case len(stale) == 1:
		return FallingBack, Finding{counted(stale, total) + " stale, so its checks go to Postgres", f.whyStale(stale)}
	case len(stale) > 1:
		return FallingBack, Finding{fmt.Sprintf("%d of %d nodes are stale, so their checks go to Postgres", len(stale), total), f.whyStale(stale)}
	case !slices.ContainsFunc(f.Nodes, wire.NodeReport.HasFilter):
		return Healthy, Finding{Effect: "no filter is in use, so every check goes to Postgres"}
	case slices.ContainsFunc(f.Nodes, rests):
		return Healthy, Finding{Effect: f.whyResting()}
	case total == 1:
		return Healthy, Finding{Effect: "the node is fresh, so its filter answers for free names"}
	}
	return Healthy, Finding{Effect: fmt.Sprintf("all %d nodes are fresh, so their filters answer for free names", total)}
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
