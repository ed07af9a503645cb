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
	}{
		{"worker", func(s *stage) *rig.Process { return s.workers[0].Process }},
		{"node", func(s *stage) *rig.Process { return s.nodes[0].Process }},
		{"NATS", func(s *stage) *rig.Process { return s.nats[0].Process }},
	} {
		var prepare func(*stage)
		if victim.name == "worker" {
			prepare = func(s *stage) { s.lead() }
		}
		faults = append(faults, fault{victim.name + " killed", prepare, func(s *stage) func() {
			victim.process(s).Kill()
			return victim.process(s).Start
		}}, fault{victim.name + " paused", prepare, func(s *stage) func() {
			victim.process(s).Pause()
			return victim.process(s).Resume
		}}, fault{victim.name + " restarted", prepare, func(s *stage) func() {
			victim.process(s).Terminate()
			return victim.process(s).Start
		}})
	}
	return faults
}

func workerWakesLate() fault {
	return fault{"worker wakes after its standby took over", func(s *stage) { s.lead() }, func(s *stage) func() {
		s.workers[0].Pause()
		s.nodes[1].AwaitStatus("the standby to take over", func(status admin.Status) bool { return status.Worker.ID == "worker-2" && status.Worker.Active })
		s.workers[0].Resume()
		return nil
	}}
}

// leaderKilled needs a clustered stage.
func leaderKilled() fault {
	return fault{name: "NATS cluster's leader killed", inject: func(s *stage) func() {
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
