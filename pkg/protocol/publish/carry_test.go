package publish

import (
	"reflect"
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestConfirmationsStayBehindTheNewestPublishedProbe(t *testing.T) {
	b, _ := Resume(wire.ID{1}, 100, 0, nil)
	probe := func(lsn uint64) { b.Enter(); b.Probe(wire.Probe{LSN: lsn}); b.Commit(lsn + 10) }
	publish := func() { m, lastSeq := b.Take(wire.ID{2}); b.Acked(m, lastSeq+1) }
	for _, step := range []struct {
		name   string
		events func()
		held   time.Duration
		want   uint64
	}{
		{"no probe yet", func() { b.Commit(150); publish() }, 0, 150},
		{"a probe that is not published", func() { probe(200) }, 0, 150},
		{"that probe published", publish, 0, 200},
		{"later commits", func() { b.Commit(300); publish() }, 0, 200},
		{"two probes in a message", func() { probe(400); probe(500); publish() }, 0, 500},
		{"a probe published ahead of its commit", func() { b.Enter(); b.Probe(wire.Probe{LSN: 600}); publish() }, 0, 510},
		{"its commit", func() { b.Commit(610); publish() }, 0, 600},
		{"held for the longest time", func() {}, LongestHold, 600},
		{"held for longer", func() {}, LongestHold + 1, 610},
		{"the most WAL held", func() { b.Keepalive(600 + MostHeldBytes); publish() }, 0, 600},
		{"more WAL held", func() { b.Keepalive(601 + MostHeldBytes); publish() }, 0, 601 + MostHeldBytes},
		{"the next probe", func() { probe(700 + MostHeldBytes); publish() }, 0, 700 + MostHeldBytes},
	} {
		step.events()
		if got := b.Confirmable(step.held); got != step.want {
			t.Errorf("%s: confirms %d, want %d", step.name, got, step.want)
		}
	}
}

// firstScan is the header of a filter that was scanned in the server's first run.
func firstScan() wire.Header {
	return wire.Header{
		Scan: wire.ID{7}, Generation: 3, Subject: "users", Server: wire.ID{1}, Coverage: coverageOf(inRun(1, "a")),
		Position: 100, After: wire.Link{Seq: 40, ID: wire.ID{4}}, Names: 5, Deleted: 2,
	}
}

// secondRun is what a scan would have in the second run.
func secondRun() wire.Header {
	return wire.Header{Subject: "users", Server: wire.ID{2}, Coverage: coverageOf(inRun(2, "a"))}
}

func TestAFilterIsCarriedOnlyOnAWitness(t *testing.T) {
	mark := func(nonce, lsn uint64) wire.ID {
		return wire.Probe{Tokens: []wire.Token{{Nonce: nonce}}, LSN: lsn}.Mark()
	}
	applied, first := []wire.ID{mark(1, 200), mark(2, 300)}, wire.Link{Seq: 41, ID: wire.ID{5}}
	for _, c := range []struct {
		name            string
		applied, resent []wire.ID
		want            bool
	}{
		{"the last probe is sent again", applied, []wire.ID{mark(2, 300), mark(3, 400)}, true},
		{"an earlier one is, and the last was lost", applied, []wire.ID{mark(9, 150), mark(1, 200)}, true},
		{"nothing is sent again", applied, nil, false},
		{"only probes that the filter never met", applied, []wire.ID{mark(3, 400)}, false},
		{"another probe in the same place", applied, []wire.ID{mark(3, 300)}, false},
		{"the same probe in another place", applied, []wire.ID{mark(2, 310)}, false},
		{"the filter has applied none", nil, applied, false},
	} {
		got, ok := Carry(firstScan(), secondRun(), c.applied, Opening{First: first, Resent: c.resent})
		want := firstScan()
		want.Server, want.Coverage, want.After = secondRun().Server, secondRun().Coverage, first
		if ok != c.want || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %t", c.name, got, ok)
		}
	}
}

func TestAWitnessDoesNotExcuseAnyOtherChange(t *testing.T) {
	witness := []wire.ID{{8}}
	for name, change := range map[string]func(old, wanted *wire.Header){
		"another subject":           func(_, wanted *wire.Header) { wanted.Subject = "accounts" },
		"the catalogs have changed": func(_, wanted *wire.Header) { wanted.Coverage.Columns[0].State[1] = 2 },
		"the server's run is alike": func(old, wanted *wire.Header) { wanted.Server = old.Server },
	} {
		old, wanted := firstScan(), secondRun()
		change(&old, &wanted)
		if got, ok := Carry(old, wanted, witness, Opening{Resent: witness}); ok {
			t.Errorf("%s: carried as %+v", name, got)
		}
	}
}

// inRun returns the column of a table whose name is one letter, with its ids in one run of the server.
func inRun(run byte, table string) wire.Column {
	return wire.Column{Table: table, State: wire.ID{table[0]}, Source: wire.ID{table[0], run}}
}

func coverageOf(columns ...wire.Column) *wire.Coverage { return &wire.Coverage{Columns: columns} }

func TestOnlyColumnsThatAreCoveredUnchangedAndForwardedAreRenewed(t *testing.T) {
	a1, b1, a2, b2 := inRun(1, "a"), inRun(1, "b"), inRun(2, "a"), inRun(2, "b")
	rewritten, absent1, absent2 := b2, b1, b2
	rewritten.State[1], absent1.Absent, absent2.Absent = 9, true, true
	for _, c := range []struct {
		name              string
		old, wanted, want *wire.Coverage
	}{
		{"all are unchanged", coverageOf(a1, b1), coverageOf(b2, a2), coverageOf(b2, a2)},
		{"one has been rewritten", coverageOf(a1, b1), coverageOf(a2, rewritten), coverageOf(a2)},
		{"the filter had dropped one", coverageOf(a1), coverageOf(a2, b2), coverageOf(a2)},
		{"the session lacks one", coverageOf(a1, b1), coverageOf(b2), coverageOf(b2)},
		{"one still does not exist", coverageOf(a1, absent1), coverageOf(a2, absent2), coverageOf(a2, absent2)},
		{"none that exists is left", coverageOf(a1, absent1), coverageOf(absent2), nil},
		{"none is left", coverageOf(b1), coverageOf(a2, rewritten), nil},
	} {
		old := wire.Header{Scan: wire.ID{7}, Position: 100, Coverage: c.old}
		sources := c.old.Sources()
		got, ok := Renewed(old, wire.Header{Server: wire.ID{2}, Coverage: c.wanted})
		old.Server, old.Coverage = wire.ID{2}, c.want
		if ok != (c.want != nil) || ok && !reflect.DeepEqual(got, old) {
			t.Errorf("%s: got %+v of %+v, %t", c.name, got.Coverage, got, ok)
		}
		if !reflect.DeepEqual(c.old.Sources(), sources) {
			t.Errorf("%s: the old filter's coverage was changed in place", c.name)
		}
	}
}
