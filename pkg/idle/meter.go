package idle

import "time"

const (
	tick = 50 * time.Millisecond
	// windowTicks is the time over which the rate is judged. With the tick in which it is
	// noticed, traffic wakes a process within half a second.
	windowTicks = 8
	quietTicks  = int(10 * time.Second / tick)
)

// meter judges traffic, one tick at a time. The zero meter has just seen some.
type meter struct {
	below      int // names a second
	window     [windowTicks]uint64
	next       int
	quietSince int // ticks
}

// quiet takes the names asked in one more tick, and reports whether the rate has been low for long enough to rest.
func (m *meter) quiet(asked uint64) bool {
	m.window[m.next], m.next = asked, (m.next+1)%windowTicks
	var names uint64
	for _, n := range m.window {
		names += n
	}
	m.quietSince++
	// One name by itself is not a rate.
	if names > 1 && float64(names) >= float64(m.below)*(windowTicks*tick).Seconds() {
		m.quietSince = 0
	}
	return m.quietSince >= quietTicks
}
