package history

import (
	"cmp"
	"slices"

	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	incidentsKept = 24 * 3600 * second
	// maxIncidents bounds the list. The shortest go first, so that blips cannot push out an outage.
	maxIncidents = 200
	// settling is how long a process needs to hear the fleet. Until then, the state that it sees is not the fleet's.
	settling = 2 * second
	// causeLife is how long after its cause has gone a fallback may begin, or be reported.
	causeLife = 2 * second
)

// Incident is a time for which the fleet was in one state other than healthy.
type Incident struct {
	State health.State `json:"state"`
	From  int64        `json:"from"`
	To    int64        `json:"to"`
	Open  bool         `json:"open"`
	// Cause is a sentence, if one is known. Otherwise a fallback has only the Reason of the first of its Nodes.
	Cause  string           `json:"cause,omitempty"`
	Reason wire.StaleReason `json:"reason,omitempty"`
	Nodes  []string         `json:"nodes,omitempty"`

	told bool // Cause is the fleet's summary, and not just what was wrong upstream
}

// incidents joins two accounts: the fleet's state at each tick, and the nodes' fallbacks, which may fit between two ticks.
type incidents struct {
	all []Incident

	state    health.State // at the last tick
	ticked   int64
	upstream string // the last that there was
	lastSeen int64  // of that
}

// add joins in to the incidents of its state that it overlaps. Adding the same again changes nothing.
func (l *incidents) add(in Incident) {
	l.all = slices.DeleteFunc(l.all, func(old Incident) bool {
		if old.State != in.State || old.From > in.To || in.From > old.To {
			return false
		}
		if old.told || !in.told && old.Cause != "" {
			in.Cause, in.told = old.Cause, old.told
		}
		in.From, in.To, in.Reason = min(in.From, old.From), max(in.To, old.To), cmp.Or(old.Reason, in.Reason)
		in.Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(in.Nodes, old.Nodes))))
		in.Nodes = in.Nodes[:min(len(in.Nodes), maxNodes)]
		return true
	})
	l.all = append(l.all, in)
}

func (l *incidents) noteEpisode(e *Episode) {
	in := Incident{State: health.FallingBack, From: e.From, To: e.To, Reason: e.Reason, Nodes: []string{e.Node}}
	if e.From-causeLife <= l.lastSeen && l.ticked-e.To <= causeLife {
		in.Cause = l.upstream
	}
	l.add(in)
}

func (l *incidents) tick(now int64, fleet health.Assessment) {
	if fleet.Upstream != "" {
		l.upstream, l.lastSeen = fleet.Upstream, now
	}
	if fleet.State != health.Healthy {
		in := Incident{State: fleet.State, From: now, To: now, Cause: fleet.Summary, told: true}
		if fleet.State == l.state {
			in.From = l.ticked
		}
		l.add(in)
	}
	l.state, l.ticked = fleet.State, now
	l.all = slices.DeleteFunc(l.all, func(in Incident) bool { return in.To < now-incidentsKept })
	// Those that may still be growing stay, however short they are so far.
	weight := func(in Incident) int64 {
		if now-in.To <= silence {
			return incidentsKept
		}
		return in.To - in.From
	}
	if len(l.all) > maxIncidents {
		slices.SortFunc(l.all, func(a, b Incident) int { return cmp.Compare(weight(b), weight(a)) })
		l.all = l.all[:maxIncidents]
	}
}

// list returns copies, the latest first. An incident is open while its state lasts, or one of its fallbacks does.
func (l *incidents) list(episodes []Episode) []Incident {
	all := append([]Incident{}, l.all...)
	for i, in := range all {
		all[i].Open = in.State == l.state && in.To >= l.ticked || in.State == health.FallingBack &&
			slices.ContainsFunc(episodes, func(e Episode) bool { return e.Open && in.From <= e.From && e.From <= in.To })
	}
	slices.SortFunc(all, func(a, b Incident) int { return cmp.Or(cmp.Compare(b.From, a.From), cmp.Compare(a.State, b.State)) })
	return all
}
