package node_test

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/postgres/watch"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/node"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// The test stands in for the worker.
func TestANodeAnswersOnlyOnceItsOwnTokenHasComeBack(t *testing.T) {
	pg, log := rig.NewDatabase(t), slog.New(slog.DiscardHandler)
	pg.Do(rig.PlainTable)
	db, described := pg.AttachT()
	b, err := bus.Connect("app", bus.Config{URL: rig.NewNATS(t).URL}, log)
	rig.Must(t, err)
	t.Cleanup(b.Close)
	rig.Eventually(t, "the streams", func() error { return b.Prepare(t.Context()) })
	roster, err := b.Roster(t.Context())
	rig.Must(t, err)
	tokens := make(chan wire.Token, 1000)
	rig.Must(t, b.Tokens().Listen(t.Context(), func(token wire.Token) { tokens <- token }))

	var last wire.Link
	publish := func(m wire.Message) {
		m.ID, m.Prev = wire.ID{byte(last.Seq + 1)}, last.ID
		seq, err := b.Append(t.Context(), m, last.Seq)
		rig.Must(t, err)
		last = wire.Link{Seq: seq, ID: m.ID}
	}
	publish(wire.Message{})
	header := wire.Header{
		Scan: wire.ID{1}, Generation: 1, Subject: described.Subject, After: last, Geometry: bloom.Geometry{Blocks: 8, Probes: 3},
		Coverage: &wire.Coverage{Columns: []wire.Column{{Source: wire.ID{2}}}},
	}
	rig.Must(t, b.Store(t.Context(), "1", header, bloom.New(header.Geometry)))

	n := node.NewMemory(node.Config{Bound: time.Hour, Watch: watch.New(db, described, nil), Bus: b, Roster: roster, Log: log})
	rig.Background(t, n.Run)
	await := func(what string, is func(wire.NodeReport) bool) {
		t.Helper()
		rig.Eventually(t, what, func() error {
			roster.ReportWorker(wire.WorkerReport{ID: "w", Active: true, Snapshot: &wire.Announcement{Object: "1", Header: header}})
			report := n.Report(t.Context())
			return rig.Expect(is(report), report)
		})
	}
	await("the snapshot, with no proof", func(r wire.NodeReport) bool { return r.Generation == 1 && !r.Fresh })

	token := <-tokens
	publish(wire.Message{Probes: []wire.Probe{{Sources: []wire.ID{{3}}, Tokens: []wire.Token{token}}}})
	await("a probe of another source to prove nothing", func(r wire.NodeReport) bool { return r.Reason == wire.SourceChanged })

	publish(wire.Message{Keys: wire.Keys{}.Append([]byte("ann")), Probes: []wire.Probe{{Sources: header.Coverage.Sources(), Tokens: []wire.Token{token}}}})
	await("a proof", func(r wire.NodeReport) bool { return r.Fresh })
	maybe := make([]bool, 2)
	if n.Lookup(t.Context(), []bloom.Hash{bloom.Sum([]byte("ann")), bloom.Sum([]byte("bob"))}, maybe); !maybe[0] || maybe[1] {
		t.Errorf("ann and bob may be held: %v", maybe)
	}
}
