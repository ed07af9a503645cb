package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// Tokens carries the nodes' requests for a probe.
func (b *Bus) Tokens() Topic[wire.Token] { return Topic[wire.Token]{b, "token"} }

// UrgentTokens carries those that a Sync is waiting for.
func (b *Bus) UrgentTokens() Topic[wire.Token] { return Topic[wire.Token]{b, "urgent"} }

// RollCalls carries an empty token when a probe is about to be written, which the nodes' tokens can share.
func (b *Bus) RollCalls() Topic[wire.Token] { return Topic[wire.Token]{b, "roll"} }

// Syncs asks every node, the caller's too, to set a mark. A request has the caller's sender and a random number.
func (b *Bus) Syncs() Topic[wire.Token] { return Topic[wire.Token]{b, "sync"} }

// Synced carries the acknowledgements of one caller's requests. Each has a node's sender and the request's number.
func (b *Bus) Synced(caller uint64) Topic[wire.Token] {
	return Topic[wire.Token]{b, fmt.Sprintf("synced.%x", caller)}
}

func (b *Bus) nodeReports() Topic[wire.NodeReport] { return Topic[wire.NodeReport]{b, "report.node"} }

func (b *Bus) workerReports() Topic[wire.WorkerReport] {
	return Topic[wire.WorkerReport]{b, "report.worker"}
}

// SlotHolder is answered by the worker that is reading the slot.
func (b *Bus) SlotHolder() Service[wire.Token, wire.Token] {
	return Service[wire.Token, wire.Token]{b, "holder"}
}

// Rebuilds asks that worker for a scan.
func (b *Bus) Rebuilds() Service[wire.RebuildRequest, wire.RebuildTicket] {
	return Service[wire.RebuildRequest, wire.RebuildTicket]{b, "rebuild"}
}

// Verifier asks one node which hashes its filter lacks. The id is in hex, since it may hold dots and other subject syntax.
func (b *Bus) Verifier(node string) Service[wire.VerifyRequest, wire.VerifyReply] {
	return Service[wire.VerifyRequest, wire.VerifyReply]{b, fmt.Sprintf("verify.%x", node)}
}

// Topic is a subject whose messages get no reply.
type Topic[T wire.Value] struct {
	bus  *Bus
	name string
}

// Send returns no error. A message that is lost costs only freshness, and Bus.Err reports a lost connection.
func (t Topic[T]) Send(v T) {
	subject := t.bus.subject(t.name)
	if err := t.bus.conn().Publish(subject, wire.Encode(v)); errors.Is(err, nats.ErrMaxPayload) {
		t.bus.refuse(fmt.Errorf("publish to %s: %w", subject, err))
	}
}

// Listen calls handle with each readable value until ctx ends.
func (t Topic[T]) Listen(ctx context.Context, handle func(T)) error {
	return t.listen(ctx, func(v T, _ *nats.Msg) { handle(v) })
}

func (t Topic[T]) listen(ctx context.Context, handle func(T, *nats.Msg)) error {
	complain := rate.Sometimes{Interval: time.Minute}
	return t.bus.subscribe(ctx, t.bus.subject(t.name), func(m *nats.Msg) {
		v, err := wire.Decode[T](m.Data)
		if err != nil {
			complain.Do(func() { t.bus.log.Warn("ignored a message", "subject", m.Subject, "error", err) })
			return
		}
		handle(v, m)
	})
}

// Service is a subject on which each question gets one answer.
type Service[Q, A wire.Value] Topic[Q]

// Serve answers questions until ctx ends.
func (s Service[Q, A]) Serve(ctx context.Context, answer func(Q) A) error {
	return Topic[Q](s).listen(ctx, func(q Q, m *nats.Msg) {
		_ = m.Respond(wire.Encode(answer(q))) // the caller times out
	})
}

// Call fails with nats.ErrNoResponders if no one serves s.
func (s Service[Q, A]) Call(ctx context.Context, q Q) (none A, _ error) {
	if err := s.bus.Err(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := s.bus.conn().RequestWithContext(ctx, s.bus.subject(s.name), wire.Encode(q))
	if err != nil {
		return none, s.bus.explain(err)
	}
	return wire.Decode[A](reply.Data)
}
