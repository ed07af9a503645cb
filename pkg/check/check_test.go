package check_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/check/namespace"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/lookup"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/scan"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/columnkey"
	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

const bound = time.Second

// heldFilter is a filter whose proof the test sets. It forgets what is added, as a swap would.
type heldFilter struct {
	names    *bloom.Filter
	reading  proof.Reading
	coverage *wire.Coverage
}

func (f *heldFilter) Lookup(_ context.Context, hashes []bloom.Hash, maybe []bool) proof.Reading {
	f.names.HasEach(hashes, maybe)
	reading := f.reading
	reading.Coverage = f.coverage
	return reading
}
func (*heldFilter) Add(context.Context, bloom.Hash) error { return nil }
func (*heldFilter) Condemn(wire.ID)                       {}

// newChecker has "ann" in its table and its filter, "gone" only in the filter, and "new" only in the table.
func newChecker(t *testing.T, kind string) (*rig.Database, *check.Checker, *heldFilter) {
	pg := rig.NewDatabase(t)
	pg.Do("CREATE TABLE t (id int PRIMARY KEY, name text UNIQUE); INSERT INTO t VALUES (1, 'ann'), (2, 'new')")
	c, filter := checkerOn(t, pg, config.Namespace{
		Policy: config.Policy{Kind: kind}, Reserved: []string{"root"},
		Tables: []config.Table{{Table: "t", Column: "name", IDColumn: "id"}},
	}, "ann", "gone")
	return pg, c, filter
}

// checkerOn returns a checker of one namespace, whose filter holds some names.
func checkerOn(t *testing.T, pg *rig.Database, n config.Namespace, names ...string) (*check.Checker, *heldFilter) {
	namespaces, err := namespace.Load([]config.Namespace{n}, "")
	rig.Must(t, err)
	db, err := primary.Open(t.Context(), pg.URL, pg.Name)
	rig.Must(t, err)
	t.Cleanup(db.Close)
	described, err := catalog.Describe(t.Context(), db, (&config.Settings{Namespaces: []config.Namespace{n}, Service: config.Default[config.Service]()}).Specs(false))
	rig.Must(t, err)
	watched := watch.New(db, described, nil)
	lookups, err := lookup.New(t.Context(), db, watched, nil, 1)
	rig.Must(t, err)
	t.Cleanup(lookups.Close)
	rig.Background(t, lookups.Run)
	filter := &heldFilter{bloom.New(bloom.Geometry{Blocks: 256, Probes: 8}), proof.Reading{State: proof.Proven, Age: bound / 2}, rig.Cover(t, db, watched)}
	for _, name := range names {
		tag := columnkey.TagOf(filter.coverage.Columns[0])
		filter.names.Add(bloom.Sum(tag.AppendKey(nil, columnkey.Value{}, columnkey.Value{Text: []byte(name)})))
	}
	if len(n.Lookalikes) > 0 {
		filter.reading.Directory, err = scan.Spellings(t.Context(), db, described.Namespaces[0], func(uint64) error { return nil })
		rig.Must(t, err)
	}
	return check.New(check.Config{
		InMemory: true, Bound: bound, Namespaces: namespaces, Watch: watched, Lookups: lookups, Filter: filter, Log: slog.New(slog.DiscardHandler),
	}), filter
}

func ask(t *testing.T, c *check.Checker, q check.Question, names ...string) ([]verdict.Result, error) {
	inquiry, err := c.Begin(t.Context(), q)
	rig.Must(t, err)
	results := make([]verdict.Result, len(names))
	return results, inquiry.Check(t.Context(), names, results)
}

func TestTheFilterAnswersOnlyForAnAbsentNameUnderAProofWithinTheBound(t *testing.T) {
	_, c, filter := newChecker(t, "")
	fresh, usual := filter.reading, check.Question{Bound: bound}
	for _, want := range []struct {
		reading  proof.Reading
		question check.Question
		name     string
		status   verdict.Status
		source   verdict.Source
		reason   verdict.Reason
	}{
		{fresh, usual, "bob", verdict.Available, verdict.Filter, verdict.Absent},
		{fresh, usual, "ann", verdict.Taken, verdict.Postgres, verdict.Maybe},
		{fresh, usual, " ann ", verdict.Taken, verdict.Postgres, verdict.Maybe},
		{fresh, usual, "gone", verdict.Available, verdict.Postgres, verdict.Maybe},
		{fresh, usual, "root", verdict.Reserved, verdict.Policy, "reserved"},
		{fresh, usual, "bob\U000E0FFF\U0001FFF0", verdict.Available, verdict.Postgres, verdict.Maybe}, // not in Go's Unicode tables
		{fresh, check.Question{Bound: bound, Exclude: "1"}, "ann", verdict.Available, verdict.Postgres, verdict.Maybe},
		{fresh, check.Question{Bound: bound / 4}, "new", verdict.Taken, verdict.Postgres, verdict.Stale},
		{fresh, check.Question{}, "new", verdict.Taken, verdict.Postgres, verdict.Requested},
		{proof.Reading{State: proof.Proven, Age: bound + 1}, check.Question{Bound: time.Hour}, "new", verdict.Taken, verdict.Postgres, verdict.Stale},
		{proof.Reading{State: proof.Void}, usual, "new", verdict.Taken, verdict.Postgres, verdict.Stale},
		{proof.Reading{State: proof.Loading}, usual, "new", verdict.Taken, verdict.Postgres, verdict.Loading},
		{proof.Reading{State: proof.Unavailable}, usual, "new", verdict.Taken, verdict.Postgres, verdict.FilterUnavailable},
	} {
		filter.reading = want.reading
		results, err := ask(t, c, want.question, want.name)
		rig.Must(t, err)
		if r := results[0]; r.Status != want.status || r.Source != want.source || r.Reason != want.reason {
			t.Errorf("got %+v, want %+v", r, want)
		}
	}
	if counts := c.Counts(); counts.ByReason["absent"] != 1 || counts.ByReason["policy"] != 1 || counts.FalsePositives != 2 {
		t.Errorf("counted %+v", counts)
	}
}

func TestASignupIsNotForgottenByAFilterThatHasYetToHearOfIt(t *testing.T) {
	_, c, _ := newChecker(t, "")
	end, err := c.BeginSignup(t.Context(), "new")
	rig.Must(t, err)
	end()
	if results, err := ask(t, c, check.Question{Bound: bound}, "new"); err != nil || results[0].Status != verdict.Taken {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestABatchThatNeedsPostgresFailsWholeWithoutIt(t *testing.T) {
	pg, c, _ := newChecker(t, "")
	pg.Do("ALTER TABLE t RENAME name TO other")
	if results, err := ask(t, c, check.Question{Bound: bound}, "bob", "root"); err != nil || results[0].StalenessMS != 500 {
		t.Errorf("got %+v, %v", results, err)
	}
	if _, err := ask(t, c, check.Question{Bound: bound}, "bob", "ann"); err == nil || c.Counts().Unanswered != 2 {
		t.Errorf("got %v, and counted %+v", err, c.Counts())
	}
}

func TestAPrivateNamespaceRefusesACallerWhoIsNotAuthorized(t *testing.T) {
	_, c, _ := newChecker(t, config.Email)
	if _, err := c.Begin(t.Context(), check.Question{}); !errors.Is(err, check.ErrUnauthorized) {
		t.Errorf("got %v", err)
	}
	_, err := ask(t, c, check.Question{Authorized: true}, "ann@example.com")
	rig.Must(t, err)
}
