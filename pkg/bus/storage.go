package bus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// An account that demands a size for each stream is asked for half of what it
	// has not promised to others, up to mostReserved.
	leastReserved, mostReserved = 1 << 20, 1 << 30
	announcementBytes           = 64 << 10
	// stuckAfter is how many writes in a row a stream may ignore.
	stuckAfter = 3
)

// sizes holds streams' MaxBytes by name. Zero is no limit.
type sizes map[string]int64

// divide shares out total. Up to three snapshots exist at once, and the chain is
// checkpointed well before it is as long as one.
func (b *Bus) divide(total int64, limits jetstream.AccountLimits) sizes {
	if total == 0 {
		return sizes{}
	}
	quarter := (total - announcementBytes) / 4
	s := sizes{b.name: quarter, b.objectStream(): 3 * quarter, b.keyStream(): announcementBytes}
	if most := limits.StoreMaxStreamBytes; most > 0 {
		for name := range s {
			s[name] = min(s[name], most)
		}
	}
	return s
}

// account is what the NATS account allows this deployment, for each replica.
type account struct {
	jetstream.AccountLimits
	free, unreserved int64 // math.MaxInt64 if there is no limit
}

func (b *Bus) account(ctx context.Context) (account, error) {
	info, err := b.js().AccountInfo(ctx)
	if err != nil {
		return account{}, b.failed(err, "read the NATS account's limits")
	}
	// Use counts every replica. So do limits and reservations, unless they are
	// those of a tier: the streams with one number of replicas.
	replicas, counted := int64(b.replicas), int64(1)
	tier, tiered := info.Tiers[fmt.Sprint("R", replicas)]
	if !tiered {
		tier, counted = info.Tier, replicas
	}
	a := account{tier.Limits, math.MaxInt64, math.MaxInt64}
	if a.MaxStore > 0 {
		a.free = max(0, a.MaxStore/counted-int64(tier.Store)/replicas)
		a.unreserved = max(0, a.MaxStore-int64(tier.ReservedStore)) / counted
	}
	return a, nil
}

// Room returns about how many bytes this deployment could store in all, for each
// replica, or math.MaxUint64 if no limit can be seen. An external server does not
// tell its clients of its own max_file_store.
func (b *Bus) Room(ctx context.Context) (bytes uint64, err error) {
	a, err := b.account(ctx)
	if err != nil {
		return 0, err
	}
	streams, err := b.ownStreams(ctx)
	if err != nil {
		return 0, err
	}
	bytes = math.MaxUint64
	var held uint64
	for _, s := range streams {
		info := s.CachedInfo()
		held += info.State.Bytes
		if info.Config.Name == b.objectStream() && info.Config.MaxBytes > 0 {
			bytes = uint64(info.Config.MaxBytes) / 3 * 4 // snapshots cannot use the chain's share
		}
	}
	if a.free != math.MaxInt64 {
		bytes = min(bytes, held+uint64(a.free))
	}
	if e := b.config.Embedded; e != nil {
		bytes = min(bytes, uint64(e.maxStore.Load()))
	}
	return bytes, nil
}

// TryReserve fails with ErrFull if the server could not hold so many bytes of
// snapshots. It shows its own limit only by refusing a reservation, so this makes
// one and takes it back.
func (b *Bus) TryReserve(ctx context.Context, bytes int64) error {
	s, err := b.js().Stream(ctx, b.objectStream())
	if err != nil {
		return b.explain(err)
	}
	config := s.CachedInfo().Config
	// A limit that is there already shows in Room. A lower one would drop messages.
	if config.MaxBytes > 0 || uint64(bytes) <= s.CachedInfo().State.Bytes {
		return nil
	}
	trial := config
	trial.MaxBytes = bytes
	_, err = b.js().UpdateStream(ctx, trial)
	if err == nil || unanswered(err) {
		_, err = b.js().UpdateStream(context.WithoutCancel(ctx), config)
	}
	return b.explain(err)
}

// Clear empties the chain, the snapshots and the announcement, even while NATS is
// full. The chain's sequence goes on from where it was.
func (b *Bus) Clear(ctx context.Context) error {
	streams, err := b.ownStreams(ctx)
	if err != nil {
		return err
	}
	for _, s := range streams {
		if err := s.Purge(ctx); err != nil {
			return b.failed(err, "empty stream %s", s.CachedInfo().Config.Name)
		}
	}
	return nil
}

// wrote explains the outcome of a write to a stream, and replaces a stream that
// is stuck. After one error from its disk, a server ignores every write to that
// stream, though it still answers questions about it.
func (b *Bus) wrote(ctx context.Context, stream string, err error) error {
	ignored := unanswered(err) && b.refused() == nil
	if !ignored {
		b.ignored.Delete(stream)
	}
	if !ignored && codeOf(err) != codeNotStored {
		return b.explain(err)
	}
	s, lookupErr := b.js().Stream(ctx, stream)
	if lookupErr != nil {
		return err
	}
	info := s.CachedInfo()
	switch {
	case !ignored && info.Config.MaxBytes > 0:
		return full(err, "raise --nats-max-bytes, which sets the max_bytes of stream "+stream)
	// A replicated stream moves to another leader by itself.
	case !ignored, info.Config.Replicas > 1, info.Config.Description != owner:
		return err
	}
	inARow := b.ignored.add(stream, info.State.LastSeq)
	if inARow < stuckAfter {
		return err
	}
	b.log.Warn("replacing a NATS stream that takes no writes", "stream", stream)
	b.ignored.Delete(stream)
	replaceErr := b.js().DeleteStream(ctx, stream)
	if replaceErr == nil {
		_, replaceErr = b.js().CreateStream(ctx, info.Config)
	}
	return errors.Join(err, b.explain(replaceErr))
}

// ignoredWrites counts the writes that each stream has ignored since it last grew.
type ignoredWrites struct{ sync.Map } // a standstill by the stream's name

type standstill struct {
	lastSeq uint64
	writes  int
}

// add counts one more, and returns how many there have been.
func (w *ignoredWrites) add(stream string, lastSeq uint64) int {
	earlier, _ := w.Load(stream)
	s, _ := earlier.(standstill)
	if s.lastSeq != lastSeq {
		s = standstill{lastSeq: lastSeq}
	}
	s.writes++
	w.Store(stream, s)
	return s.writes
}
