package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

const (
	// silence is how long a follower hears nothing before it rereads the tail.
	silence = time.Second
	// connectedEvery is how often a follower looks whether NATS is back.
	connectedEvery = 50 * time.Millisecond
	deleteTimeout  = 100 * time.Millisecond
)

// Follower takes the chain's messages in order.
type Follower interface {
	// Last returns the last message applied, and whether more are wanted.
	Last() (wire.Link, bool)
	// Apply fails if it could not take the message, which ends the following.
	Apply(ctx context.Context, seq uint64, m wire.Message) error
}

// Follow feeds f until it wants no more or ctx ends, and outlasts any trouble
// with NATS itself, which Problem reports. An error means that the chain, as f
// has it, is broken.
//
// It uses a plain consumer and replaces it at the first doubt, because an
// ordered one can stall after a restart.
func (b *Bus) Follow(ctx context.Context, f Follower) error {
	w := &following{Follower: f, bus: b, waits: retries()}
	defer b.followers.Delete(w)
	for pause := time.Duration(0); wait.Sleep(ctx, pause); {
		last, wanted := f.Last()
		if !wanted {
			return nil
		}
		if b.Err() != nil {
			w.working() // as far as it can: the connection has its own backoff
			pause = connectedEvery
			continue
		}
		err := w.open(ctx, last)
		if err == nil || ctx.Err() != nil {
			break
		}
		if broken, ok := errors.AsType[brokenChain](err); ok {
			return broken.error
		}
		w.failingSince = cmp.Or(w.failingSince, time.Now())
		b.followers.Store(w, failure{orCheckJetStream(fmt.Errorf("follow stream %s: %w", b.name, err)), w.failingSince})
		pause = w.waits.Next()
	}
	return nil
}

// following is one call of Follow.
type following struct {
	Follower
	bus          *Bus
	waits        *wait.Backoff
	failingSince time.Time
}

// brokenChain marks an error that no other consumer would get past.
type brokenChain struct{ error }

func (w *following) working() {
	w.waits.Reset()
	w.failingSince = time.Time{}
	w.bus.followers.Delete(w)
}

// open feeds the follower from one new consumer, until it wants no more.
func (w *following) open(ctx context.Context, last wire.Link) error {
	js := w.bus.js()
	consumer, err := js.CreateConsumer(ctx, w.bus.name, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: last.Seq + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 10 * time.Second,
	})
	if err != nil {
		return w.bus.explain(err)
	}
	defer func() {
		// Until it expires, a consumer left behind counts against the account's limit.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), deleteTimeout)
		defer cancel()
		_ = js.DeleteConsumer(ctx, w.bus.name, consumer.CachedInfo().Name)
	}()
	// With a limit on bytes alone, the client makes room for a million messages.
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(64, 4<<20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	return w.consume(ctx, messages)
}

func (w *following) consume(ctx context.Context, messages jetstream.MessagesContext) error {
	for delivered := uint64(0); ; w.working() {
		last, wanted := w.Last()
		if !wanted {
			return nil
		}
		raw, err := messages.Next(jetstream.NextMaxWait(silence))
		if errors.Is(err, nats.ErrTimeout) {
			if err := w.bus.checkTail(ctx, last); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		meta, err := raw.Metadata()
		if err != nil {
			return err
		}
		delivered++
		if meta.Sequence.Consumer != delivered {
			return errors.New("a message was lost on its way from the stream")
		}
		m, err := wire.Decode[wire.Message](raw.Data())
		if err != nil {
			return brokenChain{fmt.Errorf("message %d is %w", meta.Sequence.Stream, err)}
		}
		if err := w.Apply(ctx, meta.Sequence.Stream, m); err != nil {
			return brokenChain{err}
		}
	}
}

// checkTail explains a silence. It returns nil if the stream ends at last. The
// chain is broken if it has lost or replaced that message and holds none after it.
func (b *Bus) checkTail(ctx context.Context, last wire.Link) error {
	s, err := b.Stream(ctx)
	if err != nil {
		return err
	}
	if s.LastSeq > last.Seq {
		return fmt.Errorf("the messages after %d do not arrive", last.Seq)
	}
	m, err := s.Message(ctx, last.Seq)
	if s.LastSeq < last.Seq || m != nil && m.ID != last.ID {
		return brokenChain{fmt.Errorf("the stream ends at message %d, and no longer holds message %d as it was", s.LastSeq, last.Seq)}
	}
	return err
}
