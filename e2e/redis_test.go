package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy/e2e/link"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// sharedFleet is a worker, two candidates for the lease and two API servers.
type sharedFleet struct {
	db      *rig.Database
	checker string
	redis   *rig.Redis
	nats    *rig.NATS
	writers map[string]*rig.Vacancy
	apis    []*rig.Vacancy
}

func newSharedFleet(t *testing.T, checker string, flags ...string) *sharedFleet {
	redis := rig.NewRedis(t)
	if checker == "redisbloom" && !redis.HasBloom() {
		t.Skip("this needs a server that it may kill, and the redis-server on PATH has no RedisBloom module")
	}
	f := &sharedFleet{db: rig.NewDatabase(t).Seeded(5000), checker: checker, redis: redis, nats: rig.NewNATS(t), writers: map[string]*rig.Vacancy{}}
	serve := func(id, roles string) *rig.Vacancy {
		return f.db.Serve(append(rig.RedisFlags(checker, redis.URL, "--nats-url", f.nats.URL, "--id", id, "--roles", roles), flags...)...)
	}
	serve("worker", "worker")
	for _, id := range []string{"writer-1", "writer-2"} {
		f.writers[id] = serve(id, "node")
	}
	f.apis = []*rig.Vacancy{serve("api-1", "api").CatchUp(), serve("api-2", "api").CatchUp()}
	return f
}

func (f *sharedFleet) key(name string) string {
	return "{" + f.db.Name + "}:v2:" + map[string]string{"redis": "plain", "redisbloom": "bloom"}[f.checker] + ":" + name
}

func (f *sharedFleet) leaseHolder(t *testing.T) (holder *rig.Vacancy) {
	rig.Eventually(t, "a writer", func() error {
		id, _, _ := strings.Cut(f.redis.Client.Get(t.Context(), f.key("lease")).Val(), "\n")
		holder = f.writers[id]
		return rig.Expect(holder != nil, id)
	})
	return holder
}

func TestTwoServersOnOneRedisKeepThePromiseAndRecover(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"redis", "redisbloom"} {
		t.Run(checker, func(t *testing.T) {
			// This is a long test. A parallel subtest would queue behind all the others, and end long after them.
			newSharedFleet(t, checker).sufferEveryFault(t)
		})
	}
}

func (f *sharedFleet) sufferEveryFault(t *testing.T) {
	redis, v := f.redis, f.apis[0]
	traffic := (&rig.Traffic{Bound: time.Second, Rest: 50 * time.Millisecond, Nodes: f.apis, Write: f.db.Writer()}).Start(t)
	// A lost filter costs a replay of every message since the last scan, so the faults that cause a scan are spread among the others.
	for _, fault := range shortened(3, []struct {
		name   string
		inject func()
	}{
		{"the chain broken", func() {
			_, err := rig.JetStream(t, f.nats.URL).Publish(t.Context(), f.db.Name+".chain", []byte("rubbish"))
			rig.Must(t, err)
		}},
		{"the filter key deleted", func() { redis.Do("DEL", f.key("filter")) }},
		{"its other key deleted", func() { redis.Do("DEL", f.key("meta")) }},
		{"the filter key overwritten", func() { redis.Do("SET", f.key("filter"), "\x00") }},
		{"FLUSHALL", func() { redis.Do("FLUSHALL") }},
		{"rebuilds under load", func() {
			for range 3 {
				v.Command("rebuild").Want(0, "on 5 nodes")
			}
		}},
		{"Redis killed and restarted from an older dump", func() {
			redis.Do("SAVE")
			traffic.Sweep()
			traffic.Sweep()
			redis.Kill()
			v.Await("free", verdict.Available, verdict.FilterUnavailable)
			redis.Start()
		}},
		{"Redis out of memory", func() {
			redis.Do("CONFIG", "SET", "maxmemory", "1")
			v.Await("free", verdict.Available, verdict.Stale)
			redis.Do("CONFIG", "SET", "maxmemory", "0")
		}},
		{"a second writer taking over", func() {
			first := f.leaseHolder(t)
			first.Pause()
			rig.Eventually(t, "another writer", func() error { return rig.Expect(f.leaseHolder(t) != first, "the same") })
			traffic.Sweep()
			first.Resume()
		}},
		{"the writer killed in mid-upload", func() {
			writer := f.leaseHolder(t)
			// RedisBloom's upload is as long as the table, and the other as the capacity.
			f.db.Insert(rig.Names("filler", 50_000)...)
			rig.Eventually(t, "an upload to be caught half done", func() error {
				rig.Fetch(t, http.MethodPost, v.Admin+"/v1/rebuild", `{"capacity":20000000}`)
				step := func() string { return redis.Client.HGet(t.Context(), f.key("next:meta"), "step").Val() }
				for deadline := time.Now().Add(15 * time.Second); len(step()) < 2 && time.Now().Before(deadline); {
					time.Sleep(time.Millisecond)
				}
				writer.Pause()
				if at := step(); len(at) < 2 {
					writer.Resume()
					return fmt.Errorf("the upload is at step %q", at)
				}
				return nil
			})
			writer.Kill()
			v.AwaitStatus("the large filter", func(s admin.Status) bool { return s.Nodes[0].Capacity == 20_000_000 })
		}},
	}) {
		traffic.Sweep()
		fault.inject()
		traffic.Sweep()
		tally := traffic.Take(t)
		t.Logf("%s: %d checks, %d by the filter, %d violations", fault.name, tally.Checks, tally.ByFilter, len(tally.Violations))
	}
	traffic.Stop()
}

