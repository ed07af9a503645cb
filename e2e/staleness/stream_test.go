package staleness

import (
	"github.com/nats-io/nats.go/jetstream"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// behindTheNodes harms messages that the nodes have yet to read.
func behindTheNodes(name string, harm func(s *stage, stream jetstream.Stream, unread uint64)) fault {
	return fault{name: name, inject: func(s *stage) func() {
		resume, reconnect := s.stallRebuilds(), s.links["node to NATS"].Cut()
		unread := rig.Stream(s.t, s.js, deployment).CachedInfo().State.LastSeq + 1
		var stream jetstream.Stream
		rig.Eventually(s.t, "unread messages", func() error {
			stream = rig.Stream(s.t, s.js, deployment)
			return rig.Expect(stream.CachedInfo().State.LastSeq > unread+20, stream.CachedInfo().State)
		})
		harm(s, stream, unread)
		reconnect()
		return resume
	}}
}

func streamFaults() []fault {
	return []fault{
		behindTheNodes("stream purged", func(s *stage, stream jetstream.Stream, _ uint64) { rig.Must(s.t, stream.Purge(s.t.Context())) }),
		behindTheNodes("stream deleted", func(s *stage, _ jetstream.Stream, _ uint64) {
			rig.Must(s.t, s.js.DeleteStream(s.t.Context(), deployment))
		}),
		behindTheNodes("stream missing a middle message", func(s *stage, stream jetstream.Stream, seq uint64) {
			rig.Eventually(s.t, "a message with names", func() error {
				seq++
				raw, err := stream.GetMsg(s.t.Context(), seq)
				if err != nil {
					return err
				}
				m, err := wire.Decode[wire.Message](raw.Data)
				rig.Must(s.t, err)
				return rig.Expect(len(m.Keys) > 0, m)
			})
			rig.Must(s.t, stream.DeleteMsg(s.t.Context(), seq))
		}).in(sample),
		{name: "stream restored from an older copy", inject: func(s *stage) func() {
			nats := s.nats[0]
			older, remove := s.scratch()
			defer remove()
			nats.Terminate()
			rig.CopyDir(s.t, nats.Dir, older)
			nats.Start()
			s.traffic.Sweep()
			resume := s.stallRebuilds()
			nats.Pause()
			s.awaitWrites()
			nats.Kill()
			rig.CopyDir(s.t, older, nats.Dir)
			nats.Start()
			return resume
		}},
		{name: "snapshot deleted, and a node restarted", inject: func(s *stage) func() {
			resume := s.stallRebuilds()
			store, err := s.js.ObjectStore(s.t.Context(), deployment)
			rig.Must(s.t, err)
			rig.Eventually(s.t, "the snapshot to be deleted", func() error { return store.Delete(s.t.Context(), s.settle().Worker.Snapshot.Object) })
			s.nodes[0].Kill()
			s.nodes[0].Start()
			return resume
		}},
	}
}
