package follow

import (
	"maps"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// noteProvers records the sender of each token, whether or not its probe vouches for this node's filter.
func (n *Node) noteProvers(m wire.Message, now proof.Instant) {
	for _, p := range m.Probes {
		for _, t := range p.Tokens {
			if _, known := n.provers[t.Sender]; !known {
				// No round lasts longer than a bound, or looks back further.
				maps.DeleteFunc(n.provers, func(_ uint64, seen proof.Instant) bool { return now.Mono-seen.Mono > 3*n.bound })
			}
			if t.Sender != 0 { // which is the worker's own
				n.provers[t.Sender] = now
			}
		}
	}
}

// Provers returns the sender of each node that could answer from a proof which lacks a commit from before a time. That is known
// only once a token sent since then is back, and if the node had by then read the chain unbroken for a bound.
func (n *Node) Provers(at proof.Instant) (senders []uint64, known bool) {
	r := n.serving.Load()
	if r == nil || !r.provenSince(at) || at.Mono-r.since.Mono < n.bound {
		return nil, false
	}
	for sender, seen := range n.provers {
		if at.Mono-seen.Mono <= n.bound {
			senders = append(senders, sender)
		}
	}
	return senders, true
}
