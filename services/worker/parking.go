package worker

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

// parkFor is how long a worker tries to park. If it cannot, the next session scans.
const parkFor = time.Second

// parking keeps a temporary slot's position between two sessions, of this worker or of another.
type parking struct {
	*Config
	hold *slot.Hold
}

// park reports whether the position is now parked.
func (p *parking) park(ctx context.Context) bool {
	p.release()
	ctx, cancel := context.WithTimeout(ctx, parkFor)
	defer cancel()
	var err error
	if p.hold, err = slot.Park(ctx, p.DB); err != nil {
		p.Log.Debug("could not keep the slot's position", "error", err)
	}
	return err == nil
}

func (p *parking) release() {
	p.hold.Release()
	p.hold = nil
}
