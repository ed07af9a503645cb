package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/wait"
)

// Traffic is the oracle. A writer commits names by plain SQL while checkers ask
// every node for them and for free names, all timed on this process's clock.
type Traffic struct {
	Bound time.Duration
	Nodes []*Vacancy
	// Embedded are further checkers, in this process.
	Embedded []Asker
	// Lulled is a further checker, which Sweep leaves out. While Lull is set, it is asked only a few names a second.
	Lulled Asker
	Lull   atomic.Bool
	// Write commits one name. After an error, either answer about it is right.
	// If it is nil, the only names are those given to Committed.
	Write func(ctx context.Context, name string) error
	// AtOnce has every checker asked about each name as soon as Write returns.
	AtOnce bool
	// WriteEvery is how long the writer waits between names. Default: 5 ms.
	WriteEvery time.Duration
	// Rest is how long each checker waits between batches. Default: 20 ms.
	Rest time.Duration
	// Prefix keeps its names apart from those of other traffic.
	Prefix string
	// Query holds further parameters of each check, such as namespace=a.
	Query []string
	// Spell, if set, turns a name into what is asked, such as the key that Write stores for it.
	Spell func(name string) string
	// Imitations, if set, is the Query under which imitations of the names are look-alikes. Nodes are asked for a few.
	Imitations []string
	// Unspelled is set while the nodes' directories are known to have a gap, so that only imitations which can be guessed are judged.
	Unspelled atomic.Bool

	t       testing.TB
	serial  atomic.Int64
	stop    func()
	running sync.WaitGroup
	writing sync.Mutex // held from a write until it is recorded

	mu      sync.Mutex
	names   []string // in order of commit
	commits map[string]time.Time
	swept   int
	tally   Tally
}

// Tally is what the checkers saw.
type Tally struct {
	Checks     int      // names answered
	ByFilter   int      // of those, answered by a filter
	Remembered int      // of those, answered by a cache
	FellBack   int      // of those, sent to Postgres for want of a fresh filter
	Resting    int      // of those, sent to Postgres by a node at rest
	Lookalikes int      // of those, found to imitate a stored name
	Refused    int      // requests answered with 503
	Failed     int      // requests with no answer, or with any other error
	Violations []string // false "available" and false "taken"
	// FirstFallback is when a node first fell back or refused, if one did.
	FirstFallback time.Time
}

const recentNames, batchOfEach = 3000, 100

// Writer returns a Traffic.Write for Vacancy's own table.
func (db *Database) Writer() func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		_, err := db.Exec(ctx, "INSERT INTO users (username) VALUES ($1)", name)
		return err
	}
}

// Start runs the traffic until Stop or the end of the test.
func (tr *Traffic) Start(t testing.TB) *Traffic {
	tr.t, tr.commits = t, map[string]time.Time{}
	tr.WriteEvery, tr.Rest = cmp.Or(tr.WriteEvery, 5*time.Millisecond), cmp.Or(tr.Rest, 20*time.Millisecond)
	ctx, cancel := context.WithCancel(context.Background())
	group := &tr.running
	tr.stop = func() { cancel(); group.Wait() }
	t.Cleanup(func() { tr.Halt() }) // a test that ends early still tells of a violation
	group.Go(func() {
		for tr.Write != nil && wait.Sleep(ctx, tr.WriteEvery) {
			tr.writeOne(ctx)
		}
	})
	for _, node := range tr.askers() {
		group.Go(func() {
			for wait.Sleep(ctx, tr.Rest) {
				_ = tr.ask(node, tr.pick()) // it is in the tally
			}
		})
	}
	if tr.Lulled != nil {
		group.Go(func() { tr.askLulled(ctx) })
	}
	if tr.Imitations != nil {
		group.Go(func() { tr.askImitations(ctx) })
	}
	return tr
}

func (tr *Traffic) askLulled(ctx context.Context) {
	const pause, few = 200 * time.Millisecond, 3 // two free names, and a recent one
	for wait.Sleep(ctx, pause) {
		names := tr.pick()
		if tr.Lull.Load() {
			names = names[:few]
		}
		_ = tr.ask(tr.Lulled, names) // it is in the tally
	}
}

func (tr *Traffic) askers() []Asker {
	askers := slices.Clone(tr.Embedded)
	for _, node := range tr.Nodes {
		askers = append(askers, node)
	}
	return askers
}

func (tr *Traffic) writeOne(ctx context.Context) {
	tr.writing.Lock()
	defer tr.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	name := tr.NewName()
	if err := tr.Write(ctx, name); err != nil {
		return
	}
	tr.Committed(name)
	for _, node := range tr.askers() {
		if tr.AtOnce {
			tr.running.Go(func() { _ = tr.ask(node, []string{name}) }) // it is in the tally
		}
	}
}

// NewName returns a name that has not been used.
func (tr *Traffic) NewName() string {
	if tr.Imitations != nil {
		return fmt.Sprint(tr.Prefix+"w", tr.serial.Add(1), imitated)
	}
	return fmt.Sprint(tr.Prefix+"w", tr.serial.Add(1), ".stored")
}

// Committed records that a commit of names has just returned.
func (tr *Traffic) Committed(names ...string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	now := time.Now()
	tr.names = append(tr.names, names...)
	for _, name := range names {
		tr.commits[name] = now
	}
}

// Disown stops judging the names committed since a time, whose rows a restore
// or a failover is about to lose.
func (tr *Traffic) Disown(since time.Time) {
	tr.writing.Lock()
	defer tr.writing.Unlock()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, name := range slices.Backward(tr.names) {
		if at, owned := tr.commits[name]; owned && at.Before(since) {
			return
		}
		delete(tr.commits, name)
	}
}

