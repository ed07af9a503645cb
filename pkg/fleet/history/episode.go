package history

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Episode is one fallback of one node. If the node fell silent, it ends when it was last heard.
type Episode struct {
	ID     string           `json:"id"`
	Node   string           `json:"node"`
	From   int64            `json:"from"`
	To     int64            `json:"to"`
	Open   bool             `json:"open"`
	Reason wire.StaleReason `json:"reason"`
	// Summary is what status first said of the worst state that the fleet was in meanwhile.
	Summary  string `json:"summary,omitempty"`
	severity int    // of that state; 0 is healthy
}

func (h *History) noteEpisodes(now int64, n wire.NodeReport) {
	prefix := fmt.Sprint(n.ID, "/", n.Instance, "/")
	for _, told := range n.Episodes {
		id := fmt.Sprint(prefix, told.Number)
		e := h.episodes[id]
		if e == nil {
			e = &Episode{ID: id, Node: n.ID, From: now - told.BeganMSAgo}
			h.episodes[id] = e
		}
		e.To, e.Open, e.Reason = now, told.EndedMSAgo == nil, told.Reason
		if !e.Open {
			e.To = max(e.From, now-*told.EndedMSAgo)
		}
	}
}

// sortedEpisodes returns copies, with the first to end first.
func (h *History) sortedEpisodes() []Episode {
	all := make([]Episode, 0, len(h.episodes))
	for _, e := range h.episodes {
		all = append(all, *e)
	}
	slices.SortFunc(all, func(a, b Episode) int { return cmp.Or(cmp.Compare(a.To, b.To), cmp.Compare(a.ID, b.ID)) })
	return all
}
