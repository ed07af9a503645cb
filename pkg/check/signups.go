package check

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/namekey"
)

// BeginSignup keeps this checker from calling name available from now on. The
// caller inserts it, and then calls end, even after an error. An error means that
// other users of a shared filter could not be told.
func (c *Checker) BeginSignup(ctx context.Context, name string) (end func(), err error) {
	end = c.signups.begin(name, func() time.Duration {
		if c.Filter == nil {
			return 0
		}
		return c.Filter.Lookup(context.Background(), nil, nil).Age // 0 if there is no proof to use
	})
	if c.Filter == nil {
		return end, nil
	}
	// Signups are served only on Vacancy's own table, which is the one namespace.
	column := c.Watch.Deployment().Tables[0].Keyed()
	key := columnkey.TagOf(column).AppendKey(nil, columnkey.Value{}, columnkey.Value{Text: []byte(name)})
	return end, c.Filter.Add(ctx, bloom.Sum(key))
}

// signups holds this server's own recent signups. Adding one to the filter is
// not enough, since a swap can bring in a filter that has yet to hear of it.
type signups struct {
	// keep is how long after its insert a name is held. By then, any proof that
	// is within the bound is later than the commit.
	keep    time.Duration
	size    atomic.Int64
	dropped atomic.Pointer[time.Time] // when a name that the filter's proof lacked was last let go

	mu        sync.RWMutex
	names     map[bloom.Hash]int
	spellings map[lookalike.Outline][]string
}

func newSignups(bound time.Duration) *signups {
	return &signups{keep: 2 * bound, names: map[bloom.Hash]int{}, spellings: map[lookalike.Outline][]string{}}
}

// begin holds a name until the returned function has been called, and every proof that could still be used covers it.
// proofAge returns that of the filter's.
func (s *signups) begin(name string, proofAge func() time.Duration) (end func()) {
	s.change(name, 1)
	var ended time.Time
	var review func()
	review = func() {
		switch age := time.Since(ended); {
		case proofAge() < age || age > MostStale:
		case s.size.Load() > mostSignups:
			s.dropped.Store(new(time.Now()))
		default: // the filter's proof is from before this signup, and a check with stale_if_error could use it
			time.AfterFunc(age, review)
			return
		}
		s.change(name, -1)
	}
	return func() {
		ended = time.Now()
		time.AfterFunc(s.keep, review)
	}
}

// mostSignups is how many are held for longer than keep.
const mostSignups = 10_000

// knownSince reports whether the list has every signup that a proof of this age lacks.
func (s *signups) knownSince(age time.Duration) bool {
	dropped := s.dropped.Load()
	return dropped == nil || time.Since(*dropped) > age
}

func (s *signups) change(name string, by int) {
	h, _ := namekey.Hash(name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names[h] += by
	if s.names[h] == 0 {
		delete(s.names, h)
	}
	for _, o := range lookalike.AppendStored(nil, name) {
		switch at := slices.Index(s.spellings[o], name); {
		case by > 0:
			s.spellings[o] = append(s.spellings[o], name)
		case len(s.spellings[o]) == 1:
			delete(s.spellings, o)
		default:
			s.spellings[o] = slices.Delete(s.spellings[o], at, at+1)
		}
	}
	s.size.Store(int64(len(s.names)))
}

// find appends those that have one of some outlines.
func (s *signups) find(found []string, outlines []lookalike.Outline) []string {
	if s.size.Load() == 0 {
		return found
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, o := range outlines {
		found = append(found, s.spellings[o]...)
	}
	return found
}

func (s *signups) hasAny(spellings []string) bool {
	if s.size.Load() == 0 {
		return false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.ContainsFunc(spellings, func(name string) bool {
		h, _ := namekey.Hash(name)
		return s.names[h] > 0
	})
}
