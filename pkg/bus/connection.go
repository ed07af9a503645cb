package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/wait"
)

// refusalLasts is longer than a refused call takes to time out and be tried
// again. The server says when it refuses something, but not when it would stop.
const refusalLasts = 2 * callTimeout

// retries spaces out the tries at anything in NATS. Checks go to Postgres
// meanwhile, so the waits stay short.
func retries() *wait.Backoff {
	return &wait.Backoff{First: 100 * time.Millisecond, Most: time.Second}
}

// connection keeps a client connected and subscribed until it is closed. The
// client reconnects by itself, but gives up for good on a server error that it
// does not know, and never repeats a subscription that was refused.
type connection struct {
	config Config
	name   string
	log    *slog.Logger

	client      atomic.Pointer[jetstream.JetStream]
	connectedAt atomic.Pointer[time.Time]
	refusal     atomic.Pointer[failure]
	broke       wait.Bell
	stop        context.CancelFunc
	mender      sync.WaitGroup

	mu        sync.Mutex
	listeners map[*listener]bool
}

type listener struct {
	subject      string
	handle       nats.MsgHandler
	subscription *nats.Subscription
}

func (c *connection) js() jetstream.JetStream { return *c.client.Load() }
func (c *connection) conn() *nats.Conn        { return c.js().Conn() }

// dial puts a new client in place, whether or not NATS is up.
func (c *connection) dial() error {
	conn, err := nats.Connect(c.config.URL, append(c.options(), c.config.access()...)...)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		// The parser's own message quotes the URL, password and all.
		return cure.With(errors.New("the NATS URL cannot be parsed"), "write it as nats://host:4222")
	}
	if err != nil {
		return fmt.Errorf("set up the NATS connection: %w", err)
	}
	var js jetstream.JetStream
	if timeout := jetstream.WithDefaultTimeout(callTimeout); c.config.Domain == "" {
		js, err = jetstream.New(conn, timeout)
	} else {
		js, err = jetstream.NewWithDomain(conn, c.config.Domain, timeout)
	}
	if err != nil {
		conn.Close()
		return fmt.Errorf("set up JetStream: %w", err)
	}
	c.connectedAt.Store(new(time.Now()))
	c.client.Store(&js)
	return nil
}

func (c *connection) options() []nats.Option {
	connected := func(*nats.Conn) { c.connectedAt.Store(new(time.Now())) }
	waits := retries()
	return []nats.Option{
		nats.Name(c.name),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(func(round int) time.Duration {
			if round == 1 {
				waits.Reset()
			}
			return waits.Next()
		}),
		nats.ReconnectBufSize(-1), // nothing we send is worth sending late
		nats.PingInterval(2 * time.Second),
		nats.FlusherTimeout(callTimeout),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				c.log.Warn("lost NATS", "error", err)
			}
		}),
		nats.ConnectHandler(connected),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			connected(conn)
			c.log.Info("connected to NATS")
		}),
		nats.ClosedHandler(func(*nats.Conn) { c.broke.Ring() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, nats.ErrMaxSubscriptionsExceeded) {
				c.refuse(err)
				c.broke.Ring()
			} else {
				c.log.Warn("NATS reported an error", "error", err)
			}
		}),
	}
}

// access returns the options that lead to the server and log in there.
func (c Config) access() []nats.Option {
	options := []nats.Option{nats.Token(c.Token)}
	if c.Embedded != nil {
		options = append(options, nats.InProcessServer(inProcess{c.Embedded}))
	}
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	}
	if c.User != "" {
		options = append(options, nats.UserInfo(c.User, c.Password))
	}
	if c.CAFile != "" {
		options = append(options, nats.RootCAs(c.CAFile))
	}
	if c.CertFile != "" {
		options = append(options, nats.ClientCert(c.CertFile, c.KeyFile))
	}
	return options
}

// refuse records something that NATS would not do, and that no call waits on.
func (c *connection) refuse(err error) {
	if c.refused() == nil {
		c.log.Warn("NATS refused a message or subscription", "error", err)
	}
	c.refusal.Store(&failure{withCure(err), time.Now()})
}

// refused returns the latest refusal, if it is recent.
func (c *connection) refused() error {
	if t := c.refusal.Load(); t != nil && time.Since(t.at) < refusalLasts {
		return t.err
	}
	return nil
}

// mend repairs the connection each time that it breaks, until ctx ends.
func (c *connection) mend(ctx context.Context) {
	waits, last := retries(), time.Now()
	for c.broke.Wait(ctx, math.MaxInt64) {
		if time.Since(last) > refusalLasts {
			waits.Reset()
		}
		if !wait.Sleep(ctx, waits.Next()) {
			return
		}
		if err := c.repair(); err != nil {
			c.log.Warn("could not reconnect to NATS", "error", err)
			c.broke.Ring()
		}
		last = time.Now()
	}
}

func (c *connection) repair() error {
	// The client's own subscription, for replies, returns only with a new client.
	refusal := c.refused()
	if errors.Is(refusal, nats.ErrMaxSubscriptionsExceeded) || refusal != nil && strings.Contains(refusal.Error(), nats.InboxPrefix) {
		if since := time.Since(*c.connectedAt.Load()); since < callTimeout {
			c.broke.Ring() // calls under way get to learn why they fail
			return nil
		}
		c.conn().Close()
	}
	if conn := c.conn(); conn.IsClosed() {
		c.log.Warn("lost NATS", "error", conn.LastError())
		if err := c.dial(); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for l := range c.listeners {
		errs = append(errs, l.subscribe(c.conn()))
	}
	return errors.Join(errs...)
}

// subscribe calls handle with each message on subject until ctx ends.
func (c *connection) subscribe(ctx context.Context, subject string, handle nats.MsgHandler) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &listener{subject: subject, handle: handle}
	// A client that has given up is about to be replaced.
	if err := l.subscribe(c.conn()); err != nil && !errors.Is(err, nats.ErrConnectionClosed) {
		return err
	}
	c.listeners[l] = true
	context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, l)
		_ = l.subscription.Unsubscribe() // fails only if the connection is closed
	})
	return nil
}

func (l *listener) subscribe(conn *nats.Conn) (err error) {
	_ = l.subscription.Unsubscribe() // fails only if there is none, or its connection is closed
	if l.subscription, err = conn.Subscribe(l.subject, l.handle); err != nil {
		return fmt.Errorf("subscribe to %s: %w", l.subject, err)
	}
	return nil
}
