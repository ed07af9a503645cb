package staleness

import (
	"slices"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/services/admin"
)

func processFaults() (faults []fault) {
	for _, victim := range []struct {
		name    string
		process func(*stage) *rig.Process
		prepare func(*stage)
		killed  tier
	}{
		{name: "worker", process: func(s *stage) *rig.Process { return s.workers[0].Process },
			prepare: func(s *stage) { s.lead() }, killed: sample},
		{name: "node", process: func(s *stage) *rig.Process { return s.nodes[0].Process }},
		{name: "NATS", process: func(s *stage) *rig.Process { return s.nats[0].Process }},
	} {
		faults = append(faults,
			fault{name: victim.name + " killed", tier: victim.killed, prepare: victim.prepare, inject: func(s *stage) func() {
				victim.process(s).Kill()
				return victim.process(s).Start
			}},
			fault{name: victim.name + " paused", prepare: victim.prepare, inject: func(s *stage) func() {
				victim.process(s).Pause()
				return victim.process(s).Resume
			}},
			fault{name: victim.name + " restarted", prepare: victim.prepare, inject: func(s *stage) func() {
				victim.process(s).Terminate()
				return victim.process(s).Start
			}})
	}
	return faults
}

func workerWakesLate() fault {
	return fault{name: "worker wakes after its standby took over", prepare: func(s *stage) { s.lead() }, inject: func(s *stage) func() {
		s.workers[0].Pause()
		s.nodes[1].AwaitStatus("the standby to take over", func(status admin.Status) bool { return status.Worker.ID == "worker-2" && status.Worker.Active })
		s.workers[0].Resume()
		return nil
	}}
}

// leaderKilled needs a clustered stage.
func leaderKilled() fault {
	return fault{name: "NATS cluster's leader killed", tier: sample, inject: func(s *stage) func() {
		var leader *rig.NATS
		rig.Eventually(s.t, "a leader", func() error {
			name := rig.Stream(s.t, s.js, deployment).CachedInfo().Cluster.Leader
			at := slices.IndexFunc(s.nats, func(n *rig.NATS) bool { return slices.Contains(n.Args, name) })
			leader = s.nats[max(at, 0)]
			return rig.Expect(at >= 0, name)
		})
		leader.Kill()
		// The other two must carry the fleet.
		return func() { s.traffic.Sweep(); leader.Start() }
	}}
}
