package staleness

import (
	"fmt"
	"syscall"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
)

// renameSQL gives the rows with the names $1 the names $2.
const renameSQL = "UPDATE accounts SET name = new FROM unnest($1::text[], $2::text[]) AS names (old, new) WHERE name = old"

// updateFaults rename rows while the publication carries only inserts.
func updateFaults() []fault {
	const publish = "ALTER PUBLICATION " + deployment + " SET (publish = 'insert, truncate%s')"
	return []fault{
		{name: "renamed while updates are off, for a lost key", tier: sample, inject: func(s *stage) func() {
			old, renamed := s.names(100), s.names(100)
			s.db().Do(insertSQL, old)
			s.db().Do("ALTER TABLE tokens REPLICA IDENTITY NOTHING")
			s.db().Await("updates to be turned off", "SELECT NOT pubupdate FROM pg_publication")
			s.db().Do(renameSQL, old, renamed)
			s.traffic.Committed(renamed...)
			return func() { s.db().Do("ALTER TABLE tokens REPLICA IDENTITY DEFAULT") }
		}},
		{name: "updates turned off and on again around a rename", inject: func(s *stage) func() {
			old, renamed := s.names(100), s.names(100)
			s.db().Do(insertSQL, old)
			resume := s.stallRebuilds()
			more, hangUp := s.transaction(fmt.Sprintf(publish, ""))
			defer hangUp()
			more(renameSQL, old, renamed)
			more(fmt.Sprintf(publish, ", update, delete"))
			more("COMMIT")
			s.traffic.Committed(renamed...)
			return resume
		}},
	}
}

// handOverFaults need a temporary slot.
func handOverFaults() []fault {
	lead := func(s *stage) { s.lead() }
	return []fault{
		{name: "worker hands its slot to the spare", tier: sample, costs: nothing, prepare: lead, inject: func(s *stage) func() {
			s.workers[0].Terminate()
			return s.workers[0].Start
		}},
		{name: "worker killed in the middle of a hand-over", prepare: lead, inject: func(s *stage) func() {
			s.workers[1].Pause()
			rig.Must(s.t, s.workers[0].Signal(syscall.SIGTERM))
			const parked = "SELECT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1)"
			s.db().Await("the position to be parked", parked, slot.ParkedName(deployment))
			s.awaitWrites()
			resume := s.stallRebuilds()
			s.workers[0].Kill()
			s.workers[1].Resume()
			return func() { resume(); s.workers[0].Start() }
		}},
		{name: "both workers stopped, and rows renamed", costs: aScan, prepare: lead, inject: func(s *stage) func() {
			old, renamed := s.names(100), s.names(100)
			s.db().Do(insertSQL, old)
			s.workers[1].Terminate()
			s.workers[0].Terminate()
			s.db().Do(renameSQL, old, renamed)
			s.traffic.Committed(renamed...)
			return func() { s.workers[0].Start(); s.workers[1].Start() }
		}},
	}
}
