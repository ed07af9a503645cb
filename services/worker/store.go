package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/protocol/directory"
	"github.com/vacancy/vacancy/pkg/protocol/follow"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// handover is how long it can take to hear that a node is loading a snapshot.
const handover = 2 * bus.ReportEvery

// snapshotStore adds snapshots to NATS, and removes what no one needs any more.
type snapshotStore struct {
	bus         *bus.Bus
	previous    wire.Announcement // the one before the current
	announcedAt time.Time
	tidied      bool
}

// announce stores a snapshot under a new name, which it puts in next, and only then
// points nodes to it.
func (s *snapshotStore) announce(ctx context.Context, current, next *wire.Announcement, contents follow.Contents) error {
	s.tidied = false
	put := func(spellings *directory.Directory) error {
		next.Object, next.Directory = fmt.Sprintf("%d-%s", next.Header.Generation, newID()), wire.StoredDirectory{}
		if err := s.bus.Store(ctx, next.Object, next.Header, contents.Filter); err != nil || spellings == nil {
			return err
		}
		next.Directory = wire.StoredDirectory{Object: next.Object + "-spellings", Bytes: spellings.Bytes(), Form: lookalike.Form()}
		return s.bus.StoreDirectory(ctx, next.Directory.Object, spellings)
	}
	putAlone := func(spellings *directory.Directory) error {
		if err := s.bus.Sweep(ctx, nil); err != nil {
			return err
		}
		return put(spellings)
	}
	err := put(contents.Directory)
	// NATS may have room for one snapshot and not two. Running nodes need neither, so the old one can go first.
	if errors.Is(err, bus.ErrFull) {
		err = putAlone(contents.Directory)
	}
	// It may have room for only the filter. Nodes then read the spellings from Postgres.
	if errors.Is(err, bus.ErrFull) && next.Directory.Object != "" {
		err = putAlone(nil)
	}
	if err == nil {
		err = s.bus.Announce(ctx, *next)
	}
	if err == nil && current != nil {
		s.previous, s.announcedAt = *current, time.Now()
	}
	return err
}

// tidy removes snapshots and messages. At most the previous snapshot outlives its
// successor, while a node may be reading it. building may be nil.
func (s *snapshotStore) tidy(ctx context.Context, facts publish.Facts, stream bus.Stream, building *build) error {
	if !facts.Joins {
		return stream.Purge(ctx, building.spare(publish.KeepUnjoined(stream.FirstSeq, stream.LastSeq, stream.Bytes)))
	}
	if s.tidied {
		return nil
	}
	needed := facts.Announced.Header.After.Seq
	objects, seq := facts.Announced.Objects(), facts.Keep(s.previous.Header.After.Seq)
	reading := slices.ContainsFunc(facts.Nodes, func(n wire.NodeReport) bool { return n.Reading != "" && n.Reading == s.previous.Object })
	if reading || time.Since(s.announcedAt) < handover {
		objects, seq = append(objects, s.previous.Objects()...), min(seq, s.previous.Header.After.Seq)
	}
	if err := s.bus.Sweep(ctx, objects); err != nil {
		return err
	}
	seq = building.spare(seq)
	if err := stream.Purge(ctx, seq); err != nil {
		return err
	}
	s.tidied = len(objects) == len(facts.Announced.Objects()) && seq == needed
	return nil
}
