package columnkey

import (
	"slices"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Plan says which keyed columns of a filter answer for one namespace.
type Plan struct {
	// Coverage is that of the filter that it was made for.
	Coverage *wire.Coverage
	// Lacks is a table that the filter cannot answer for. While it is set, "absent" proves nothing.
	Lacks *wire.Column
	// Foreign says that the filter has that table, but under another source id than the node has read.
	Foreign bool
	// Unspelled says that the spellings of one of its columns are not covered.
	Unspelled bool

	columns []planned
	kind    string
}

type planned struct {
	tag       Tag
	scopeType wire.ScopeType // empty if the keys have no scope
}

// NewPlan chooses a column of coverage for each of the columns that a namespace needs. seen holds the source ids that the node
// has read on its own URL.
func NewPlan(coverage *wire.Coverage, needs []wire.Column, seen []wire.ID) *Plan {
	plan := &Plan{Coverage: coverage}
	if len(needs) > 0 {
		plan.kind = needs[0].Kind // those that exist come first, and all have the same
	}
	if coverage == nil {
		return plan
	}
	for _, need := range needs {
		var chosen *wire.Column
		var listed, spelled bool
		for _, c := range coverage.Columns {
			if !c.Serves(need) {
				continue
			}
			listed = true
			spelled = spelled || c.Spelled && slices.Contains(seen, c.Source)
			// Keys with the scope in them spare more queries than those without.
			if slices.Contains(seen, c.Source) && (chosen == nil || c.Scope != "") {
				chosen = &c
			}
		}
		switch {
		case chosen == nil:
			plan.Lacks, plan.Foreign = &need, listed
		case !chosen.Absent:
			plan.Unspelled = plan.Unspelled || !spelled
			plan.columns = append(plan.columns, planned{TagOf(*chosen), chosen.ScopeType})
		}
	}
	return plan
}

// Serves reports whether a name that the filter lacks under every key is in none of the tables.
func (p *Plan) Serves() bool { return p.Lacks == nil && len(p.columns) > 0 }
