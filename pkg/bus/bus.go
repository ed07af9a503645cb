// Package bus is everything that Vacancy keeps in or sends through NATS. NATS
// is a cache here: it may lose, repeat or forget anything, and no caller's
// safety rests on it.
package bus

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/vacancy/vacancy/pkg/cure"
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
