package worker

import "github.com/vacancy/vacancy/pkg/postgres/slot"

// gate decides how much of what has been published may be confirmed.
//
// synchronous_standby_names can come to match the worker at any moment. Postgres
// would then release every commit that is waiting at or before the next position
// that we confirm. So a position passes only once no commit before it can be waiting.
type gate struct {
	passed uint64 // 0 confirms nothing
	// waiting passes when every transaction with an id below waitsFor has ended.
	waiting, waitsFor uint64
}

// observe takes a published position, and the server's state as read afterwards.
func (g *gate) observe(position uint64, server slot.State) {
	if !server.Synchronous {
		*g = gate{passed: position}
		return
	}
	if g.waiting <= g.passed {
		g.waiting, g.waitsFor = position, server.NextXID
	}
	if server.OldestXID >= g.waitsFor {
		*g = gate{passed: g.waiting, waiting: position, waitsFor: server.NextXID}
	}
}
