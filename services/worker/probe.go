package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// probesPerBound caps the load on Postgres, however many nodes there are.
	probesPerBound = 10
	maxProbeBytes  = 64 << 10 // ample for bus.MaxNodes tokens
)

// probe writes the tokens that nodes send into the WAL.
func (s *session) probe(ctx context.Context) error {
	var mu sync.Mutex
	waiting := map[uint64]wire.Token{}
	arrived := pace.NewBell()
	err := s.Bus.OnToken(ctx, func(t wire.Token) {
		mu.Lock()
		defer mu.Unlock()
		// A node's latest token proves all that its earlier ones would.
		if _, known := waiting[t.Sender]; known || len(waiting) < bus.MaxNodes {
			waiting[t.Sender] = t
		}
		arrived.Ring()
	})
	if err != nil {
		return err
	}
	var next time.Time
	for arrived.Wait(ctx, time.Minute) && pace.Sleep(ctx, time.Until(next)) {
		mu.Lock()
		tokens := slices.Collect(maps.Values(waiting))
		clear(waiting)
		mu.Unlock()
		if len(tokens) == 0 {
			continue
		}
		next = time.Now().Add(s.Bound / probesPerBound)
		// After the tokens: the id vouches for all that came before they were sent.
		id, err := s.identify(ctx)
		if err != nil {
			return err
		}
		if id == (wire.ID{}) {
			continue
		}
		p := wire.Probe{Source: id, Tokens: tokens}
		if s.Track {
			if p.Cache, err = s.DB.CacheID(ctx, s.source); err != nil {
				return err
			}
		}
		if err := s.DB.Probe(ctx, p); err != nil {
			return err
		}
		s.status.update(func(r *wire.WorkerReport) { r.Probes++ })
	}
	return nil
}
