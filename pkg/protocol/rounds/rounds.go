// Package rounds holds the decisions of Sync, with no I/O, clock or goroutines. Its guarantee: once a round is done, no
// node can answer from a proof that lacks a commit which returned before the round began.
//
// One bound after such a commit, every usable proof covers it. To end sooner, the caller must hear from each node that could
// still have an earlier proof. That proof came in a probe which precedes the commit in the WAL, and so precedes the caller's own next
// token. When that token is back, the caller has read all such probes, and knows their senders.
package rounds

import (
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Round is a caller's wait for one request. Times are on its own monotonic clock, which never counts too much.
type Round struct {
	// Began is read after every call that shares the round, and before its request leaves.
	Began        proof.Instant
	acknowledged map[uint64]bool
}

// Acknowledge records that the node with this sender has voided its proofs for the round.
func (r *Round) Acknowledge(sender uint64) {
	if r.acknowledged == nil {
		r.acknowledged = map[uint64]bool{}
	}
	r.acknowledged[sender] = true
}

// Done reports whether the round may end before its bound, given what follow.Node.Provers says of Began.
func (r *Round) Done(provers []uint64, known bool) bool {
	return known && !slices.ContainsFunc(provers, func(sender uint64) bool { return !r.acknowledged[sender] })
}

// Marks holds the requests that a node has heard, and not yet acknowledged. The caller serialises its methods.
type Marks struct {
	// Patience is how long the node waits for a later proof, so that it seldom has to fall back.
	Patience time.Duration
	waiting  []mark
}

type mark struct {
	request wire.Token
	at      proof.Instant
}

// mostWaiting bounds the list. A request that is dropped only costs its caller the bound.
const mostWaiting = 4096

// Hear takes now as the mark for a request. The node should then send a token.
func (m *Marks) Hear(request wire.Token, now proof.Instant) {
	if len(m.waiting) < mostWaiting {
		m.waiting = append(m.waiting, mark{request, now})
	}
}

// Waiting reports whether any request is yet to be acknowledged.
func (m *Marks) Waiting() bool { return len(m.waiting) > 0 }

// Due voids the proofs from before each mark that need wait no longer, and returns those requests, to be acknowledged.
// reading is the filter's, as of now.
func (m *Marks) Due(tokens *proof.Ledger, reading proof.Reading, now proof.Instant) (requests []wire.Token) {
	for len(m.waiting) > 0 {
		first := m.waiting[0]
		age := now.Since(first.at)
		if age < m.Patience && !reading.Within(age) {
			break
		}
		tokens.Void(first.at)
		requests, m.waiting = append(requests, first.request), m.waiting[1:]
	}
	return requests
}
