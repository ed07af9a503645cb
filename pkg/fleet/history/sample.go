package history

import (
	"cmp"
	"maps"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Sample is the second that ends at At. Its counts are of the whole fleet, and all but OwnStatements are of names.
type Sample struct {
	At               int64           `json:"at"`
	RetainedWALBytes int64           `json:"retained_wal_bytes"`
	BehindBytes      *int64          `json:"behind_bytes"`
	Nodes            map[string]Node `json:"nodes"`

	Answers     map[string]uint64            `json:"answers"`              // by reason
	Namespaces  map[string]map[string]uint64 `json:"namespaces,omitempty"` // by reason, and "unanswered"
	Unanswered  uint64                       `json:"unanswered"`
	ByLookupURL uint64                       `json:"by_lookup_url"`
	Audited     uint64                       `json:"audited"`

	OwnStatements uint64 `json:"own_statements"`
}

// Node is the worst that a node reported of one second.
type Node struct {
	StalenessMS  *int64 `json:"staleness_ms"`
	LagMS        *int64 `json:"replication_lag_ms"`
	BoundMS      int64  `json:"bound_ms"`
	Fresh        bool   `json:"fresh"`
	Resting      bool   `json:"resting,omitempty"` // for any part of the second
	CurrentLagMS *int64 `json:"current_lag_ms,omitempty"`
}

func (s *Sample) note(n wire.NodeReport) {
	before, known := s.Nodes[n.ID]
	if !known && len(s.Nodes) >= maxNodes {
		return
	}
	// At rest a proof grows old by design, and nothing is answered from it.
	if n.Resting && n.Fresh {
		n.WorstMS, n.StalenessMS = nil, nil
	}
	worst := greater(before.StalenessMS, cmp.Or(n.WorstMS, n.StalenessMS))
	fresh := n.Fresh && (before.Fresh || !known) && (worst == nil || *worst <= n.BoundMS)
	// While tokens are overdue, the last one's lag says nothing of this second.
	if !n.Fresh && n.LagMS != nil && (n.StalenessMS == nil || *n.StalenessMS-*n.LagMS > second) {
		n.LagMS = nil
	}
	s.Nodes[n.ID] = Node{worst, greater(before.LagMS, n.LagMS), n.BoundMS, fresh, before.Resting || n.Resting,
		greater(before.CurrentLagMS, cmp.Or(n.CurrentLagMS, n.LagMS))}
}

func greater(a, b *int64) *int64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// counter names one of a report's counts: a reason, perhaps of one namespace, or one of those below.
type counter struct{ namespace, name string }

var (
	unanswered, byLookupURL = counter{name: "unanswered"}, counter{name: "by_lookup_url"}
	audited, ownStatements  = counter{name: "audited"}, counter{name: "own_statements"}
)

func counts(n wire.NodeReport) map[counter]uint64 {
	all := map[counter]uint64{unanswered: n.Checks.Unanswered, audited: n.Checks.Audited, ownStatements: n.OwnStatements}
	if n.Lookups != nil {
		all[byLookupURL] = n.Lookups.ByURL
	}
	for reason, count := range n.Checks.ByReason {
		all[counter{name: reason}] = count
	}
	for namespace, part := range n.Checks.Namespaces {
		all[counter{namespace, unanswered.name}] = part.Unanswered
		for reason, count := range part.ByReason {
			all[counter{namespace, reason}] = count
		}
	}
	return all
}

func (s *Sample) add(c counter, count uint64) {
	switch {
	case c == unanswered:
		s.Unanswered += count
	case c == byLookupURL:
		s.ByLookupURL += count
	case c == audited:
		s.Audited += count
	case c == ownStatements:
		s.OwnStatements += count
	case c.namespace == "":
		s.Answers[c.name] += count
	default:
		if s.Namespaces == nil {
			s.Namespaces = map[string]map[string]uint64{}
		}
		if s.Namespaces[c.namespace] == nil {
			s.Namespaces[c.namespace] = map[string]uint64{}
		}
		s.Namespaces[c.namespace][c.name] += count
	}
}

func (s *Sample) clone() Sample {
	c := *s
	c.Nodes, c.Answers, c.Namespaces = maps.Clone(s.Nodes), maps.Clone(s.Answers), maps.Clone(s.Namespaces)
	for name, answers := range c.Namespaces {
		c.Namespaces[name] = maps.Clone(answers)
	}
	return c
}
