package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func connect(t *testing.T, server *rig.NATS) *bus.Bus {
	t.Helper()
	b, err := bus.Connect("app", bus.Config{URL: server.URL}, slog.New(slog.DiscardHandler))
	rig.Must(t, err)
	t.Cleanup(b.Close)
	rig.Eventually(t, "the streams", func() error { return b.Prepare(t.Context()) })
	return b
}

// link is the message at seq of an unbroken chain.
func link(seq uint64) wire.Message {
	return wire.Message{ID: wire.ID{byte(seq)}, Prev: wire.ID{byte(seq - 1)}}
}

// reader follows the chain up to a message.
type reader struct {
	last wire.Link
	upTo uint64
}

func (r *reader) Last() (wire.Link, bool) { return r.last, r.last.Seq < r.upTo }

func (r *reader) Apply(_ context.Context, seq uint64, m wire.Message) error {
	err := m.Follows(r.last, seq)
	r.last = wire.Link{Seq: seq, ID: m.ID}
	return err
}

func TestAFollowerOutlastsARestartButNotAHole(t *testing.T) {
	t.Parallel()
	server := rig.NewNATS(t)
	b, followed := connect(t, server), make(chan error)
	go func() { followed <- b.Follow(t.Context(), &reader{upTo: 6}) }()
	for seq := uint64(1); seq <= 6; seq++ {
		if seq == 4 {
			server.Terminate()
			server.Start()
		}
		rig.Eventually(t, "an append", func() error { _, err := b.Append(t.Context(), link(seq), seq-1); return err })
	}
	rig.Must(t, <-followed)
	if _, err := b.Append(t.Context(), link(6), 5); err == nil {
		t.Error("a writer that was behind could append")
	}
	rig.Must(t, rig.Stream(t, rig.JetStream(t, server.URL), "app").DeleteMsg(t.Context(), 3))
	if err := b.Follow(t.Context(), &reader{upTo: 6}); err == nil {
		t.Error("a hole went unnoticed")
	}
}

func TestAFullServerSaysSoAndClearMakesRoom(t *testing.T) {
	t.Parallel()
	b := connect(t, rig.NewConfiguredNATS(t, "jetstream { max_file_store: 3MB }"))
	h := wire.Header{Geometry: bloom.Geometry{Blocks: 2 << 20 / bloom.BlockBytes, Probes: 5}}
	f := bloom.New(h.Geometry)
	f.Add(7)
	if err := b.TryReserve(t.Context(), 4<<20); !errors.Is(err, bus.ErrFull) {
		t.Errorf("reserving too much got %v", err)
	}
	rig.Must(t, b.Store(t.Context(), "first", h, f))
	if err := b.Store(t.Context(), "second", h, f); !errors.Is(err, bus.ErrFull) {
		t.Errorf("storing too much got %v", err)
	}
	rig.Must(t, b.Clear(t.Context()))
	rig.Must(t, b.Store(t.Context(), "third", h, f))
	if _, loaded, err := b.Load(t.Context(), "third"); err != nil || !loaded.Has(7) {
		t.Errorf("loading got %v", err)
	}
}

func TestSubscriptionsSurviveAnErrorThatClosesTheClientForGood(t *testing.T) {
	t.Parallel()
	server := rig.NewConfiguredNATS(t, "")
	listener, speaker := connect(t, server), connect(t, server)
	heard, err := listener.Roster(t.Context())
	rig.Must(t, err)
	voice, err := speaker.Roster(t.Context())
	rig.Must(t, err)
	server.Reconfigure("max_control_line: 10")
	rig.Eventually(t, "the server to hang up", func() error {
		heard.ReportNode(wire.NodeReport{ID: "listener"})
		return rig.Expect(listener.Problem() != nil, "no problem")
	})
	server.Reconfigure("")
	rig.Eventually(t, "a report to arrive", func() error {
		voice.ReportNode(wire.NodeReport{ID: "speaker"})
		nodes := heard.Nodes()
		return rig.Expect(slices.ContainsFunc(nodes, func(n wire.NodeReport) bool { return n.ID == "speaker" }), nodes)
	})
}

func TestAnEmbeddedServerNeedsCredentialsOffLoopback(t *testing.T) {
	for _, listen := range []string{"0.0.0.0:4222", ":4222", "[::]:4222", "nats.example:4222"} {
		_, err := bus.Embed(t.TempDir(), listen, bus.Config{}, slog.New(slog.DiscardHandler))
		rig.Contains(t, cure.Line(err), "can be reached from other machines", "--nats-token")
	}
}
