// Package bus is everything that Vacancy keeps in or sends through NATS. NATS
// is a cache here: it may lose, repeat or forget anything, and no caller's
// safety rests on it.
package bus

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/pkg/wait"
)

// callTimeout bounds each exchange with the server.
const callTimeout = 3 * time.Second

// Config says how to reach NATS.
type Config struct {
	URL      string    // one or more, separated by commas
	Embedded *Embedded // used instead of URL
	Replicas int
	Domain   string // JetStream's, if it is not that of the server at URL
	// MaxBytes limits the stream and the buckets together, for each replica. With
	// 0 they have no limit, unless the account demands one.
	MaxBytes int64

	CredentialsFile, Token, User, Password string
	CAFile, CertFile, KeyFile              string
}

func (c Config) validate() error {
	if strings.ContainsAny(c.Domain, ".*> \t\r\n") {
		return cure.With(fmt.Errorf("--nats-domain %q cannot name a JetStream domain", c.Domain),
			"give the domain in the server's jetstream block")
	}
	if c.MaxBytes != 0 && c.MaxBytes < leastReserved {
		return cure.With(fmt.Errorf("--nats-max-bytes %d is under 1MiB", c.MaxBytes), "give a size such as 500MB")
	}
	return nil
}

// Bus is one deployment's connection to NATS.
type Bus struct {
	*connection
	replicas  int
	followers *followers
	ignored   *ignoredWrites
}

// Connect returns at once, whether or not NATS is up, and reconnects for ever.
func Connect(name string, c Config, log *slog.Logger) (*Bus, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	conn := &connection{config: c, name: name, log: log, broke: wait.NewBell(), listeners: map[*listener]bool{}}
	if err := conn.dial(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	conn.stop = stop
	conn.mender.Go(func() { conn.mend(ctx) })
	return &Bus{
		connection: conn, replicas: max(1, c.Replicas),
		followers: new(followers), ignored: new(ignoredWrites),
	}, nil
}

// Alone reports whether no other process can reach the server.
func (b *Bus) Alone() bool { return b.config.Embedded != nil && b.config.Embedded.options.DontListen }

// Close drops the connection.
func (b *Bus) Close() {
	b.stop()
	b.mender.Wait()
	b.conn().Close()
}

// MaxMessageBytes returns the size of the largest message that the server and
// the account take. Until there has been a connection, it assumes NATS's default.
func (b *Bus) MaxMessageBytes() int {
	const defaultPayload, headers = 1 << 20, 256
	return max(headers, int(cmp.Or(b.conn().MaxPayload(), defaultPayload))-headers)
}

func (b *Bus) subject(topic string) string { return b.name + "." + topic }

func send[T wire.Value](b *Bus, topic string, v T) {
	// Losing these costs only freshness, and Err reports a lost connection.
	if err := b.conn().Publish(b.subject(topic), wire.Encode(v)); errors.Is(err, nats.ErrMaxPayload) {
		b.refuse(fmt.Errorf("publish to %s: %w", b.subject(topic), err))
	}
}

// listen calls handle with each readable value on topic until ctx ends.
func listen[T wire.Value](ctx context.Context, b *Bus, topic string, handle func(T, *nats.Msg)) error {
	complain := rate.Sometimes{Interval: time.Minute}
	return b.subscribe(ctx, b.subject(topic), func(m *nats.Msg) {
		v, err := wire.Decode[T](m.Data)
		if err != nil {
			complain.Do(func() { b.log.Warn("ignored a message", "subject", m.Subject, "error", err) })
			return
		}
		handle(v, m)
	})
}

func serve[Q, A wire.Value](ctx context.Context, b *Bus, topic string, answer func(Q) A) error {
	return listen(ctx, b, topic, func(q Q, m *nats.Msg) {
		_ = m.Respond(wire.Encode(answer(q))) // the caller times out
	})
}

func call[Q, A wire.Value](ctx context.Context, b *Bus, topic string, q Q) (A, error) {
	var none A
	if err := b.Err(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := b.conn().RequestWithContext(ctx, b.subject(topic), wire.Encode(q))
	if err != nil {
		return none, b.explain(err)
	}
	return wire.Decode[A](reply.Data)
}

// SendToken asks the worker for a probe, awaiting no reply.
func (b *Bus) SendToken(t wire.Token) { send(b, "token", t) }

// OnToken calls handle with each token until ctx ends.
func (b *Bus) OnToken(ctx context.Context, handle func(wire.Token)) error {
	return listen(ctx, b, "token", func(t wire.Token, _ *nats.Msg) { handle(t) })
}

// CallRoll tells the nodes that a probe is about to be written, which their tokens can share.
func (b *Bus) CallRoll() { send(b, "roll", wire.Token{}) }

// OnRollCall calls handle for each CallRoll until ctx ends.
func (b *Bus) OnRollCall(ctx context.Context, handle func()) error {
	return listen(ctx, b, "roll", func(wire.Token, *nats.Msg) { handle() })
}

// SlotHeld reports whether some worker says, before ctx ends, that it is reading the slot.
func (b *Bus) SlotHeld(ctx context.Context) bool {
	_, err := call[wire.Token, wire.Token](ctx, b, "holder", wire.Token{})
	return err == nil
}

// HoldSlot answers SlotHeld until ctx ends.
func (b *Bus) HoldSlot(ctx context.Context) error {
	return serve(ctx, b, "holder", func(t wire.Token) wire.Token { return t })
}

// RequestRebuild asks the active worker for a scan.
func (b *Bus) RequestRebuild(ctx context.Context, r wire.RebuildRequest) (wire.RebuildTicket, error) {
	ticket, err := call[wire.RebuildRequest, wire.RebuildTicket](ctx, b, "rebuild", r)
	if errors.Is(err, nats.ErrNoResponders) {
		err = cure.With(errors.New("no worker is active"), "run `vacancy status` to see why")
	}
	return ticket, err
}

// OnRebuild answers rebuild requests until ctx ends.
func (b *Bus) OnRebuild(ctx context.Context, answer func(wire.RebuildRequest) wire.RebuildTicket) error {
	return serve(ctx, b, "rebuild", answer)
}

// Verify asks one node which hashes its filter lacks.
func (b *Bus) Verify(ctx context.Context, node string, r wire.VerifyRequest) (wire.VerifyReply, error) {
	return call[wire.VerifyRequest, wire.VerifyReply](ctx, b, verifyTopic(node), r)
}

// OnVerify answers verify requests for node until ctx ends.
func (b *Bus) OnVerify(ctx context.Context, node string, answer func(wire.VerifyRequest) wire.VerifyReply) error {
	return serve(ctx, b, verifyTopic(node), answer)
}

// verifyTopic encodes the id, which may hold dots and other subject syntax.
func verifyTopic(node string) string { return "verify." + hex.EncodeToString([]byte(node)) }