// Forget stops judging names whose rows are about to be deleted.
func (tr *Traffic) Forget(names ...string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, name := range names {
		delete(tr.commits, name)
	}
}

// pick favours recent names, since a fault shows in them first.
func (tr *Traffic) pick() []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	var names []string
	for i := range batchOfEach {
		names = append(names, fmt.Sprint(freePrefix, rand.Int32()), fmt.Sprint(freePrefix, rand.Int32()))
		if n := len(tr.names); n > 0 {
			reach := min(n, []int{recentNames / 10, recentNames, n}[i%3])
			names = append(names, tr.names[n-1-rand.IntN(reach)])
		}
	}
	return names
}

const freePrefix = "never."

func (tr *Traffic) ask(node Asker, names []string) error { return tr.askWith(node, names, tr.Query) }

func (tr *Traffic) askWith(node Asker, names, query []string) error {
	asked := slices.Clone(names)
	for i := 0; tr.Spell != nil && i < len(asked); i++ {
		asked[i] = tr.Spell(asked[i])
	}
	began := time.Now()
	results, err := node.AskAll(asked, query...)
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tally := &tr.tally
	before := tally.FellBack + tally.Refused
	if refusal, ok := errors.AsType[Refusal](err); ok && refusal.Status == http.StatusServiceUnavailable {
		tally.Refused++
	} else if err != nil {
		tally.Failed++
	}
	for i, r := range results {
		tally.Checks++
		if r.Status == verdict.Lookalike {
			tally.Lookalikes++
		}
		if r.Source == verdict.Filter {
			tally.ByFilter++
		} else if r.Source == verdict.Cache {
			tally.Remembered++
		} else if r.Reason == verdict.Resting {
			tally.Resting++
		} else if r.Reason != verdict.Maybe {
			tally.FellBack++
		}
		if r.Name == asked[i] {
			r.Name = names[i]
		}
		if fault := tr.judge(names[i], r, began); fault != "" {
			tally.Violations = append(tally.Violations, fmt.Sprintf("%s: %s got %+v", fault, node, r))
		}
	}
	if tally.FellBack+tally.Refused > before && tally.FirstFallback.IsZero() {
		tally.FirstFallback = time.Now()
	}
	return err
}

// judge is the promise.
func (tr *Traffic) judge(name string, r verdict.Result, began time.Time) string {
	at, committed := tr.commits[undoImitation.Replace(name)]
	age := began.Sub(at)
	switch {
	case r.Name != name || r.Source == verdict.Policy:
		return "an answer that is not about " + name
	case !r.Available && strings.HasPrefix(name, freePrefix):
		return `false "taken"`
	case r.Available && committed && !excused(name, r) && age > min(tr.Bound, time.Duration(r.StalenessMS)*time.Millisecond):
		return fmt.Sprintf(`false "available", %s after the commit`, age.Round(time.Millisecond))
	}
	return ""
}

// Sweep waits until every node's filter has caught up, then asks each for every
// name committed since the last sweep.
func (tr *Traffic) Sweep() {
	tr.t.Helper()
	tr.mu.Lock()
	names := tr.names[tr.swept:]
	tr.swept = len(tr.names)
	tr.mu.Unlock()
	for _, node := range tr.askers() {
		tr.sweep(node, names)
	}
}

// SweepLulled is Sweep for the lulled checker, and for every name so far. Lull must not be set.
func (tr *Traffic) SweepLulled() {
	tr.t.Helper()
	tr.mu.Lock()
	names := tr.names
	tr.mu.Unlock()
	tr.sweep(tr.Lulled, names)
}

func (tr *Traffic) sweep(node Asker, names []string) {
	tr.t.Helper()
	CatchUp(tr.t, node, tr.Query...)
	for batch := range slices.Chunk(names, verdict.MaxBatch) {
		Eventually(tr.t, "an answer", func() error { return tr.ask(node, batch) })
	}
}

// Take returns the tally since the last Take, and fails t on any violation.
func (tr *Traffic) Take(t testing.TB) Tally {
	t.Helper()
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tally := tr.tally
	tr.tally = Tally{}
	tally.Report(t)
	return tally
}

// Report fails a test on any violation.
func (t *Tally) Report(test testing.TB) {
	test.Helper()
	if len(t.Violations) > 0 {
		test.Errorf("THE PROMISE WAS BROKEN %d times, first by a %s", len(t.Violations), t.Violations[0])
	}
}

// Add counts other in t too.
func (t *Tally) Add(other Tally) {
	t.Checks, t.ByFilter, t.FellBack = t.Checks+other.Checks, t.ByFilter+other.ByFilter, t.FellBack+other.FellBack
	t.Remembered, t.Resting, t.Lookalikes = t.Remembered+other.Remembered, t.Resting+other.Resting, t.Lookalikes+other.Lookalikes
	t.Refused, t.Failed, t.Violations = t.Refused+other.Refused, t.Failed+other.Failed, append(t.Violations, other.Violations...)
}

// Halt is Stop, for nodes whose filters are not meant to catch up.
func (tr *Traffic) Halt() Tally {
	tr.t.Helper()
	tr.stop()
	return tr.Take(tr.t)
}

// Stop sweeps, ends the traffic and returns the last tally.
func (tr *Traffic) Stop() Tally {
	tr.t.Helper()
	tr.stop()
	tr.Sweep()
	return tr.Take(tr.t)
}
