package check

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

const (
	// maxKeyBytes bounds an entry's name and scope together, and so its size.
	maxKeyBytes = 256
	// entryBytes is what an entry takes beside its name and scope.
	entryBytes = 160
	// usualKeyBytes is the length of name by which memory is reckoned in entries.
	usualKeyBytes = 32
	// fewestEntries take so little that any process has room for them.
	fewestEntries = 1000
)

// Cache holds names that Postgres called taken. Its guard says which may answer.
type Cache struct {
	asked int // the size that was configured
	guard *remember.Guard
	empty func()
	store atomic.Pointer[store]
}

// store holds the entries of one era. A new name displaces only one that has been
// asked for less often.
type store struct {
	era uint64
	shape
	*otter.Cache[cacheKey, remember.Entry] // nil until there is an entry
}

// shape bounds a store both in entries and in bytes. Each entry counts for at least
// share bytes, so there are never more than size, and fewer if their names are long.
type shape struct{ size, share int }

func (s shape) newCache() *otter.Cache[cacheKey, remember.Entry] {
	return otter.Must(&otter.Options[cacheKey, remember.Entry]{
		MaximumWeight: uint64(s.size) * uint64(s.share),
		Weigher: func(key cacheKey, _ remember.Entry) uint32 {
			return uint32(max(s.share, entryBytes+len(key.scope)+len(key.name)))
		},
		// Upkeep runs on the caller, so that there is no goroutine to stop.
		Executor: func(upkeep func()) { upkeep() },
	})
}

// cacheKey holds the exact name that was asked. A filter key would not do, since different names share one.
type cacheKey struct {
	namespace   int
	scope, name string
}

// NewCache returns a cache of size names. It calls empty to have guard void every entry.
func NewCache(size int, guard *remember.Guard, empty func()) *Cache {
	c := &Cache{asked: size, guard: guard, empty: empty}
	c.store.Store(&store{shape: shape{size, entryBytes + maxKeyBytes}})
	return c
}

// Fit keeps the cache within so many bytes, and returns how many names it can then hold.
// If that changes its bounds, it starts again empty.
func (c *Cache) Fit(bytes uint64) int {
	bytes = max(bytes, fewestEntries*(entryBytes+maxKeyBytes))
	size := min(uint64(c.asked), bytes/(entryBytes+usualKeyBytes))
	fitted := shape{int(size), int(min(bytes/size, entryBytes+maxKeyBytes))}
	if c.store.Load().shape != fitted {
		c.store.Store(&store{shape: fitted})
	}
	return fitted.size
}

// Shortfall says why the cache is smaller than was asked, if it is.
func (c *Cache) Shortfall() cure.Fault {
	size := c.store.Load().size
	if size == c.asked {
		return cure.Fault{}
	}
	return cure.Fault{
		Cause: fmt.Sprintf("--remember-taken %d does not fit in this process's memory, so it keeps to %d names", c.asked, size),
		Cure:  "lower the setting to that, or give it more memory",
	}
}

// get returns the entry for a key, if it may answer.
func (c *Cache) get(key cacheKey) (e remember.Entry, ok bool) {
	if s := c.store.Load(); s.Cache != nil {
		e, ok = s.GetIfPresent(key)
	}
	return e, ok && c.guard.Answers(e)
}

func (c *Cache) put(key cacheKey, e remember.Entry) {
	if len(key.scope)+len(key.name) > maxKeyBytes || !c.guard.Answers(e) {
		return
	}
	s := c.store.Load()
	if s.era < e.Era {
		c.store.CompareAndSwap(s, &store{e.Era, s.shape, s.newCache()})
		s = c.store.Load()
	}
	if s.Cache == nil {
		return // Fit has just emptied it
	}
	// Copies, since each may be a part of a large request.
	s.Set(cacheKey{key.namespace, strings.Clone(key.scope), strings.Clone(key.name)}, e)
}

// CacheReport describes the cache, or returns nil if there is none.
func (c *Checker) CacheReport() *wire.CacheReport {
	if c.Cache == nil {
		return nil
	}
	s := c.Cache.store.Load()
	report := &wire.CacheReport{Capacity: s.size, Off: c.Cache.Shortfall()}
	if s.Cache != nil && s.era == c.Cache.guard.Era().Number {
		report.Entries = s.EstimatedSize()
	}
	if c.Cache.guard.Untracked() {
		report.Off = cure.Fault{Cause: "no taken name is remembered, since the worker sends no changes", Cure: "give every worker --remember-taken"}
	} else if err := c.Watch.Deployment().Forgets(); err != nil {
		report.Off = cure.FaultOf(err)
	}
	return report
}

// remembers reports whether this question may use the cache.
func (q *Inquiry) remembers() bool {
	return q.checker.Cache != nil && q.Exclude == "" && q.Own == "" && q.Bound > 0 && !q.unproven
}

func (q *Inquiry) key(name string) cacheKey { return cacheKey{q.In.Index, q.Scope, name} }

// recall returns the entry that says that name is taken, if there is one.
func (q *Inquiry) recall(name string) (remember.Entry, bool) {
	if !q.remembers() {
		return remember.Entry{}, false
	}
	return q.checker.Cache.get(q.key(name))
}
