package check

import (
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
)

// leastPatience is the time that Postgres gets however long the filter took, so
// that a long --redis-timeout does not make a slow answer a 503.
const leastPatience = 400 * time.Millisecond

// scratch is a check's working space.
type scratch struct {
	keyer   columnkey.Keyer
	plan    *columnkey.Plan // under which the names were looked for
	reading proof.Reading   // of the filter that answered
	search
	// A name has any number of keys, and the filter proves it absent only if it lacks them all.
	hashes []bloom.Hash
	maybe  []bool // for each of hashes
	names  []keyed
	asked  []int     // the positions of the names that go to Postgres
	began  time.Time // when the check first had to wait, if it has
}

// keyed says where a name's keys are among the hashes.
type keyed struct {
	from, to int
	settled  bool // by the policy, so it has no keys
	doubt    bool // the filter's "absent" would prove nothing
}

// addKeys adds one name, given its spellings.
func (s *scratch) addKeys(spellings []string, recent *signups) {
	from := len(s.hashes)
	hashes, known := s.keyer.AppendHashes(s.hashes, spellings)
	s.hashes = hashes
	// Look at this server's recent signups before the filter. A signup stays in that list
	// until every usable proof covers it, so in this order one of the two always has it.
	s.names = append(s.names, keyed{from: from, to: len(s.hashes), doubt: !known || recent.hasAny(spellings)})
}

// hashesToTest returns what a hasher must.
func (s *scratch) hashesToTest() ([]bloom.Hash, []bool) {
	s.maybe = slices.Grow(s.maybe[:0], len(s.hashes))[:len(s.hashes)]
	return s.hashes, s.maybe
}

// mayHold reports whether a fresh filter, which has been consulted, leaves it open that a row holds a name.
func (s *scratch) mayHold(name keyed) bool {
	return name.doubt || slices.Contains(s.maybe[name.from:name.to], true)
}

// patience returns how long the check may still wait for Postgres.
func (s *scratch) patience() time.Duration {
	if s.began.IsZero() {
		s.began = time.Now()
	}
	return max(leastPatience, lookup.Patience-time.Since(s.began))
}

// knowsEveryName reports whether the filter, which has been consulted, rules out a row of this scope whose name the stream left out.
func (s *scratch) knowsEveryName() bool {
	at := slices.IndexFunc(s.names, func(name keyed) bool { return !name.settled })
	return at < 0 || !slices.Contains(s.maybe[s.names[at].to-s.keyer.AnyNames():s.names[at].to], true)
}

// putScratch keeps s for another check, less what would keep a retired directory in memory.
func (c *Checker) putScratch(s *scratch) {
	s.reading, s.directories = proof.Reading{}, [2]*directory.Directory{}
	c.scratch.Put(s)
}
