package leftslot

import (
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

// verdict is what one look at a host has shown.
type verdict string

const (
	harmless  verdict = "harmless"  // it has no slot, or is the primary, or something advances its slot
	unsettled verdict = "unsettled" // its slot is in use, or holds no more than the primary's does
	suspect   verdict = "suspect"   // its slot is behind the primary's, but may be about to be advanced
	left      verdict = "left"
)

// judge tells a slot that was left on one host from a copy that a failover manager
// keeps up to date. It has no I/O or clock.
type judge struct {
	// patience is how long a standby's slot may stand still behind the primary's.
	patience time.Duration

	position pglogrepl.LSN // of the slot at the last look, or 0
	behind   time.Time     // since when it has been there and behind, or zero
}

func (j *judge) see(there slot.Elsewhere, primary slot.State, now time.Time) verdict {
	if !there.Holds || there.Server == primary.Server {
		j.position, j.behind = 0, time.Time{}
		return harmless
	}
	// A restart can set a slot back.
	moved := j.position != 0 && there.Confirmed > j.position
	keepsUp := there.Confirmed >= primary.Confirmed
	if keepsUp {
		j.behind = time.Time{}
	} else if moved || j.behind.IsZero() {
		j.behind = now
	}
	j.position = there.Confirmed
	switch {
	case there.Active:
		return unsettled
	case !there.Standby || !primary.Exists: // so it cannot be a copy of the primary's slot
		return left
	case moved:
		return harmless
	case keepsUp:
		return unsettled
	case now.Sub(j.behind) < j.patience:
		return suspect
	}
	return left
}
