// Package redisfilter keeps a filter in Redis, beside its place in the chain and
// each API server's latest token. Redis may lose keys or writes at any moment.
// The guarantee: a token is only ever read together with bits that hold all that
// came before it, and no write brings a missing filter back.
package redisfilter

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/vacancy/vacancy/pkg/cure"
)

// callTimeout bounds an exchange whose context allows longer.
const callTimeout = 3 * time.Second

// Mode says what kind of deployment a URL leads to.
type Mode string

// The modes.
const (
	Single   Mode = "single"
	Sentinel Mode = "sentinel"
	Cluster  Mode = "cluster"
)

// Config says how to reach Redis.
type Config struct {
	URL    string
	Mode   Mode
	CAFile string
	Bloom  bool // use the RedisBloom module, and not a plain string
}

// Store is one deployment's keys in Redis.
type Store struct {
	client redis.UniversalClient
	name   string
	bloom  bool
}

// Open returns at once, whether or not Redis is up.
func Open(name string, c Config) (*Store, error) {
	client, err := connect(c)
	if err != nil {
		return nil, err
	}
	return &Store{client: client, name: name, bloom: c.Bloom}, nil
}

// connect turns off the client's own retries: a check has Postgres to turn to,
// and the writer starts again from what it finds.
func connect(c Config) (redis.UniversalClient, error) {
	// The parsers' own messages can quote the URL, password and all.
	malformed := cure.With(fmt.Errorf("the Redis URL cannot be parsed for --redis-mode %s", c.Mode),
		"write it as redis://user:password@host:6379, or rediss:// for TLS; "+
			"add ?addr=host:port for further servers, and master_name=NAME for Sentinel")
	quiet := &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	switch c.Mode {
	case Sentinel:
		o, err := redis.ParseFailoverURL(c.URL)
		if err != nil || o.MasterName == "" {
			return nil, malformed
		}
		o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled = -1, 1, true
		err = trust(o.TLSConfig, c.CAFile)
		o.Dialer = nodeDialer(o.TLSConfig, o.DialTimeout)
		return redis.NewFailoverClient(o), err
	case Cluster:
		o, err := redis.ParseClusterURL(c.URL)
		if err != nil {
			return nil, malformed
		}
		o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.MaintNotificationsConfig = -1, 1, true, quiet
		o.ClusterStateReloadInterval = 2 * time.Second // a dead primary sends no redirection
		err = trust(o.TLSConfig, c.CAFile)
		o.Dialer = nodeDialer(o.TLSConfig, o.DialTimeout)
		return redis.NewClusterClient(o), err
	default:
		o, err := redis.ParseURL(c.URL)
		if err != nil {
			return nil, malformed
		}
		o.MaxRetries, o.DialerRetries, o.ContextTimeoutEnabled, o.MaintNotificationsConfig = -1, 1, true, quiet
		err = trust(o.TLSConfig, c.CAFile)
		return redis.NewClient(o), err
	}
}

// Close drops the connections.
func (s *Store) Close() { s.client.Close() }

// Bloom reports whether the filter is RedisBloom's.
func (s *Store) Bloom() bool { return s.bloom }

func (s *Store) keys() []string {
	if s.bloom {
		return s.keysUnder("v2:bloom")
	}
	return s.keysUnder("v2:plain")
}

// keysUnder returns every key of some layouts, in the order that the scripts name them.
// The braces keep them in one slot of a cluster.
func (s *Store) keysUnder(layouts ...string) (keys []string) {
	for _, layout := range layouts {
		for _, key := range []string{"meta", "filter", "next:meta", "next:filter", "lease", "signups"} {
			keys = append(keys, "{"+s.name+"}:"+layout+":"+key)
		}
	}
	return keys
}

// firstLayouts are those of format 1, which nothing reads any more.
var firstLayouts = []string{"v1:plain", "v1:bloom", "v1:plain:tagged", "v1:bloom:tagged"}

func (s *Store) run(ctx context.Context, function string, args ...any) *redis.Cmd {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return scripts[s.bloom][function].Run(ctx, s.client, s.keys(), args...)
}

// ErrNoModule means that the server lacks the BF commands.
var ErrNoModule = errors.New("the Redis server has no RedisBloom module")

// Ping checks that the server answers, and can hold this kind of filter.
func (s *Store) Ping(ctx context.Context) error {
	able, err := s.run(ctx, "ping").Bool()
	switch {
	case err == nil && able:
		return nil
	case err == nil:
		return cure.With(ErrNoModule, "use --checker redis, which needs none")
	case redis.HasErrorPrefix(err, "MOVED"):
		return cure.With(errors.New("the Redis server is part of a cluster"), "add --redis-mode cluster")
	}
	return cure.Because(fmt.Errorf("reach Redis: %w", err), "Redis cannot be reached", "check that it is running, and --redis-url")
}

// Remove deletes the deployment's keys of every layout, and returns how many.
func (s *Store) Remove(ctx context.Context) (int64, error) {
	return s.remove(ctx, append(s.keysUnder("v2:plain", "v2:bloom"), s.keysUnder(firstLayouts...)...))
}

// RemoveFirstFormat deletes a filter of format 1.
func (s *Store) RemoveFirstFormat(ctx context.Context) error {
	_, err := s.remove(ctx, s.keysUnder(firstLayouts...))
	return err
}

func (s *Store) remove(ctx context.Context, keys []string) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	removed, err := s.client.Unlink(ctx, keys...).Result()
	if err != nil {
		return 0, fmt.Errorf("remove Redis keys: %w", err)
	}
	return removed, nil
}
