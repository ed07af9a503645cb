// Package bus is everything that Vacancy keeps in or sends through NATS. NATS
// is a cache here: it may lose, repeat or forget anything, and no caller's
// safety rests on it.
package bus

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/wire"
)

// callTimeout bounds each exchange with the server.
const callTimeout = 3 * time.Second

// Config says how to reach NATS.
type Config struct {
	URL      string    // one or more, separated by commas
	Embedded *Embedded // used instead of URL
	Replicas int

	CredentialsFile, Token, User, Password string
	CAFile, CertFile, KeyFile              string
}

// Bus is one deployment's connection to NATS.
type Bus struct {
	name     string
	replicas int
	conn     *nats.Conn
	js       jetstream.JetStream
	log      *slog.Logger

	alone       bool // no other process can reach the server
	connectedAt atomic.Pointer[time.Time]
}

// Connect returns at once, whether or not NATS is up, and reconnects for ever.
func Connect(name string, c Config, log *slog.Logger) (*Bus, error) {
	b := &Bus{name: name, replicas: max(1, c.Replicas), log: log, alone: c.Embedded != nil && c.Embedded.private}
	connected := func(*nats.Conn) { b.connectedAt.Store(new(time.Now())) }
	connected(nil)
	options := []nats.Option{
		nats.Name(name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.ReconnectBufSize(-1), // nothing we send is worth sending late
		nats.PingInterval(2 * time.Second),
		nats.FlusherTimeout(callTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost NATS", "error", err)
			}
		}),
		nats.ConnectHandler(connected),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			connected(conn)
			log.Info("connected to NATS")
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reported an error", "error", err) }),
	}
	if c.Embedded != nil {
		options = append(options, nats.InProcessServer(c.Embedded.server))
	}
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	}
	if c.Token != "" {
		options = append(options, nats.Token(c.Token))
	}
	if c.User != "" {
		options = append(options, nats.UserInfo(c.User, c.Password))
	}
	if c.CAFile != "" || c.CertFile != "" {
		options = append(options, nats.Secure(&tls.Config{MinVersion: tls.VersionTLS12}))
	}
	if c.CAFile != "" {
		options = append(options, nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	conn, err := nats.Connect(c.URL, options...)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		// The parser's own message quotes the URL, password and all.
		return nil, hint.With(errors.New("the NATS URL cannot be parsed"), "write it as nats://host:4222")
	}
	if err != nil {
		return nil, fmt.Errorf("set up the NATS connection: %w", err)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(callTimeout))
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("set up JetStream: %w", err)
	}
	b.conn, b.js = conn, js
	return b, nil
}

// Close drops the connection.
func (b *Bus) Close() { b.conn.Close() }

// Err says why the bus is not connected, if it is not.
func (b *Bus) Err() error {
	if b.conn.IsConnected() {
		return nil
	}
	err := errors.New("not connected to NATS")
	if last := b.conn.LastError(); last != nil {
		err = fmt.Errorf("not connected to NATS (%w)", last)
	}
	return hint.With(err, "check that it is running, and --nats-url and its credentials")
}

func (b *Bus) subject(topic string) string { return b.name + "." + topic }

func send[T wire.Value](b *Bus, topic string, v T) {
	// Losing these costs only freshness, and Err reports a lost connection.
	_ = b.conn.Publish(b.subject(topic), wire.Encode(v))
}

// listen calls handle with each readable value on topic until ctx ends.
func listen[T wire.Value](ctx context.Context, b *Bus, topic string, handle func(T, *nats.Msg)) error {
	complain := rate.Sometimes{Interval: time.Minute}
	sub, err := b.conn.Subscribe(b.subject(topic), func(m *nats.Msg) {
		v, err := wire.Decode[T](m.Data)
		if err != nil {
			complain.Do(func() { b.log.Warn("ignored a message", "subject", m.Subject, "error", err) })
			return
		}
		handle(v, m)
	})
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", b.subject(topic), err)
	}
	context.AfterFunc(ctx, func() { _ = sub.Unsubscribe() }) // fails only if the connection is closed
	return nil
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
	reply, err := b.conn.RequestWithContext(ctx, b.subject(topic), wire.Encode(q))
	if err != nil {
		return none, err
	}
	return wire.Decode[A](reply.Data)
}

// SendToken asks the worker for a probe, awaiting no reply.
func (b *Bus) SendToken(t wire.Token) { send(b, "token", t) }

// OnToken calls handle with each token until ctx ends.
func (b *Bus) OnToken(ctx context.Context, handle func(wire.Token)) error {
	return listen(ctx, b, "token", func(t wire.Token, _ *nats.Msg) { handle(t) })
}

// RequestRebuild asks the active worker for a scan.
func (b *Bus) RequestRebuild(ctx context.Context, r wire.RebuildRequest) (wire.RebuildTicket, error) {
	ticket, err := call[wire.RebuildRequest, wire.RebuildTicket](ctx, b, "rebuild", r)
	if errors.Is(err, nats.ErrNoResponders) {
		err = hint.With(errors.New("no worker is active"), "run `vacancy status` to see why")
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
