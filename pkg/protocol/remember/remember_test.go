package remember

import (
	"testing"
	"time"

	"github.com/vacancy/vacancy/pkg/protocol/proof"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestAnEntryAnswersOnlyIfItsStatementSawEveryChangeToItsRow(t *testing.T) {
	g, tokens, cacheID := &Guard{}, proof.NewLedger(1), wire.ID{1}
	probe := func(at time.Duration, xid uint64) wire.Message {
		token := tokens.Issue(xid, proof.Instant{Mono: at})
		return wire.Message{Tracked: true, Probes: []wire.Probe{{Sources: []wire.ID{{9}}, Caches: []wire.ID{cacheID}, XID: xid, Tokens: []wire.Token{token}}}}
	}
	want := func(why string, answers bool, e Entry) {
		t.Helper()
		if g.Answers(e) != answers {
			t.Errorf("%s: %+v answers %t", why, e, !answers)
		}
	}
	g.Apply(probe(1, 10), wire.Header{Coverage: &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{9}}}}}, tokens, proof.Instant{Mono: 2})
	era := g.Era()
	want("the token left before the cache was emptied", false, era.Entry(cacheID, 99, 7))
	g.Apply(probe(3, 20), wire.Header{Coverage: &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{9}}}}}, tokens, proof.Instant{Mono: 4})
	want("at the floor", false, era.Entry(cacheID, 20, 7))
	want("above the floor", true, era.Entry(cacheID, 21, 7))
	want("built under another cache id", false, era.Entry(wire.ID{2}, 21, 7))
	g.Apply(wire.Message{Tracked: true, Changes: []wire.Change{{Bucket: 7, XID: 30}}}, wire.Header{Coverage: &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{9}}}}}, tokens, proof.Instant{Mono: 5})
	want("its row has changed", false, era.Entry(cacheID, 30, 7))
	want("another row has changed", true, era.Entry(cacheID, 30, 8))
	g.Apply(wire.Message{}, wire.Header{Coverage: &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{9}}}}}, tokens, proof.Instant{Mono: 6})
	want("a message came without its changes", false, era.Entry(cacheID, 99, 8))
}
