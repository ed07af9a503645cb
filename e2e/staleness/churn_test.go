package staleness

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	membersSQL = `CREATE TABLE members (id bigserial, part int DEFAULT 0, name text, gone bool DEFAULT false, PRIMARY KEY (part, id)) PARTITION BY LIST (part);
		CREATE TABLE members_0 PARTITION OF members FOR VALUES IN (0); CREATE INDEX ON members (name)`
	inMembers    = "namespace=members"
	churnedNames = 30
)

// churn is the oracle of the second promise. It takes and frees a few names over and
// over, in every way, while each checker keeps asking about them all.
type churn struct {
	s       *stage
	writing sync.Mutex // held from a write until it is recorded

	mu    sync.Mutex
	freed map[string]time.Time // zero while the name may be taken
	tally rig.Tally
}

func (s *stage) startChurn() *churn {
	c := &churn{s: s, freed: map[string]time.Time{}}
	rig.Background(s.t, func(ctx context.Context) error {
		// A round takes several bounds, so a name is cached before it goes, and judged before it is back.
		for turn := 0; wait.Sleep(ctx, 2*bound/churnedNames); turn++ {
			c.write(ctx, fmt.Sprint("churned.", turn%churnedNames), (turn/churnedNames+turn)%3)
		}
		return nil
	})
	for _, asker := range s.askers() {
		rig.Background(s.t, func(ctx context.Context) error {
			for wait.Sleep(ctx, bound/5) {
				c.ask(asker)
			}
			return nil
		})
	}
	if s.rester != nil {
		rig.Background(s.t, func(ctx context.Context) error {
			for wait.Sleep(ctx, bound/5) {
				if !s.traffic.Lull.Load() {
					c.ask(s.rester)
				}
			}
			return nil
		})
	}
	return c
}

func (c *churn) write(ctx context.Context, name string, step int) {
	c.writing.Lock()
	defer c.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	oneOf := func(statements ...string) error { return c.s.commit(ctx, statements[rand.IntN(len(statements))], name) }
	switch step {
	case 0:
		c.record(time.Time{}, name)
		_ = oneOf("WITH old AS (DELETE FROM members WHERE name IN ($1, $1 || '~')) INSERT INTO members (name) VALUES ($1)") // after an error, it may be taken
	case 1:
		_ = oneOf("UPDATE members SET id = DEFAULT WHERE name = $1", "UPDATE members SET gone = gone WHERE name = $1", "SELECT $1::text")
	default:
		if oneOf("DELETE FROM members WHERE name = $1", "UPDATE members SET name = name || '~' WHERE name = $1", "UPDATE members SET gone = true WHERE name = $1") == nil {
			c.record(time.Now(), name)
		}
	}
}

// record notes when names were freed or, given the zero time, that they may be taken.
func (c *churn) record(at time.Time, names ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range names {
		c.freed[name] = at
	}
}

func (c *churn) disown(since time.Time) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.freed, func(_ string, at time.Time) bool { return at.After(since) })
}

func (c *churn) ask(asker rig.Asker) {
	c.mu.Lock()
	names := slices.Collect(maps.Keys(c.freed))
	c.mu.Unlock()
	if len(names) == 0 {
		return
	}
	began := time.Now()
	results, _ := asker.AskAll(names, inMembers) // the other traffic counts failures
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range results {
		if c.tally.Checks++; r.Source != verdict.Cache {
			continue
		}
		c.tally.Remembered++
		if at := c.freed[r.Name]; !at.IsZero() && began.Sub(at) > min(bound, time.Duration(r.StalenessMS)*time.Millisecond) {
			c.tally.Violations = append(c.tally.Violations, fmt.Sprintf(`false "taken", %s after it was freed: %s got %+v`, began.Sub(at).Round(time.Millisecond), asker, r))
		}
	}
}

// take returns the tally since the last take, and fails the test on any violation.
func (c *churn) take() rig.Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	tally := c.tally
	c.tally = rig.Tally{}
	tally.Report(c.s.t)
	return tally
}

// remember waits until every checker remembers names, and has the churn ask about them until forget.
func (c *churn) remember(names ...string) (forget func()) {
	for _, asker := range c.s.askers() {
		rig.Eventually(c.s.t, "names to be remembered", func() error {
			results, err := asker.AskAll(names, inMembers)
			if err != nil {
				return err
			}
			return rig.Expect(!slices.ContainsFunc(results, func(r verdict.Result) bool { return r.Source != verdict.Cache }), results[0])
		})
	}
	c.record(time.Time{}, names...)
	return func() {
		for _, asker := range c.s.askers() {
			rig.CatchUp(c.s.t, asker)
			c.ask(asker)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		maps.DeleteFunc(c.freed, func(name string, _ time.Time) bool { return slices.Contains(names, name) })
	}
}