func TestSignupsAreSeenEverywhereAtOnceAndFailClosed(t *testing.T) {
	t.Parallel()
	f := newSharedFleet(t, "redis", "--max-staleness", "8s")
	lenient := f.db.Serve(rig.RedisFlags("redis", f.redis.URL, "--nats-url", f.nats.URL, "--roles", "api", "--signup-fail-open")...)

	// With NATS frozen, only the signup itself can tell the other server.
	f.nats.Pause()
	if response, _ := f.apis[0].Signup("instant"); response.Status != http.StatusCreated || f.apis[1].Check("instant").Available {
		t.Errorf("a signup got %+v, or the other server missed it", response)
	}
	f.nats.Resume()

	f.redis.Kill()
	if response, _ := f.apis[0].Signup("refused"); response.Status != http.StatusServiceUnavailable || !f.apis[0].Check("refused").Available {
		t.Errorf("without Redis, a signup got %+v, or was stored", response)
	}
	if response, _ := lenient.Signup("allowed"); response.Status != http.StatusCreated {
		t.Errorf("with --signup-fail-open, a signup got %+v", response)
	}
	f.redis.Start()
	f.apis[1].Holds("instant", "allowed")
}

func TestAFrozenRedisIsNotWaitedForTwice(t *testing.T) {
	t.Parallel()
	redis := rig.NewRedis(t)
	v := rig.NewDatabase(t).Seeded(10).Serve(rig.RedisFlags("redis", redis.URL)...).CatchUp()
	redis.Pause()
	// One by one, these would take over ten minutes if each waited out the time-out.
	deadline := time.Now().Add(rig.Patience)
	for i := 0; i < 300; i++ {
		if got := v.Check("free"); got.Reason != verdict.FilterUnavailable || time.Now().After(deadline) {
			t.Fatalf("check %d got %+v", i, got)
		}
	}
	v.AwaitStatus("the cause", func(s admin.Status) bool { return strings.Contains(s.Summary, "Redis") })
	redis.Resume()
	v.CatchUp()
}

func TestADamagedSharedFilterIsCaughtByVerifyAndByTheAudit(t *testing.T) {
	t.Parallel()
	f := newSharedFleet(t, "redis", "--audit-rate", "1")
	v := f.apis[0]
	f.db.Insert("lost")
	v.Holds("lost")
	size := f.redis.Client.StrLen(t.Context(), f.key("filter")).Val()
	f.redis.Do("SET", f.key("filter"), make([]byte, size))
	v.Command("verify").Want(1, "LACKS")
	v.Await("lost", verdict.Taken, verdict.Maybe)
	rebuiltFor(v, "the audit")
	f.apis[1].Holds("lost")
}

func TestADistantRedisCanBeVerified(t *testing.T) {
	t.Parallel()
	link := link.New(t, rig.NewRedis(t).Port)
	v := rig.NewDatabase(t).Seeded(12_000).Serve(rig.RedisFlags("redis", "redis://"+link.Addresses())...).CatchUp()
	// Several newer tokens now arrive while one request's names are looked up.
	link.Delay(25)
	v.Command("verify").Want(0, "holds all 12000 names")
}

func TestWhatRedisCannotDoIsSaid(t *testing.T) {
	t.Parallel()
	db, redis := rig.NewDatabase(t).Seeded(10), rig.NewRedis(t)
	refusal(t, db, "--checker", "redis").Want(2, "--redis-url")
	if out := refusal(t, db, "--checker", "redis", "--redis-url", "redis://:hunter2@[").Stderr; strings.Contains(out, "hunter2") {
		t.Errorf("the password was printed: %s", out)
	}
	if !redis.HasBloom() {
		refusal(t, db, rig.RedisFlags("redisbloom", redis.URL)...).Want(2, "no RedisBloom module", "--checker redis")
	}

	v := db.Serve(rig.RedisFlags("redis", redis.URL, "--roles", "worker,api")...)
	v.AwaitStatus("the missing writer", func(s admin.Status) bool { return strings.Contains(s.Summary, "run one with the node role") })
	v.Terminate()
	v = db.Serve(rig.RedisFlags("redis", redis.URL)...).CatchUp()
	v.AwaitStatus("a writer", func(s admin.Status) bool {
		return slices.ContainsFunc(s.Nodes, func(n wire.NodeReport) bool { return n.Writer && n.Fill > 0 && n.Names == 10 })
	})
	v.Terminate()

	redis.Do("SET", "neighbour", "kept")
	db.Await("the slot to be free", "SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1", db.Name)
	db.Run("detach", "--redis-url", redis.URL).Want(0, "Redis keys")
	if keys := redis.Client.Keys(t.Context(), "*").Val(); !slices.Equal(keys, []string{"neighbour"}) {
		t.Errorf("detach left %q", keys)
	}
}

func TestDevStartsAPrivateRedis(t *testing.T) {
	t.Parallel()
	v := rig.Launch(t, "dev", "--data-dir", t.TempDir(), "--users", "100", "--checker", "redis").CatchUp()
	v.Command("verify").Want(0, "holds all 100 names")
	v.Terminate()
}
