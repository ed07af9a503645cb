package simulation

import (
	"time"

	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/replica"
	"github.com/vacancy/vacancy/pkg/wire"
)

// witnessPatience is how long a keeper waits for its own probe. A schedule lasts only seconds.
const witnessPatience = 300 * time.Millisecond

// opening is what a session keeps for the sake of a carry.
type opening struct {
	chain.Opening
	began    time.Duration
	unasked  *wire.Probe // its own probe, until that returns
	carrying *replica.Stranded
	carried  bool
}

// readProbe returns a probe as the worker forwards it, from a position in the WAL.
func (s *session) readProbe(written *wire.Probe, position int) wire.Probe {
	p := *written
	if s.released {
		return p
	}
	p.LSN = uint64(position)
	if written == s.unasked {
		s.unasked = nil
	} else if s.unasked != nil {
		s.Resent = append(s.Resent, p.Mark())
	}
	return p
}

// considerCarry starts a carry if there is a witness, and reports whether a scan must wait.
// The first node stands for the one in the worker's process.
func (w *world) considerCarry(s *session, facts chain.Facts) (wait bool) {
	if s.released || s.carried {
		return false
	}
	old, stranded := w.nodes[0].core.Stranded()
	if !stranded && facts.Own == nil {
		return false
	}
	if !stranded {
		old.Header = *facts.Own // it has yet to meet the new chain
	}
	if header, ok := chain.Carry(old.Header, old.Witnesses, s.Opening); ok && stranded {
		header.Generation = facts.Generation() + 1
		s.carrying = &replica.Stranded{Header: header, Filter: old.Filter}
		return true
	}
	_, possible := chain.Renewed(old.Header, s.Wanted)
	return possible && (s.unasked != nil || !stranded) && w.now-s.began < witnessPatience
}

// finishCarry stores the filter, a move after that was decided.
func (w *world) finishCarry(s *session) {
	w.announce(s.carrying.Header, s.carrying.Filter)
	s.carrying, s.carried = nil, true
	w.carries[w.upheaval]++
}
