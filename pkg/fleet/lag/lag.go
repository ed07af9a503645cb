// Package lag turns a node's readings into what an operator watches: its
// worst staleness, and its fallbacks. It has no I/O, clock or goroutines.
package lag

import (
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// A report carries so many fallbacks, for so long after they end.
	keptEpisodes = 8
	keptFor      = 10 * time.Minute
)

// Gauge follows one filter. It misses nothing if it is shown the reading just before
// and just after each proof arrives. The caller serialises its methods.
type Gauge struct {
	Bound time.Duration

	worst    *int64
	episodes []episode
}

type episode struct {
	number     uint64
	from, to   time.Duration
	reason     wire.StaleReason
	over, told bool // told: a report has given the reason
}

// Observe takes a reading made at now, on a monotonic clock.
func (g *Gauge) Observe(now time.Duration, r proof.Reading) {
	began, reason := now, wire.Loading
	switch r.State {
	case proof.Proven:
		if g.worst == nil || *g.worst < proof.Milliseconds(r.Age) {
			g.worst = new(proof.Milliseconds(r.Age))
		}
		began, reason = now-r.Age+g.Bound, wire.Lagging
	case proof.Unavailable:
		reason = wire.Unavailable
	case proof.Void:
		reason = wire.Lagging
	case proof.Loading:
	}
	switch open, fresh := g.open(), r.Within(g.Bound); {
	case open != nil:
		open.to, open.over = now, fresh
	case !fresh:
		next := episode{number: 1, from: began, to: now, reason: reason}
		if n := len(g.episodes); n > 0 {
			next.number, next.from = g.episodes[n-1].number+1, max(began, g.episodes[n-1].to)
		}
		g.episodes = append(g.episodes[max(0, len(g.episodes)+1-keptEpisodes):], next)
	}
}

func (g *Gauge) open() *episode {
	if n := len(g.episodes); n > 0 && !g.episodes[n-1].over {
		return &g.episodes[n-1]
	}
	return nil
}

// Describe fills in a report. A fallback keeps the first reason that says more than
// that the node lags, since the later ones are steps of its recovery.
func (g *Gauge) Describe(now time.Duration, report *wire.NodeReport) {
	if open := g.open(); open != nil && !open.told && !report.Fresh {
		open.reason, open.told = report.Reason, report.Reason != wire.Lagging
	}
	report.WorstMS = g.worst
	for _, e := range g.episodes {
		told := wire.Episode{Number: e.number, Reason: e.reason, BeganMSAgo: (now - e.from).Milliseconds()}
		if e.over {
			told.EndedMSAgo = new((now - e.to).Milliseconds())
		}
		if !e.over || now-e.to < keptFor {
			report.Episodes = append(report.Episodes, told)
		}
	}
}

// Reset begins the period that the next report's worst staleness is of.
func (g *Gauge) Reset() { g.worst = nil }
