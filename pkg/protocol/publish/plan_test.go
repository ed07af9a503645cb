package publish

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// healthy returns facts that call for nothing, with a snapshot at message 50.
func healthy() Facts {
	h := wire.Header{Scan: wire.ID{1}, Coverage: covering("a"), Generation: 3, After: wire.Link{Seq: 50}, Rate: 0.001, Names: 100}
	own := h
	own.After.Seq = 60
	return Facts{
		Wanted: h, ConfiguredRate: 0.001, Stored: true, Joins: true, Own: &own, OwnRate: 0.001,
		Announced: &wire.Announcement{Object: "current", Header: h, Choice: wire.Choice{ConfiguredRate: 0.001}},
		Nodes:     []wire.NodeReport{{ID: "api-1", Generation: 3}},
	}
}

func TestRebuildFollowsFromState(t *testing.T) {
	keys := &wire.Coverage{Columns: []wire.Column{{Kind: wire.UUIDKey, Source: wire.ID{'a'}}}}
	for name, c := range map[string]struct {
		change func(*Facts)
		want   string
	}{
		"healthy":             {func(*Facts) {}, ""},
		"first start":         {func(f *Facts) { f.Announced = nil }, "no snapshot"},
		"another source":      {func(f *Facts) { f.Wanted.Coverage = covering("A") }, "source changed"},
		"database renamed":    {func(f *Facts) { f.Wanted.Subject = "another" }, "subject changed"},
		"object lost":         {func(f *Facts) { f.Stored = false }, "gone from the object store"},
		"stream lost":         {func(f *Facts) { f.Joins = false }, "chain is broken"},
		"new setting":         {func(f *Facts) { f.ConfiguredRate = 0.01 }, "setting changed"},
		"refused":             {func(f *Facts) { f.Nodes[0].Refusal = &wire.Refusal{Object: "current", Cause: "torn"} }, "api-1 cannot use the snapshot: torn"},
		"old refusal":         {func(f *Facts) { f.Nodes[0].Refusal = &wire.Refusal{Object: "older"} }, ""},
		"nearly overfull":     {func(f *Facts) { f.OwnRate = 0.0019 }, ""},
		"overfull":            {func(f *Facts) { f.OwnRate = 0.002 }, "growth"},
		"old filter overfull": {func(f *Facts) { f.OwnRate, f.Own.Scan = 0.5, wire.ID{9} }, ""},
		"own node loading":    {func(f *Facts) { f.Own = nil }, ""},
		"few deletes":         {func(f *Facts) { f.Own.Deleted = 999 }, ""},
		"many deletes":        {func(f *Facts) { f.Own.Deleted = 1000 }, "deletes"},
		"as many of keys":     {func(f *Facts) { f.Own.Deleted, f.Own.Coverage = 19_999, keys }, ""},
		"many of keys":        {func(f *Facts) { f.Own.Deleted, f.Own.Coverage = 20_000, keys }, "deletes"},
		"under a fifth":       {func(f *Facts) { f.Own.Names, f.Own.Deleted = 1e6, 199_999 }, ""},
		"a fifth":             {func(f *Facts) { f.Own.Names, f.Own.Deleted = 1e6, 200_000 }, "deletes"},
	} {
		f := healthy()
		c.change(&f)
		if got := f.RebuildCause(); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: cause %q, want %q", name, got, c.want)
		}
		if f.Settled() != (c.want == "") {
			t.Errorf("%s: settled is %t", name, f.Settled())
		}
	}
}

func TestNodeOnAnOldGenerationKeepsTheBackoff(t *testing.T) {
	f := healthy()
	if f.Nodes[0].Generation = 2; f.Settled() {
		t.Error("settled before the node swapped")
	}
	if f.Nodes[0].Reason = wire.WrongSubject; !f.Settled() {
		t.Error("waits for a node that no rebuild could suit")
	}
	if f.Nodes[0] = (wire.NodeReport{Checker: wire.PostgresChecker}); !f.Settled() {
		t.Error("waits for a node that has no filter")
	}
}

func TestCheckpointIsDueWhenReplayCostsAsMuchAsLoading(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Facts)
		want   bool
	}{
		"long replay":        {func(*Facts) {}, true},
		"short replay":       {func(f *Facts) { f.ReplayBytes-- }, false},
		"half of the filter": {func(f *Facts) { f.Own.Geometry.Blocks = 1 << 15 }, true},
		"larger filter":      {func(f *Facts) { f.Own.Geometry.Blocks = 1<<15 + 1 }, false},
		"broken chain":       {func(f *Facts) { f.Joins = false }, false},
		"no progress":        {func(f *Facts) { f.Own.After.Seq = 50 }, false},
		"another scan":       {func(f *Facts) { f.Own.Scan = wire.ID{9} }, false},
		"no filter":          {func(f *Facts) { f.Own = nil }, false},
		"no snapshot":        {func(f *Facts) { f.Announced = nil }, false},
	} {
		f := healthy()
		f.ReplayBytes = 1 << 20
		if c.change(&f); f.CheckpointDue() != c.want {
			t.Errorf("%s: due is %t", name, !c.want)
		}
	}
}

