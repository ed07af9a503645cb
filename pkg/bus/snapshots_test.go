package bus_test

import (
	"os"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func TestASnapshotComesBackUntilItIsSwept(t *testing.T) {
	b := connect(t, rig.NewNATS(t))
	header := wire.Header{Scan: wire.ID{1}, Geometry: bloom.Geometry{Blocks: 5000, Probes: 3}, Coverage: &wire.Coverage{}}
	filter := bloom.New(header.Geometry)
	filter.Add(7)
	rig.Must(t, b.Store(t.Context(), "old", header, filter))
	rig.Must(t, b.Store(t.Context(), "new", header, filter))
	rig.Must(t, b.Sweep(t.Context(), []string{"new"}))
	got, loaded, err := b.Load(t.Context(), "new")
	if rig.Must(t, err); got.Scan != header.Scan || !loaded.Has(7) || loaded.Has(8) {
		t.Errorf("got %+v", got)
	}
	if stored, err := b.Stored(t.Context(), "old"); stored || err != nil {
		t.Errorf("the swept snapshot is stored: %t, %v", stored, err)
	}
}

func TestAnAnnouncementOfTheFirstFormatGivesOnlyItsChoice(t *testing.T) {
	server := rig.NewNATS(t)
	b := connect(t, server)
	first, err := os.ReadFile("../protocol/wire/testdata/announcement-v1.bin")
	rig.Must(t, err)
	bucket, err := rig.JetStream(t, server.URL).KeyValue(t.Context(), "app")
	rig.Must(t, err)
	_, err = bucket.Put(t.Context(), "snapshot", first)
	rig.Must(t, err)

	announced, err := b.Announced(t.Context())
	rig.Must(t, err)
	choice, err := b.Inherited(t.Context())
	if rig.Must(t, err); announced != nil || choice.Chosen.Capacity != 90 {
		t.Errorf("got %+v and %+v", announced, choice)
	}
	rig.Must(t, b.Announce(t.Context(), wire.Announcement{Object: "1-a", Choice: choice}))
	if announced, err = b.Announced(t.Context()); err != nil || announced.Choice != choice {
		t.Errorf("got %+v, %v", announced, err)
	}
}
