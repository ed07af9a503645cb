package node

import (
	"sync"
	"time"

	"github.com/vacancy/vacancy/internal/report/lag"
	"github.com/vacancy/vacancy/pkg/proof"
	"github.com/vacancy/vacancy/pkg/wire"
)

// gauge is a lag.Gauge for concurrent use.
type gauge struct {
	mu    sync.Mutex
	epoch time.Time
	lag   lag.Gauge
}

// gauged is a Filter that has one.
type gauged interface{ lagGauge() *gauge }

func (m *Memory) lagGauge() *gauge { return m.gauge }
func (s *Shared) lagGauge() *gauge { return s.gauge }

func newGauge(epoch time.Time, bound time.Duration) *gauge {
	return &gauge{epoch: epoch, lag: lag.Gauge{Bound: bound}}
}

func (g *gauge) observe(now proof.Instant, r proof.Reading) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lag.Observe(now.Mono, r)
}

// describe fills in a report. One that goes to the fleet ends a period.
func (g *gauge) describe(report *wire.NodeReport, toFleet bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lag.Describe(time.Since(g.epoch), report); toFleet {
		g.lag.Reset()
	}
}
