package history

import (
	"cmp"
	"slices"

	"github.com/vacancy/vacancy/pkg/cure"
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
	// passing is how long a cause must last to be listed beside another.
	passing   = second
	maxCauses = 8
)

// Incident is an unbroken time for which the fleet was not healthy.
type Incident struct {
	State health.State `json:"state"` // the worst
	From  int64        `json:"from"`
	To    int64        `json:"to"`
	Open  bool         `json:"open"`
	// Cause is a sentence on the latest of Causes or, once the incident is over, on the latest that brought its State about.
	Cause  string  `json:"cause,omitempty"`
	Causes []Cause `json:"causes"` // in the order that they began
	// Nodes fell back, and Reason is the first one's.
	Reason wire.StaleReason `json:"reason,omitempty"`
	Nodes  []string         `json:"nodes,omitempty"`

	upstream cure.Fault // what was wrong about then, for a fallback that no tick saw
}

// Cause is one fault of an incident, as status put it at its worst, with when it was first and last seen.
type Cause struct {
	State       health.State       `json:"state"`
	From        int64              `json:"from"`
	To          int64              `json:"to"`
	Explanation health.Explanation `json:"explanation"`

	finding health.Finding
}

// incidents joins two accounts: the fleet's state at each tick, and the nodes' fallbacks, which may fit between two ticks.
type incidents struct {
	all []Incident

	state    health.State // at the last tick
	ticked   int64
	upstream cure.Fault // the last that there was
	lastSeen int64      // of that
}

// add joins in to the incidents that it overlaps. Adding the same again changes nothing.
func (l *incidents) add(in Incident) {
	l.all = slices.DeleteFunc(l.all, func(old Incident) bool {
		if old.From > in.To || in.From > old.To {
			return false
		}
		in.State, in.From, in.To = health.Worse(in.State, old.State), min(in.From, old.From), max(in.To, old.To)
		in.Reason, in.upstream = cmp.Or(old.Reason, in.Reason), cmp.Or(old.upstream, in.upstream)
		in.Nodes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(in.Nodes, old.Nodes))))
		in.Nodes = in.Nodes[:min(len(in.Nodes), maxNodes)]
		in.Causes = joinCauses(old.Causes, in.Causes)
		return true
	})
	l.all = append(l.all, in)
}

// joinCauses returns each fault once, the one last seen last. Beyond maxCauses, the briefest go.
func joinCauses(a, b []Cause) (joined []Cause) {
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, func(a, b Cause) int { return cmp.Compare(a.To, b.To) })
	for _, c := range all {
		if at := slices.IndexFunc(joined, func(old Cause) bool { return old.finding.Fault.Cause == c.finding.Fault.Cause }); at >= 0 {
			old := joined[at]
			if health.Worse(old.State, c.State) != c.State {
				c.State, c.finding = old.State, old.finding
			}
			c.From, joined = min(c.From, old.From), slices.Delete(joined, at, at+1)
		}
		if len(joined) == maxCauses {
			briefest := slices.Index(joined, slices.MinFunc(joined, func(a, b Cause) int { return cmp.Compare(a.To-a.From, b.To-b.From) }))
			joined = slices.Delete(joined, briefest, briefest+1)
		}
		joined = append(joined, c)
	}
	return joined
}

func (l *incidents) noteEpisode(e *Episode) {
	in := Incident{State: health.FallingBack, From: e.From, To: e.To, Reason: e.Reason, Nodes: []string{e.Node}}
	if e.From-causeLife <= l.lastSeen && l.ticked-e.To <= causeLife {
		in.upstream = l.upstream
	}
	l.add(in)
}

func (l *incidents) tick(now int64, fleet health.Assessment) {
	if !fleet.Upstream.IsZero() {
		l.upstream, l.lastSeen = fleet.Upstream, now
	}
	if fleet.State != health.Healthy {
		cause := Cause{State: fleet.State, From: now, To: now, finding: fleet.Finding}
		in := Incident{State: fleet.State, From: now, To: now, Causes: []Cause{cause}}
		if l.ticked > 0 && l.state != health.Healthy {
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

// list returns copies, the latest first. An incident is open while the fleet is not healthy, or one of its fallbacks lasts.
func (l *incidents) list(episodes []Episode) []Incident {
	all := append([]Incident{}, l.all...)
	for i, in := range all {
		all[i].Open = l.ticked > 0 && l.state != health.Healthy && in.To >= l.ticked ||
			slices.ContainsFunc(episodes, func(e Episode) bool { return e.Open && in.From <= e.From && e.From <= in.To })
		all[i].explain()
	}
	slices.SortFunc(all, func(a, b Incident) int { return cmp.Compare(b.From, a.From) })
	return all
}

// explain gives a copy of an incident the causes that are worth reading.
func (in *Incident) explain() {
	causes := slices.Clone(in.Causes)
	if len(causes) == 0 {
		finding := health.Finding{Effect: "checks went to Postgres", Fault: cmp.Or(in.upstream, in.Reason.Fault(""))}
		causes = []Cause{{State: in.State, From: in.From, To: in.To, finding: finding}}
	}
	var chief Cause
	for _, c := range causes {
		if in.Open || c.State == in.State && (chief.State == "" || c.To-c.From >= passing) {
			chief = c
		}
	}
	// As a fault comes and goes, reports disagree for a moment.
	causes = slices.DeleteFunc(causes, func(c Cause) bool { return c != chief && c.To-c.From < passing })
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(a.From, b.From) })
	for i := range causes {
		causes[i].Explanation = causes[i].finding.Explanation()
	}
	in.Cause, in.Causes = chief.finding.Summary(), causes
}
