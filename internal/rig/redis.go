package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/vacancy/vacancy/pkg/dev/servers"
)

// Redis is a server of whichever of Redis and Valkey is first on PATH.
type Redis struct {
	*Process
	Client   *redis.Client
	Port     int
	URL, Dir string
}

// NewRedis starts a server with further lines of configuration, after any
// arguments that begin with a dash.
func NewRedis(t testing.TB, config ...string) *Redis {
	t.Helper()
	logging.Disable()
	path, err := servers.FindRedis()
	Must(t, err)
	r := &Redis{Port: Port(t), Dir: t.TempDir()}
	r.URL = "redis://" + Address(r.Port)
	args := []string{filepath.Join(r.Dir, "redis.conf")}
	for ; len(config) > 0 && strings.HasPrefix(config[0], "-"); config = config[1:] {
		args = append(args, config[0])
	}
	text := fmt.Sprintf("bind 127.0.0.1\nport %d\ndir %q\nsave \"\"\n%s\n", r.Port, r.Dir, strings.Join(config, "\n"))
	Must(t, os.WriteFile(args[0], []byte(text), 0o600))
	r.Process = NewProcess(t, path, args, Listening(r.Port))
	r.Start()
	r.Client = RedisClient(t, r.URL)
	return r
}

// RedisClient connects to url for the rest of the test.
func RedisClient(t testing.TB, url string) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(url)
	Must(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	return client
}

// Do runs a command that must succeed.
func (r *Redis) Do(args ...any) {
	r.t.Helper()
	Must(r.t, r.Client.Do(context.Background(), args...).Err())
}

// HasBloom reports whether the server has the RedisBloom module.
func (r *Redis) HasBloom() bool {
	return r.Client.Do(context.Background(), "BF.EXISTS", "key", "item").Err() == nil
}

// Await waits until a command's reply holds text.
func (r *Redis) Await(text string, args ...any) {
	r.t.Helper()
	Eventually(r.t, text, func() error {
		reply, err := r.Client.Do(context.Background(), args...).Text()
		if err != nil {
			return err
		}
		return Expect(strings.Contains(reply, text), reply)
	})
}

// CheckerFlags returns the flags for a checker, starting a Redis if it needs
// one. It skips the test if that is RedisBloom, and none has been named.
func CheckerFlags(t testing.TB, checker string) []string {
	t.Helper()
	switch checker {
	case "redis":
		return RedisFlags(checker, NewRedis(t).URL)
	case "redisbloom":
		url := os.Getenv("VACANCY_TEST_REDISBLOOM_URL")
		if url == "" {
			t.Skip("VACANCY_TEST_REDISBLOOM_URL does not name a server with the RedisBloom module")
		}
		return RedisFlags(checker, url)
	}
	return []string{"--checker", checker}
}

// RedisFlags returns the flags for a shared filter at url. The time-out is wide,
// so that a busy test machine is not taken for an outage.
func RedisFlags(checker, url string, more ...string) []string {
	return append([]string{"--checker", checker, "--redis-url", url, "--redis-timeout", "2s"}, more...)
}
