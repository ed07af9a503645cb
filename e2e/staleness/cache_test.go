package staleness

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/admin"
)

const freeSQL = "DELETE FROM members WHERE name = ANY ($1)"

// members adds names to a partition, and waits until every cache has them.
func (s *stage) members(part int) (names []string, forget func()) {
	names = s.names(5)
	s.db().Do("INSERT INTO members (part, name) SELECT $1, unnest($2::text[])", part, names)
	return names, s.churn.remember(names...)
}

// attachMembers gives members a partition that has so many rows already.
func (s *stage) attachMembers(rows int) {
	s.db().Do("CREATE TABLE members_1 (LIKE members INCLUDING DEFAULTS)")
	s.db().Do("INSERT INTO members_1 (part, id) SELECT 1, -i FROM generate_series(1, $1) i", rows)
	s.db().Do("ALTER TABLE members ATTACH PARTITION members_1 FOR VALUES IN (1)")
	s.traffic.Sweep()
}

func cacheFaults() []fault {
	return []fault{
		{name: "delete waiting for a synchronous standby", tier: sample, inject: func(s *stage) func() {
			names, forget := s.members(0)
			release := s.db().HangCommit(freeSQL, names)
			return func() { release(); s.churn.record(time.Now(), names...); forget() }
		}},
		{name: "one backend killed, which rewinds transaction ids", inject: func(s *stage) func() {
			names, forget := s.members(0)
			// With nothing to write the WAL out, these transactions leave no trace.
			s.writes.Lock()
			reconnect := s.links["worker to Postgres"].Cut()
			s.dropWalsender()
			writer := rig.Value[int](s.db(), "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
			s.db().Do("CHECKPOINT")
			rig.Must(s.t, syscall.Kill(writer, syscall.SIGSTOP))
			s.db().Do("DO $$ BEGIN FOR i IN 1..5000 LOOP PERFORM txid_current(); ROLLBACK; END LOOP; END $$")
			for _, asker := range s.askers() {
				_, err := asker.AskAll(names, inMembers, "max_staleness=1ns")
				rig.Must(s.t, err)
			}
			rig.Must(s.t, syscall.Kill(writer, syscall.SIGKILL))
			s.db().Await("recovery", "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'walwriter' AND pid <> $1)", writer)
			s.db().Reset()
			s.writes.Unlock()
			s.db().Do(freeSQL, names)
			s.churn.record(time.Now(), names...)
			reconnect()
			return forget
		}},
		{name: "partition detached concurrently", prepare: func(s *stage) { s.attachMembers(0) }, inject: func(s *stage) func() {
			names, forget := s.members(1)
			_, hangUp := s.transaction("SELECT FROM members") // which keeps the detach half done
			detached := make(chan error)
			go func() {
				_, err := s.db().Exec(context.Background(), "ALTER TABLE members DETACH PARTITION members_1 CONCURRENTLY")
				detached <- err
			}()
			s.db().Await("the rows to vanish", "SELECT bool_or(inhdetachpending) FROM pg_inherits")
			s.churn.record(time.Now(), names...)
			return func() {
				forget()
				hangUp()
				rig.Must(s.t, <-detached)
				s.db().Do("DROP TABLE members_1")
			}
		}},
		{name: "million-row delete", tier: heavy, prepare: func(s *stage) { s.attachMembers(1_000_000) }, inject: func(s *stage) func() {
			names, forget := s.members(1)
			s.db().Do("DELETE FROM members WHERE part = 1")
			s.churn.record(time.Now(), names...)
			return func() { forget(); s.db().Do("DROP TABLE members_1") }
		}},
		{name: "a worker that sends no changes", inject: func(s *stage) func() {
			forget, leave := s.freeUnder("silent", "the worker sends no changes")
			return func() { forget(); leave() }
		}},
	}
}

// freeUnder gives the slot to another worker, frees some remembered names, and waits for status to report as given.
func (s *stage) freeUnder(id, report string) (forget, leave func()) {
	names, forget := s.members(0)
	other := s.launch("--id", id, "--roles", "worker", "--database-url", s.db().URL,
		"--nats-url", s.nats[0].URL, "--nats-replicas", fmt.Sprint(len(s.nats)))
	reconnect := s.links["worker to Postgres"].Cut()
	s.nodes[1].AwaitStatus("it to lead", func(status admin.Status) bool { return status.Worker.ID == id && status.Worker.Active })
	s.db().Do(freeSQL, names)
	s.churn.record(time.Now(), names...)
	s.nodes[1].AwaitReport(0, report)
	return forget, func() { other.Terminate(); reconnect() }
}
