package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/bus"
	"github.com/vacancy/vacancy/pkg/host/memlimit"
	"github.com/vacancy/vacancy/pkg/protocol/publish"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/redisfilter"
)

// natsCopies is two snapshots, and the stream between them.
const natsCopies = 3

// request answers an operator's request for a rebuild.
func (k *snapshotter) request(ctx context.Context, r wire.RebuildRequest) wire.RebuildTicket {
	ticket := wire.RebuildTicket{Worker: k.ID, Refused: k.status.problem(replication)}
	facts, err := k.announcedFacts(ctx)
	// A request that asks for no more room is never refused for want of it.
	if err == nil && (r.Capacity > publish.MinCapacity || r.Rate != 0) {
		var names uint64
		if header, _, ok := k.Own(); ok {
			names = header.Names
		}
		chosen := publish.Overlay(facts.Chosen(), r)
		err = k.checkRoom(ctx, publish.Capacity(names, chosen.Capacity), cmp.Or(chosen.Rate, k.Rate))
	}
	if err != nil {
		ticket.Refused = err.Error()
	}
	if ticket.Refused == "" {
		ticket.Generation = k.planner.ask(r, facts)
		k.review.Ring()
	}
	return ticket
}

// checkRoom refuses a filter that some part of the fleet could not hold while it
// replaces another as large.
func (k *snapshotter) checkRoom(ctx context.Context, capacity uint64, rate float64) error {
	geometry, err := bloom.Size(capacity, rate)
	if err != nil {
		return err
	}
	type place struct {
		name         string
		copies, room uint64
	}
	places := []place{{"the worker's memory", 3, memlimit.Bytes()}}
	// If NATS cannot say, storing will tell.
	if room, err := k.Bus.Room(ctx); err == nil {
		places = append(places, place{"NATS's storage", natsCopies, room})
	}
	for _, n := range k.Roster.Nodes() {
		switch n.Checker {
		case wire.MemoryChecker:
			places = append(places, place{"the memory of node " + n.ID, 2, n.MemoryBytes})
		case wire.RedisChecker:
			places = append(places, place{"a Redis string", 1, redisfilter.MaxBytes})
		}
	}
	refuse := func(need uint64, place, room string) error {
		return fmt.Errorf("a filter for %s names at a false-positive rate of %g needs %s of %s, which has %s",
			humanize.Comma(int64(capacity)), rate, humanize.IBytes(need), place, room)
	}
	for _, p := range places {
		if need := p.copies * geometry.Bytes(); p.room != 0 && need > p.room {
			return refuse(need, p.name, humanize.IBytes(p.room))
		}
	}
	need := natsCopies * geometry.Bytes()
	if err := k.Bus.TryReserve(ctx, int64(need)); errors.Is(err, bus.ErrFull) {
		return refuse(need, "NATS's storage", "less")
	}
	return nil
}
