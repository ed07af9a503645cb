package health

import (
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Warning is something to mend that does not decide the state.
type Warning struct {
	Code        Code        `json:"code"`
	Text        string      `json:"text"` // the cause and its cure
	Explanation Explanation `json:"explanation"`
}

// Code says what a warning is about.
type Code string

// The codes.
const (
	Unindexed    Code = "unindexed"
	CacheOff     Code = "cache_off"
	LookupURL    Code = "lookup_url"
	StaleFile    Code = "stale_file"
	NoDirectory  Code = "no_directory"
	DuplicateID  Code = "duplicate_id"
	MixedBounds  Code = "mixed_bounds"
	SilentNode   Code = "silent_node"
	NoAPI        Code = "no_api"
	NoNATS       Code = "no_nats"
	WorkerHeldUp Code = "worker_held_up"
	SlotUncapped Code = "slot_uncapped"
	SlotLeft     Code = "slot_left"
)

// Codes lists them all.
func Codes() []Code {
	return []Code{
		Unindexed, CacheOff, LookupURL, StaleFile, NoDirectory,
		DuplicateID, MixedBounds, SilentNode, NoAPI, NoNATS, WorkerHeldUp, SlotUncapped, SlotLeft,
	}
}

func (f Fleet) warnings(state State) []Warning {
	found := []Warning{}
	warn := func(code Code, effect string, fault cure.Fault) {
		if !fault.IsZero() && !slices.ContainsFunc(found, func(w Warning) bool { return w.Code == code }) {
			finding := Finding{effect, fault}
			found = append(found, Warning{code, finding.Summary(), finding.Explanation()})
		}
	}
	filters, ids := having(f.Nodes, wire.NodeReport.HasFilter), map[string]bool{}
	for _, n := range f.Nodes {
		warn(Unindexed, "", n.Unindexed)
		if n.Cache != nil {
			warn(CacheOff, "", n.Cache.Off)
		}
		if n.Lookups != nil && n.Lookups.Unused != "" {
			warn(LookupURL, "node "+n.ID+" asks the primary, and not --lookup-url", n.Lookups.Detail)
		}
		warn(StaleFile, "node "+n.ID+" keeps to what a file last held", n.StaleFile)
		warn(NoDirectory, "node "+n.ID+" may miss some look-alikes", n.NoDirectory)
		warn(SlotLeft, "", n.SlotLeft)
		if ids[n.ID] {
			warn(DuplicateID, "", cure.Fault{Cause: "two processes have the same id, " + n.ID, Cure: "give each its own --id"})
		}
		ids[n.ID] = true
	}
	for _, n := range filters {
		if first := filters[0]; n.BoundMS != first.BoundMS {
			warn(MixedBounds, "", cure.Fault{
				Cause: fmt.Sprintf("nodes have different bounds, %d ms on %s and %d ms on %s", first.BoundMS, first.ID, n.BoundMS, n.ID),
				Cure:  "give every process the same --max-staleness",
			})
		}
	}
	if len(f.Missed) > 0 {
		warn(SilentNode, "", fellSilent(f.Missed))
	}
	// In any other state, the summary has these or worse.
	if state == Healthy {
		switch {
		case !f.NoNATS.IsZero():
			warn(NoNATS, "this process may not hear the whole fleet", f.NoNATS)
		case !slices.ContainsFunc(f.Nodes, wire.NodeReport.AnswersChecks):
			warn(NoAPI, "", cure.Fault{Cause: "no node answers checks", Cure: "start one with the api role"})
		case len(filters) > 0:
			warn(WorkerHeldUp, "the filters are still fresh, but the worker is held up", f.workerProblem())
		}
	}
	warn(SlotUncapped, "", f.Worker.Warning)
	return found
}
