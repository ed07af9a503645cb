package health

import (
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Namespace is the state that a fleet would have if it served one namespace alone.
type Namespace struct {
	Name        string      `json:"name"` // empty in a deployment that names none
	State       State       `json:"state"`
	Summary     string      `json:"summary"`
	Explanation Explanation `json:"explanation"`

	finding Finding
}

// namespaces assesses every namespace that a live node has, in order of name.
func (f Fleet) namespaces() []Namespace {
	var names []string
	for _, n := range f.Nodes {
		for _, part := range n.Namespaces {
			names = append(names, part.Name)
		}
	}
	slices.Sort(names)
	all := []Namespace{}
	for _, name := range slices.Compact(names) {
		part := f
		part.Nodes, part.Missed = narrow(f.Nodes, name), narrow(f.Missed, name)
		state, finding := part.state()
		all = append(all, Namespace{name, state, finding.Summary(), finding.Explanation(), finding})
	}
	return all
}

// narrow returns the nodes that have a namespace, each with that namespace's state as its own.
func narrow(nodes []wire.NodeReport, name string) (narrowed []wire.NodeReport) {
	for _, n := range nodes {
		for _, part := range n.Namespaces {
			if part.Name == name {
				n.Fresh, n.Reason, n.Detail, n.Failing = part.Fresh, part.Reason, part.Detail, part.Failing
				narrowed = append(narrowed, n)
			}
		}
	}
	return narrowed
}

// worstOf returns the worst state of some namespaces, and a finding on it that names
// the namespace unless it holds for them all.
func worstOf(all []Namespace) (State, Finding) {
	if len(all) == 0 {
		return Healthy, Finding{}
	}
	worst := slices.MaxFunc(all, func(a, b Namespace) int { return a.State.severity() - b.State.severity() })
	differs := func(n Namespace) bool {
		return n.finding.Effect != worst.finding.Effect || n.finding.Fault.Cause != worst.finding.Fault.Cause
	}
	if !slices.ContainsFunc(all, differs) {
		return worst.State, worst.finding
	}
	where := "namespace " + worst.Name
	if worst.Name == "" {
		where = "the unnamed namespace"
	}
	affected := slices.DeleteFunc(slices.Clone(all), func(n Namespace) bool { return n.State != worst.State })
	if len(affected) > 1 {
		where += fmt.Sprintf(" (one of %d affected)", len(affected))
	}
	return worst.State, Finding{"in " + where + ", " + worst.finding.Effect, worst.finding.Fault}
}
