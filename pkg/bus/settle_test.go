package bus_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestAProcessThatIsAloneWaitsForItsOwnSlowReport(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	server, err := bus.Embed(t.TempDir(), "", bus.Config{}, log)
	rig.Must(t, err)
	defer server.Close()
	b, err := bus.Connect("alone", bus.Config{Embedded: server}, log)
	rig.Must(t, err)
	defer b.Close()
	roster, err := b.Roster(t.Context())
	rig.Must(t, err)
	late := time.AfterFunc(200*time.Millisecond, func() { roster.ReportNode(wire.NodeReport{ID: "slow"}) })
	defer late.Stop()
	roster.Settle(t.Context())
	if nodes := roster.Nodes(); len(nodes) != 1 {
		t.Errorf("the roster settled with %+v", nodes)
	}
}
