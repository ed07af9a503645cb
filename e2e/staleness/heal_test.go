package staleness

import (
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/services/admin"
)

// limit changes a stream's settings until it is undone.
func (s *stage) limit(stream string, change func(*jetstream.StreamConfig)) (undo func()) {
	before := rig.Stream(s.t, s.js, stream).CachedInfo().Config
	update := func(config jetstream.StreamConfig) {
		_, err := s.js.UpdateStream(s.t.Context(), config)
		rig.Must(s.t, err)
	}
	limited := before
	change(&limited)
	update(limited)
	return func() { update(before) }
}

// flood commits so many kilobytes of keys in one transaction, by updating a few long names.
func (s *stage) flood(kilobytes int) {
	s.db().Do("INSERT INTO accounts (name) SELECT 'flood' || lpad(i::text, 245, 'x') FROM generate_series(1, 100) i ON CONFLICT DO NOTHING")
	s.db().Do(strings.Repeat("UPDATE accounts SET part = part WHERE name BETWEEN 'flood' AND 'flooe';", kilobytes/25))
}

// restarts counts the slots that either worker has given up.
func (s *stage) restarts() float64 {
	return s.workers[0].Metric("vacancy_stream_restarts_total") + s.workers[1].Metric("vacancy_stream_restarts_total")
}

// stuckSlot is a fault that the workers must heal by giving up the slot.
func stuckSlot(name string, stick func(*stage) (undo func())) fault {
	return fault{name: name, inject: func(s *stage) func() {
		before := s.restarts()
		undo := stick(s)
		rig.Eventually(s.t, "the slot to be given up", func() error { return rig.Expect(s.restarts() > before, before) })
		return undo
	}}
}

func storageFaults() []fault {
	return []fault{
		stuckSlot("transaction larger than NATS has room for", func(s *stage) func() {
			undo := s.limit(deployment, func(c *jetstream.StreamConfig) {
				c.Discard, c.MaxBytes = jetstream.DiscardNew, int64(rig.Stream(s.t, s.js, deployment).CachedInfo().State.Bytes)+200<<10
			})
			s.flood(4000)
			return undo
		}).in(sample),
		{name: "NATS's disk full", inject: func(s *stage) func() { return s.nats[0].FillDisk() }},
		{name: "NATS sends an error that its client does not know", inject: func(s *stage) func() {
			s.nats[0].Reconfigure("max_control_line: 20")
			return func() {
				s.nats[0].Reconfigure("")
				rig.Eventually(s.t, "NATS to take connections", func() error { return rig.Expect(s.nodes[1].Metric("vacancy_nats_connected") == 1, 0) })
				s.js = rig.JetStream(s.t, s.nats[0].URL) // ours has closed for good
			}
		}},
		{name: "checkpoints fail", inject: func(s *stage) func() {
			undo := s.limit("OBJ_"+deployment, func(c *jetstream.StreamConfig) { c.MaxMsgSize = 1000 })
			s.flood(2000)
			s.nodes[1].AwaitStatus("a failure to store", func(status admin.Status) bool {
				last := len(status.Worker.Rebuilds) - 1
				return status.Worker.Problem.String() != "" || last >= 0 && status.Worker.Rebuilds[last].Error.String() != ""
			})
			return func() { undo(); s.requestRebuild() }
		}},
		{name: "stream purged past a waiting rebuild", inject: func(s *stage) func() {
			names := s.names(100)
			more, hangUp := s.transaction(insertSQL, names)
			s.requestRebuild()
			s.nodes[1].AwaitStatus("the rebuild to wait", func(status admin.Status) bool {
				return status.Worker.Rebuilding != nil && status.Worker.Rebuilding.Blocker != ""
			})
			last := rig.Stream(s.t, s.js, deployment).CachedInfo().State.LastSeq
			rig.Eventually(s.t, "its message to be purged", func() error {
				s.flood(600)
				first := rig.Stream(s.t, s.js, deployment).CachedInfo().State.FirstSeq
				return rig.Expect(first > last, first)
			})
			return func() { more("COMMIT"); s.traffic.Committed(names...); hangUp() }
		}},
	}
}

func settingFaults() []fault {
	return []fault{
		stuckSlot("row too large to send", func(s *stage) func() {
			name := s.traffic.NewName()
			s.db().Do("ALTER TABLE accounts ADD photo bytea COMPRESSION lz4")
			s.db().Do("INSERT INTO accounts (name, photo) VALUES ($1, repeat(repeat('x', 1000000), 550)::bytea)", name)
			s.traffic.Committed(name)
			return func() { s.db().Do("ALTER TABLE accounts DROP photo") }
		}).in(heavy),
		{name: "any standby may be the synchronous one", inject: func(s *stage) func() {
			s.db().Set("synchronous_standby_names", "*")
			return func() { s.db().Set("synchronous_standby_names", "") }
		}},
		{name: "Postgres refuses logins", inject: func(s *stage) func() {
			outside := rig.Connect(s.t, s.db().Cluster, "template1")
			outside.Do("ALTER DATABASE postgres ALLOW_CONNECTIONS false")
			outside.Do("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1", deployment)
			return func() { outside.Do("ALTER DATABASE postgres ALLOW_CONNECTIONS true"); outside.Close() }
		}},
		{name: "column renamed, and renamed back", tier: sample, inject: func(s *stage) func() {
			names := s.names(10)
			s.db().Do("ALTER TABLE accounts RENAME name TO handle")
			s.db().Do(strings.Replace(insertSQL, "(name)", "(handle)", 1), names)
			s.traffic.Committed(names...)
			s.nodes[1].AwaitStatus("status to say so", func(status admin.Status) bool { return status.State == health.Failing })
			return func() { s.db().Do("ALTER TABLE accounts RENAME handle TO name") }
		}},
	}
}