func TestPurgeKeepsWhatIsStillNeeded(t *testing.T) {
	for name, c := range map[string]struct {
		node        wire.Needs
		floor, want uint64
	}{
		"node with no filter":      {wire.Needs{}, 20, 50},
		"node ahead":               {wire.Needs{Cursor: 70}, 20, 50},
		"node behind":              {wire.Needs{Cursor: 30}, 20, 30},
		"stuck node":               {wire.Needs{Cursor: 5}, 20, 20},
		"loading the current":      {wire.Needs{Reading: "current"}, 20, 50},
		"loading an older one":     {wire.Needs{Reading: "older", Cursor: 70}, 20, 20},
		"floor from a lost stream": {wire.Needs{Reading: "older"}, 900, 50},
	} {
		f := healthy()
		f.Nodes = append(f.Nodes, wire.NodeReport{Needs: c.node})
		if got := f.Keep(c.floor); got != c.want {
			t.Errorf("%s: keeps from %d, want %d", name, got, c.want)
		}
	}
}

func TestChosenRateLastsUntilTheSettingChanges(t *testing.T) {
	f := healthy()
	f.Announced.Chosen = wire.RebuildRequest{Capacity: 500, Rate: 0.05}
	if got := f.Chosen(); got != f.Announced.Chosen {
		t.Errorf("under the same setting: %+v", got)
	}
	if f.ConfiguredRate = 0.01; f.Chosen() != (wire.RebuildRequest{Capacity: 500}) {
		t.Errorf("under a new setting: %+v", f.Chosen())
	}
}

func TestGenerationSurvivesTheLossOfEitherWitness(t *testing.T) {
	noNATS, noNodes := healthy(), healthy()
	noNATS.Announced, noNodes.Nodes = nil, nil
	if a, b := noNATS.Generation(), noNodes.Generation(); a != 3 || b != 3 {
		t.Errorf("generation %d from the nodes and %d from the announcement, want 3", a, b)
	}
}

func TestCapacityLeavesRoomToGrow(t *testing.T) {
	for _, c := range []struct{ rows, chosen, want uint64 }{
		{0, 0, 100_000}, {1e6, 0, 1_250_000}, {100, 500, 100_000}, {1e6, 500, 1_250_000}, {1e6, 5e6, 5e6},
	} {
		if got := Capacity(c.rows, c.chosen); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestBackoffDoublesUpToALimit(t *testing.T) {
	for unsettled, want := range map[int]time.Duration{
		0: 0, 1: 250 * time.Millisecond, 3: time.Second, 11: 256 * time.Second, 12: 5 * time.Minute, math.MaxInt: 5 * time.Minute,
	} {
		if got := Backoff(unsettled); got != want {
			t.Errorf("after %d: %s, want %s", unsettled, got, want)
		}
	}
}

// covering returns a coverage with one column for each letter. A capital is the same column under another id.
func covering(letters string) *wire.Coverage {
	coverage := &wire.Coverage{}
	for _, letter := range []byte(letters) {
		coverage.Columns = append(coverage.Columns, wire.Column{Name: strings.ToLower(string(letter)), Source: wire.ID{letter}})
	}
	return coverage
}

func TestOnlyAWantedColumnThatIsNotCoveredCallsForARebuild(t *testing.T) {
	for name, c := range map[string]struct {
		wanted, announced, own *wire.Coverage
		want                   string
	}{
		"the same":               {covering("ab"), covering("ba"), covering("ba"), ""},
		"a column removed":       {covering("a"), covering("ab"), covering("a"), ""},
		"a column added":         {covering("ab"), covering("a"), covering("a"), `does not cover "b"`},
		"a column rewritten":     {covering("aB"), covering("ab"), covering("a"), `does not cover "b"`},
		"a column gone and back": {covering("ab"), covering("ab"), covering("a"), `a gap in "b"`},
		"all gone and back":      {covering("a"), covering("a"), covering(""), `a gap in "a"`},
	} {
		f := healthy()
		f.Wanted.Coverage, f.Announced.Header.Coverage, f.Own.Coverage = c.wanted, c.announced, c.own
		if got := f.RebuildCause(); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: cause %q, want %q", name, got, c.want)
		}
	}
}

func TestAnInheritedChoiceAppliesUntilThereIsAnAnnouncement(t *testing.T) {
	f := healthy()
	f.Inherited = wire.Choice{Chosen: wire.RebuildRequest{Capacity: 500, Rate: 0.05}, ConfiguredRate: f.ConfiguredRate}
	beside := f.Chosen()
	f.Announced = nil
	if beside != (wire.RebuildRequest{}) || f.Chosen() != f.Inherited.Chosen {
		t.Errorf("got %+v beside an announcement, and %+v without", beside, f.Chosen())
	}
}
