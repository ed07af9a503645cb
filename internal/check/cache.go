package check

import (
	"strings"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/vacancy/vacancy/internal/remember"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

// maxKeyBytes bounds an entry's name and scope together, and so its size.
const maxKeyBytes = 256

// Cache holds names that Postgres called taken. Its guard says which may answer.
type Cache struct {
	size  int
	guard *remember.Guard
	empty func()
	store atomic.Pointer[store]
}

// store holds the entries of one era. A new name displaces only one that has been
// asked for less often.
type store struct {
	era uint64
	*otter.Cache[cacheKey, remember.Entry]
}

// cacheKey is the exact name asked, never its filter key.
type cacheKey struct {
	namespace   int
	scope, name string
}

// NewCache returns a cache of size names. empty must have guard emptied.
func NewCache(size int, guard *remember.Guard, empty func()) *Cache {
	c := &Cache{size: size, guard: guard, empty: empty}
	c.store.Store(&store{})
	return c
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
		// Upkeep runs on the caller, so that there is no goroutine to stop.
		c.store.CompareAndSwap(s, &store{e.Era, otter.Must(&otter.Options[cacheKey, remember.Entry]{MaximumSize: c.size, Executor: func(upkeep func()) { upkeep() }})})
		s = c.store.Load()
	}
	// Copies, since each may be a part of a large request.
	s.Set(cacheKey{key.namespace, strings.Clone(key.scope), strings.Clone(key.name)}, e)
}

// CacheReport describes the cache, or returns nil if there is none.
func (c *Checker) CacheReport() *wire.CacheReport {
	if c.Cache == nil {
		return nil
	}
	report := &wire.CacheReport{Capacity: c.Cache.size}
	if s := c.Cache.store.Load(); s.Cache != nil && s.era == c.Cache.guard.Era().Number {
		report.Entries = s.EstimatedSize()
	}
	if c.Cache.guard.Untracked() {
		report.Off = "no taken name is remembered, since the worker sends no changes: give every worker --remember-taken"
	} else if err := c.Watch.Source().Forgets(); err != nil {
		report.Off = hint.Line(err)
	}
	return report
}

// remembers reports whether this question may use the cache.
func (q *Inquiry) remembers() bool { return q.checker.Cache != nil && q.Exclude == "" && q.Bound > 0 }

func (q *Inquiry) key(name string) cacheKey { return cacheKey{q.In.Index, q.Scope, name} }

// recall returns the entry that says that name is taken, if there is one.
func (q *Inquiry) recall(name string) (remember.Entry, bool) {
	if !q.remembers() {
		return remember.Entry{}, false
	}
	return q.checker.Cache.get(q.key(name))
}
