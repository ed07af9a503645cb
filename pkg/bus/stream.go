package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// owner marks the streams and buckets that Vacancy made, and their layout.
const owner = "Vacancy v1"

// Prepare creates whichever of the stream and the buckets are missing, and gives
// them the configured replicas and sizes.
func (b *Bus) Prepare(ctx context.Context) error {
	streams, err := b.existingStreams(ctx)
	if err != nil {
		return orCheckJetStream(err)
	}
	var found int
	present := sizes{}
	for _, s := range streams {
		config := s.CachedInfo().Config
		if config.Description != owner {
			return cure.With(fmt.Errorf("stream %s was not made by this release of Vacancy", config.Name), "choose another --name")
		}
		if config.Replicas == b.replicas {
			found++
		}
		if config.MaxBytes > 0 {
			present[config.Name] = config.MaxBytes
		}
	}
	whole, total := found == len(b.streams()), b.config.MaxBytes
	if whole && total == 0 {
		return nil
	}
	a, err := b.account(ctx)
	if err != nil {
		return err
	}
	if total != 0 {
		wanted := b.divide(total, a.AccountLimits)
		if whole && maps.Equal(wanted, present) {
			return nil
		}
		return b.create(ctx, wanted)
	}
	if a.MaxBytesRequired {
		total = min(max(a.unreserved/2, leastReserved), mostReserved)
	}
	// The server has a limit too, which shows only in its refusals.
	for ; ; total /= 2 {
		wanted := b.divide(total, a.AccountLimits)
		maps.Copy(wanted, present)
		if err := b.create(ctx, wanted); !errors.Is(err, ErrFull) || total/2 < leastReserved {
			return err
		}
	}
}

func (b *Bus) create(ctx context.Context, maxBytes sizes) error {
	_, err := b.js().CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{
		Bucket: b.name, Description: owner, Replicas: b.replicas, MaxBytes: maxBytes[b.objectStream()],
	})
	if err == nil {
		// It drops nothing by itself: only the worker knows which messages are needed.
		_, err = b.js().CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name: b.name, Description: owner, Subjects: []string{b.subject("chain")}, Replicas: b.replicas,
			MaxBytes: maxBytes[b.name], Discard: jetstream.DiscardNew,
		})
	}
	if err == nil {
		_, err = b.js().CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: b.name, Description: owner, Replicas: b.replicas, MaxBytes: maxBytes[b.keyStream()],
		})
	}
	return b.failed(err, "create the stream and buckets of %s with %d replicas", b.name, b.replicas)
}

// Remove deletes the stream and the buckets, if Vacancy made them, and returns
// the names of those that it deleted.
func (b *Bus) Remove(ctx context.Context) (removed []string, err error) {
	streams, err := b.ownStreams(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range streams {
		name := s.CachedInfo().Config.Name
		if err := b.js().DeleteStream(ctx, name); err != nil {
			return removed, b.failed(err, "remove stream %s", name)
		}
		removed = append(removed, name)
	}
	return removed, nil
}

// streams names the chain and the streams behind the two buckets.
func (b *Bus) streams() []string    { return []string{b.name, b.objectStream(), b.keyStream()} }
func (b *Bus) objectStream() string { return "OBJ_" + b.name }
func (b *Bus) keyStream() string    { return "KV_" + b.name }

// existingStreams returns those of streams that exist, whoever made them.
func (b *Bus) existingStreams(ctx context.Context) (found []jetstream.Stream, err error) {
	if err := b.Err(); err != nil {
		return nil, err
	}
	for _, name := range b.streams() {
		s, err := b.js().Stream(ctx, name)
		if err == nil {
			found = append(found, s)
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil, b.failed(err, "look up stream %s", name)
		}
	}
	return found, nil
}

// ownStreams returns those that Vacancy made.
func (b *Bus) ownStreams(ctx context.Context) ([]jetstream.Stream, error) {
	found, err := b.existingStreams(ctx)
	return slices.DeleteFunc(found, func(s jetstream.Stream) bool { return s.CachedInfo().Config.Description != owner }), err
}

// Append stores m, provided that the stream's last sequence is lastSeq.
func (b *Bus) Append(ctx context.Context, m wire.Message, lastSeq uint64) (seq uint64, err error) {
	ack, err := b.js().Publish(ctx, b.subject("chain"), wire.Encode(m),
		jetstream.WithExpectLastSequence(lastSeq), jetstream.WithRetryAttempts(0))
	if err := b.wrote(ctx, b.name, err); err != nil {
		return 0, fmt.Errorf("publish after message %d: %w", lastSeq, err)
	}
	return ack.Sequence, nil
}

// Stream is the chain's stream as it was at one moment.
type Stream struct {
	bus    *Bus
	stream jetstream.Stream
	jetstream.StreamState
}

// Stream reads the stream's state.
func (b *Bus) Stream(ctx context.Context) (Stream, error) {
	s, err := b.js().Stream(ctx, b.name)
	if err != nil {
		return Stream{}, b.failed(err, "look up stream %s", b.name)
	}
	return Stream{b, s, s.CachedInfo().State}, nil
}

// Message returns the message at seq, or nil if it is gone or unreadable.
func (s Stream) Message(ctx context.Context, seq uint64) (*wire.Message, error) {
	if s.Msgs == 0 || seq < s.FirstSeq || seq > s.LastSeq {
		return nil, nil
	}
	raw, err := s.stream.GetMsg(ctx, seq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, s.bus.failed(err, "read message %d", seq)
	}
	if m, err := wire.Decode[wire.Message](raw.Data); err == nil {
		return &m, nil
	}
	return nil, nil
}

// WholeAfter reports whether no message has been deleted between seq and the last.
func (s Stream) WholeAfter(ctx context.Context, seq uint64) (bool, error) {
	if s.Msgs == s.LastSeq-s.FirstSeq+1 {
		return true, nil
	}
	info, err := s.stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil {
		return false, s.bus.failed(err, "list deleted messages")
	}
	return !slices.ContainsFunc(info.State.Deleted, func(deleted uint64) bool { return deleted > seq }), nil
}

// Purge removes the messages before seq.
func (s Stream) Purge(ctx context.Context, seq uint64) error {
	if seq <= s.FirstSeq {
		return nil
	}
	return s.bus.failed(s.stream.Purge(ctx, jetstream.WithPurgeSequence(seq)), "purge up to message %d", seq)
}
