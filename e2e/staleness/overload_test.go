package staleness

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

const (
	// Each process has 3 connections for catalogs and 1 to read the source id, and each checker 4 for look-ups and 1 to ping.
	maxConnections    = 5*(3+1) + 3*(4+1)
	resterConnections = (3 + 1) + (4 + 1)
	// maxHeap is far above what the bounded queue can hold, and far below a flood.
	maxHeap = 256 << 20
)

func overload() fault {
	return fault{name: "every node stale under full load", tier: sample, inject: func(s *stage) func() {
		reconnect, hasten := s.links["node to NATS"].Cut(), s.links["node to Postgres"].Delay(100)
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		var clients sync.WaitGroup
		var answered, refused atomic.Int64
		allowed := maxConnections + 1 // one more, should a scan be under way
		if s.rester != nil {
			allowed += resterConnections
		}
		names := rig.Names("flood", verdict.MaxBatch)
		for i := range 80 {
			clients.Go(func() {
				for ctx.Err() == nil {
					results, err := s.nodes[i%2].AskAll(names)
					if refusal, ok := errors.AsType[rig.Refusal](err); ok && refusal.Status == http.StatusServiceUnavailable {
						refused.Add(1)
					} else if err != nil {
						s.t.Errorf("the excess got %v, not a 503", err)
					} else if results[0].Reason == verdict.Stale {
						answered.Add(1)
					}
				}
			})
		}
		rig.Eventually(s.t, "both answers and refusals", func() error {
			connections := rig.Value[int](s.db(), "SELECT count(*) FROM pg_stat_activity WHERE application_name = $1 AND backend_type = 'client backend'", deployment)
			if heap := s.nodes[1].Metric("go_memstats_heap_inuse_bytes"); connections > allowed || heap > maxHeap {
				s.t.Errorf("the flood took %d connections and %.0f bytes of heap", connections, heap)
			}
			return rig.Expect(answered.Load() > 40 && refused.Load() > 40, []int64{answered.Load(), refused.Load()})
		})
		stop()
		clients.Wait()
		return func() { hasten(); reconnect() }
	}}
}
