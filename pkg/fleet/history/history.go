// Package history keeps the fleet's last ten minutes, and a day's incidents, as one process heard them. A
// second holds only what some report said of it. It has no I/O or clock.
package history

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// All times are Unix milliseconds, by this process's clock.
const (
	second = 1000
	kept   = 600 * second
	// settle is how long after a second every node should have reported on it.
	settle = 1250
	// silence is a gap between two reports of which the later cannot speak for all.
	silence = 4 * second
	// These bound the memory, in a large or a flapping fleet.
	maxNodes, maxRuns, maxEpisodes = 64, 4096, 1000
)

// History is safe for concurrent use.
type History struct {
	mu        sync.Mutex
	started   int64
	revision  uint64
	samples   map[int64]*Sample
	runs      map[run]heard
	episodes  map[string]*Episode
	incidents incidents
}

// run is one run of one node.
type run struct {
	id       string
	instance uint32
}

type heard struct {
	at     int64
	report wire.NodeReport
}

// Page is what a reader is given.
type Page struct {
	Now     int64 `json:"now"`
	Started int64 `json:"started_at"` // nothing earlier was recorded
	// Revision rises when a late report changes samples that have been served.
	Revision  uint64     `json:"revision"`
	Samples   []Sample   `json:"samples"`
	Episodes  []Episode  `json:"fallbacks"`
	Incidents []Incident `json:"incidents"`
}

// New returns the history of a process that starts now.
func New(now int64) *History {
	return &History{started: now, samples: map[int64]*Sample{}, runs: map[run]heard{}, episodes: map[string]*Episode{}}
}

// sample returns the second that holds the moment just after at.
func (h *History) sample(at int64) *Sample {
	end := at - at%second + second
	if h.samples[end] == nil {
		h.samples[end] = &Sample{At: end, Nodes: map[string]Node{}, Answers: map[string]uint64{}}
	}
	return h.samples[end]
}

// Hear records a node's report, which covers the time since its last.
func (h *History) Hear(now int64, n wire.NodeReport) {
	h.mu.Lock()
	defer h.mu.Unlock()
	who := run{n.ID, n.Instance}
	last, known := h.runs[who]
	switch {
	case known && n.UptimeMS >= last.report.UptimeMS:
	case len(h.runs) >= maxRuns:
		return
	case now-n.UptimeMS >= h.started: // all of its answers fall in our time
		last = heard{at: now - n.UptimeMS}
	default:
		last = heard{now, n}
	}
	h.runs[who] = heard{now, n}
	from := min(max(last.at, now-kept), now-1)
	if now-from > settle {
		h.revision++
	}
	h.spread(from, now, last.report, n)
	if now-from > silence {
		from = now - 1
	}
	for at := from - from%second; at < now; at += second {
		h.sample(at).note(n)
	}
	h.noteEpisodes(now, n)
	for _, e := range h.episodes {
		if e.Node == n.ID && e.To >= last.at-second {
			h.incidents.noteEpisode(e)
		}
	}
}

// spread shares out the answers between two reports evenly, and loses none to rounding.
func (h *History) spread(from, to int64, before, after wire.NodeReport) {
	earlier := counts(before)
	for counter, count := range counts(after) {
		total := count - min(count, earlier[counter])
		by := func(at int64) uint64 { return total * uint64(min(max(at, from), to)-from) / uint64(to-from) }
		// A sample has the fleet's count for every reason, even at zero, but a namespace's only if there is one.
		for at := from - from%second; at < to && (total > 0 || counter.namespace == ""); at += second {
			h.sample(at).add(counter, by(at+second)-by(at))
		}
	}
}

// Tick records the worker's figures and the fleet's health, and forgets what is old.
func (h *History) Tick(now int64, worker wire.WorkerReport, fleet health.Assessment) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.sample(now)
	s.RetainedWALBytes, s.BehindBytes = worker.RetainedWALBytes, worker.BehindBytes
	if now-h.started >= settling {
		h.incidents.tick(now, fleet)
	}
	severity := slices.Index(health.States(), fleet.State)
	for _, e := range h.episodes {
		e.Open = e.Open && now-e.To <= silence
		if e.Open && severity > e.severity {
			e.Summary, e.severity = fleet.Summary(), severity
		}
	}
	oldest := now - kept - 2*second
	maps.DeleteFunc(h.samples, func(at int64, _ *Sample) bool { return at < oldest })
	maps.DeleteFunc(h.runs, func(_ run, last heard) bool { return last.at < oldest })
	maps.DeleteFunc(h.episodes, func(_ string, e *Episode) bool { return e.To < oldest })
	for _, e := range h.sortedEpisodes()[:max(0, len(h.episodes)-maxEpisodes)] {
		delete(h.episodes, e.ID)
	}
}

// Since returns the settled samples after since, and every fallback, oldest first.
func (h *History) Since(now, since int64) Page {
	h.mu.Lock()
	defer h.mu.Unlock()
	page := Page{Now: now, Started: h.started, Revision: h.revision, Samples: []Sample{}, Episodes: h.sortedEpisodes()}
	for _, at := range slices.Sorted(maps.Keys(h.samples)) {
		if at > since && at <= now-settle {
			page.Samples = append(page.Samples, h.samples[at].clone())
		}
	}
	slices.SortStableFunc(page.Episodes, func(a, b Episode) int { return cmp.Compare(a.From, b.From) })
	page.Incidents = h.incidents.list(page.Episodes)
	return page
}
