// Package node keeps a filter fresh from the stream, in memory or in Redis, and
// reports its lag. The decisions are those of packages follow and sharedfilter;
// this package does the waiting and the I/O.
package node

import (
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/idle"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Config is a node's settings and what it works with.
type Config struct {
	Bound  time.Duration
	Watch  *watch.Watch
	Rest   *idle.Switch // nil never rests
	Bus    *bus.Bus
	Roster *bus.Roster
	Log    *slog.Logger
	// Spells is set if the node needs the spellings that the chain carries.
	Spells bool
	// InProgram is for a node inside another program, whose garbage collector it leaves alone.
	InProgram bool
}

// returnMemory hands a retired filter's memory back to the system. Left to itself,
// a quiet process would keep it for minutes.
func (c Config) returnMemory() {
	if !c.InProgram {
		debug.FreeOSMemory()
	}
}

// announced returns the snapshot that the active worker names, if any.
func (c Config) announced() *wire.Announcement {
	worker, _ := c.Roster.Active()
	return worker.Snapshot
}

// subject returns the one that a filter must have to serve this process.
func (c Config) subject() string { return c.Watch.Expect(c.announced()) }
