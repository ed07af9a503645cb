package health

import (
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Warning is something to mend that does not decide the state.
type Warning struct {
	Code Code   `json:"code"`
	Text string `json:"text"` // the cause and its cure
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
	warn := func(code Code, format string, args ...any) {
		if !slices.ContainsFunc(found, func(w Warning) bool { return w.Code == code }) {
			found = append(found, Warning{code, sentence(fmt.Sprintf(format, args...))})
		}
	}
	filters, ids := having(f.Nodes, wire.NodeReport.HasFilter), map[string]bool{}
	for _, n := range f.Nodes {
		if n.Unindexed != "" {
			warn(Unindexed, "%s", n.Unindexed)
		}
		if n.Cache != nil && n.Cache.Off != "" {
			warn(CacheOff, "%s", n.Cache.Off)
		}
		if n.Lookups != nil && n.Lookups.Unused != "" {
			warn(LookupURL, "node %s asks the primary, and not --lookup-url: %s", n.ID, n.Lookups.Detail)
		}
		if n.StaleFile != "" {
			warn(StaleFile, "node %s keeps to what a file last held: %s", n.ID, n.StaleFile)
		}
		if n.NoDirectory != "" {
			warn(NoDirectory, "node %s may miss some look-alikes: %s", n.ID, n.NoDirectory)
		}
		if n.SlotLeft != "" {
			warn(SlotLeft, "%s", n.SlotLeft)
		}
		if ids[n.ID] {
			warn(DuplicateID, "two processes have the same id, %s: give each its own --id", n.ID)
		}
		ids[n.ID] = true
	}
	for _, n := range filters {
		if first := filters[0]; n.BoundMS != first.BoundMS {
			warn(MixedBounds, "nodes have different bounds, %d ms on %s and %d ms on %s: give every process the same --max-staleness",
				first.BoundMS, first.ID, n.BoundMS, n.ID)
		}
	}
	if len(f.Missed) > 0 {
		warn(SilentNode, "%s fell silent without leaving: %s", named(f.Missed), silentCure)
	}
	// In any other state, the summary has these or worse.
	if state == Healthy {
		switch {
		case f.NoNATS != "":
			warn(NoNATS, "this process may not hear the whole fleet: %s", f.NoNATS)
		case !slices.ContainsFunc(f.Nodes, wire.NodeReport.AnswersChecks):
			warn(NoAPI, "no node answers checks: start one with the api role")
		case len(filters) > 0 && f.workerProblem() != "":
			warn(WorkerHeldUp, "the filters are still fresh, but %s", f.workerProblem())
		}
	}
	if f.Worker.Warning != "" {
		found = append(found, Warning{SlotUncapped, f.Worker.Warning + "."})
	}
	return found
}
