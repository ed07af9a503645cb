package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/pkg/pace"
	"github.com/vacancy/vacancy/pkg/wire"
)

const (
	// silence is how long a follower hears nothing before it rereads the tail.
	silence     = time.Second
	reopenAfter = 100 * time.Millisecond
)

// Follower takes the chain's messages in order.
type Follower interface {
	// Last returns the last message applied, and whether more are wanted.
	Last() (wire.Link, bool)
	// Apply fails if it could not take the message, which ends the following.
	Apply(ctx context.Context, seq uint64, m wire.Message) error
}

// Follow feeds f until it wants no more or ctx ends, and outlasts any trouble
// with NATS itself. An error means that the chain, as f has it, is broken.
//
// It uses a plain consumer and replaces it at the first doubt, because an
// ordered one can stall after a restart.
func (b *Bus) Follow(ctx context.Context, f Follower) error {
	for ok := true; ok; ok = pace.Sleep(ctx, reopenAfter) {
		last, wanted := f.Last()
		if !wanted {
			return nil
		}
		if b.Err() != nil {
			continue
		}
		consumer, err := b.js.CreateConsumer(ctx, b.name, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: last.Seq + 1,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 10 * time.Second,
		})
		if err != nil {
			continue
		}
		err = b.consume(ctx, consumer, f)
		// If this fails, the consumer expires.
		deleteCtx, cancel := context.WithTimeout(ctx, reopenAfter)
		_ = b.js.DeleteConsumer(deleteCtx, b.name, consumer.CachedInfo().Name)
		cancel()
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// consume feeds f from one consumer. It returns nil if another might do better.
func (b *Bus) consume(ctx context.Context, consumer jetstream.Consumer, f Follower) error {
	// With a limit on bytes alone, the client makes room for a million messages.
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(64, 4<<20))
	if err != nil {
		return nil //nolint:nilerr // trouble with NATS is no break
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for delivered := uint64(0); ; {
		last, wanted := f.Last()
		if !wanted {
			return nil
		}
		raw, err := messages.Next(jetstream.NextMaxWait(silence))
		if errors.Is(err, nats.ErrTimeout) {
			if idle, broken := b.checkTail(ctx, last); !idle {
				return broken
			}
			continue
		}
		var meta *jetstream.MsgMetadata
		if err == nil {
			meta, err = raw.Metadata()
		}
		// A skipped delivery was lost on the way here, not from the stream.
		if delivered++; err != nil || meta.Sequence.Consumer != delivered {
			return nil //nolint:nilerr // as above
		}
		m, err := wire.Decode[wire.Message](raw.Data())
		if err != nil {
			return fmt.Errorf("message %d is %w", meta.Sequence.Stream, err)
		}
		if err := f.Apply(ctx, meta.Sequence.Stream, m); err != nil {
			return err
		}
	}
}

// checkTail explains a silence. The stream is idle if it ends at last, and
// broken if it has lost or replaced that message and holds none after it.
func (b *Bus) checkTail(ctx context.Context, last wire.Link) (idle bool, broken error) {
	s, err := b.Stream(ctx)
	if err != nil || s.LastSeq > last.Seq {
		return false, nil //nolint:nilerr // as above
	}
	m, err := s.Message(ctx, last.Seq)
	if s.LastSeq < last.Seq || m != nil && m.ID != last.ID {
		return false, fmt.Errorf("the stream ends at message %d, and no longer holds message %d as it was", s.LastSeq, last.Seq)
	}
	return err == nil, nil
}
