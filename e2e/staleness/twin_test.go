package staleness

import (
	"context"
	"strings"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/admin"
)

// twinFaults have two servers up at once, with the same system id and table.
func twinFaults() []fault {
	return []fault{
		{name: "nodes beside a copy of the database", tier: sample, inject: func(s *stage) func() {
			copied, redis := s.db().StartCopy(rig.Port(s.t)), rig.NewRedis(s.t)
			launch := func(db *rig.Database, role string, flags ...string) *rig.Vacancy {
				return s.launch(append(flags, "--database-url", db.URL, "--nats-url", s.nats[0].URL, "--roles", role)...)
			}
			shared := rig.RedisFlags("redis", redis.URL)
			writer := launch(s.db(), "node,api", shared...).CatchUp()
			strays := []*rig.Vacancy{launch(copied, "api"), launch(copied, "api", shared...)}
			traffic := (&rig.Traffic{Bound: bound, Nodes: strays, Prefix: "copy", Write: func(ctx context.Context, name string) error {
				_, err := copied.Exec(ctx, insertSQL, []string{name})
				return err
			}}).Start(s.t)
			return func() {
				if tally := traffic.Halt(); tally.Checks == 0 {
					s.t.Errorf("the nodes beside the copy answered nothing: %+v", tally)
				} else if len(tally.Violations) == 0 {
					writer.AwaitStatus("the cause", func(status admin.Status) bool { return strings.Contains(status.Summary, "this node's --database-url") })
				}
				for _, v := range append(strays, writer) {
					v.Terminate()
				}
				redis.Kill()
				s.discard(copied)
			}
		}},
		{name: "old primary made read-only, and left running", inject: func(s *stage) func() {
			old, promoted, since := s.db(), s.db().StartCopy(s.otherPort(), "--write-recovery-conf"), time.Now()
			old.Set("default_transaction_read_only", "on")
			s.db().AwaitReplay(promoted)
			s.disown(since)
			promoted.Do("SELECT pg_promote()")
			s.primary.Store(promoted)
			// One node must find the new primary at its start, and the other while it runs.
			s.nodes[0].Terminate()
			s.nodes[0].Start()
			return func() { s.traffic.Sweep(); s.discard(old) }
		}},
	}
}
