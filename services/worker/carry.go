package worker

import (
	"context"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/chain"
	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// witnessPatience is how long a new keeper waits for a witness, and for its own node to reach the end of the old chain.
	witnessPatience = 10 * time.Second
	witnessEvery    = 10 * time.Millisecond
)

// carry stores the filter from before a restart as the new snapshot, if a witness shows that it is complete.
// It reports whether it has, or may yet. Meanwhile the keeper must neither scan nor purge.
func (k *keeper) carry(ctx context.Context, h *head, current *wire.Announcement) (busy bool, _ error) {
	if k.Stranded == nil || current == nil || !time.Now().Before(k.carryUntil) {
		return false, nil
	}
	wanted := k.Watch.Source().HeaderFor(k.identity)
	if _, restarted := chain.Renewed(current.Header, wanted); !restarted {
		return false, nil
	}
	// A node loads only what the active worker announces, and this process's may have just started.
	k.status.changed.Ring()
	for ok := true; ok && time.Now().Before(k.carryUntil) && k.head.Load() == h; ok = pace.Sleep(ctx, witnessEvery) {
		opening, complete := h.opening(wanted)
		old, stranded := k.Stranded()
		if !stranded {
			continue
		}
		header, witnessed := chain.Carry(old.Header, old.Witnesses, opening)
		if witnessed && old.Header.Scan == current.Header.Scan {
			return k.announceCarried(ctx, *current, header, old.Filter)
		}
		if complete {
			k.carryUntil = time.Time{}
		}
	}
	return time.Now().Before(k.carryUntil), nil
}

func (k *keeper) announceCarried(ctx context.Context, current wire.Announcement, header wire.Header, filter *bloom.Filter) (bool, error) {
	k.carryUntil = time.Time{}
	next := current
	next.Header = header
	var allowed bool
	if next.Header.Generation, allowed = k.demand.carry(chain.Facts{Announced: &current, Nodes: k.Roster.Nodes()}); !allowed {
		return false, nil
	}
	if err := k.shelf.announce(ctx, &current, &next, filter); err != nil {
		return false, err
	}
	k.Log.Info("carried the filter over a restart", "generation", next.Header.Generation, "names", header.Names)
	k.status.publish(func(r *wire.WorkerReport) { r.Snapshot, r.Carries = &next, r.Carries+1 })
	return true, nil
}
