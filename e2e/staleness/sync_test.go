package staleness

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vacancy/vacancy/client"
	"github.com/vacancy/vacancy/e2e/link"
	"github.com/vacancy/vacancy/internal/rig"
)

const token = "sesame"

func tokenFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "tokens")
	rig.Must(t, os.WriteFile(path, []byte(token), 0o600))
	return path
}

// syncedTraffic has a writer that calls Sync after each commit. Its bound is 0, so any later "available" is a violation.
func syncedTraffic(t *testing.T, caller *rig.Vacancy, write func(context.Context, string) error, every time.Duration,
	nodes []*rig.Vacancy, embedded ...rig.Asker,
) *rig.Traffic {
	c := client.New(caller.API)
	c.Token = token
	return (&rig.Traffic{
		Nodes: nodes, Embedded: embedded, Prefix: "synced", AtOnce: true, WriteEvery: every, Rest: 4 * bound,
		Write: func(ctx context.Context, name string) error {
			if err := write(ctx, name); err != nil {
				return err
			}
			return c.Sync(ctx)
		},
	}).Start(t)
}

// In each of these, a node lags well within the bound, so that only Sync stands between it and a wrong answer.
func TestThePromiseHoldsAfterASync(t *testing.T) {
	t.Parallel()
	const lagMS = 150
	for name, c := range map[string]struct {
		natsConfig string
		laggard    func(t *testing.T, f *rig.Fleet, nats *rig.NATS) (_ *rig.Vacancy, lags link.Link)
	}{
		"sync with a slow node that no one hears report": {
			natsConfig: `mappings { "*.report.node": "lost" }`,
			laggard: func(t *testing.T, f *rig.Fleet, nats *rig.NATS) (*rig.Vacancy, link.Link) {
				slow := link.New(t, nats.Port)
				return f.AddNode("--nats-url", "nats://"+slow.Addresses()), slow
			},
		},
		"sync with a slow writer of Redis": {laggard: func(t *testing.T, f *rig.Fleet, _ *rig.NATS) (*rig.Vacancy, link.Link) {
			redis := rig.NewRedis(t)
			slow := link.New(t, redis.Port)
			f.AddNode(rig.RedisFlags("redis", "redis://"+slow.Addresses(), "--roles", "node")...)
			return f.AddNode(rig.RedisFlags("redis", redis.URL)...), slow
		}},
	} {
		if !chosen(t, name, regular) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			db, nats := rig.NewCluster(t).Seeded(0), rig.NewConfiguredNATS(t, c.natsConfig)
			f := db.UnstartedFleet(nats.URL, "--max-staleness", "1500ms", "--audit-rate", "0", "--trusted-token-file", tokenFile(t))
			caller := f.AddNode("--roles", "worker,api").CatchUp()
			laggard, slow := c.laggard(t, f, nats)
			laggard.CatchUp()
			slow.Delay(lagMS)
			began := time.Now()
			// Each write waits until the laggard has a proof again, or Postgres would answer for it.
			traffic := syncedTraffic(t, caller, db.Writer(), 4*lagMS*time.Millisecond, []*rig.Vacancy{laggard})
			db.Await("some synced writes", "SELECT count(*) > 8 FROM users")
			results.add(name, traffic.Stop(), began, 0)
		})
	}
}
