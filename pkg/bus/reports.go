package bus

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// process is one run of one member of the fleet.
type process struct {
	id       string
	instance uint32
}

// reports holds the latest report of each process.
type reports[T wire.Value] map[process]*heard[T]

type heard[T wire.Value] struct {
	report    T
	since, at time.Time // first and last heard
	local     bool
	// superseded means that another process has taken its id since. It has been
	// restarted or, if it is heard again, the two share that id.
	superseded bool
	replaces   bool // it has taken the place of one that fell silent
}

// put records a report, unless it is NATS's echo of a local one.
func (rs reports[T]) put(who process, report T, local bool, now time.Time) {
	h := rs[who]
	if h == nil {
		if len(rs) >= MaxNodes {
			return
		}
		h = &heard[T]{since: now}
		for other, earlier := range rs {
			if other.id == who.id {
				earlier.superseded, h.replaces = true, true
			}
		}
		rs[who] = h
	}
	if local || !h.local {
		h.report, h.at, h.local, h.superseded = report, now, local, false
	}
}

// expire removes those that have fallen silent, and returns any not restarted.
func (rs reports[T]) expire(now time.Time) (silent []*heard[T]) {
	maps.DeleteFunc(rs, func(_ process, h *heard[T]) bool {
		expired := now.Sub(h.at) > liveFor
		if expired && !h.superseded {
			silent = append(silent, h)
		}
		return expired
	})
	return silent
}

// live returns the reports by id.
func (rs reports[T]) live() []T {
	list := make([]T, 0, len(rs))
	byID := func(a, b process) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.instance, b.instance)) }
	for _, who := range slices.SortedFunc(maps.Keys(rs), byID) {
		if h := rs[who]; !h.superseded {
			list = append(list, h.report)
		}
	}
	return list
}
