package compat

import (
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/verdict"
)

func TestEachBuildsNodeForgetsANameThatTheOthersWorkerSawFreed(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, release *rig.Release) {
		if !releasedHelp(t, release)["vacancy serve --remember-taken="] {
			t.Skip("this release remembers no names")
		}
		for _, pair := range mixedPairs(t, release) {
			t.Run(pair.name, func(t *testing.T) {
				t.Parallel()
				db := releasedDatabase(t, release)
				db.Insert("leaving")
				flags := []string{"--nats-url", rig.NewNATS(t).URL, "--remember-taken", "100"}
				rig.LaunchBinary(t, pair.worker, "serve", append(db.Flags(flags...), "--roles", "worker")...)
				node := rig.LaunchBinary(t, pair.node, "serve", append(db.Flags(flags...), "--roles", "api")...)

				node.Await("leaving", verdict.Taken, verdict.Remembered)
				db.Do("DELETE FROM users WHERE username = 'leaving'")
				if got := node.CatchUp().Check("leaving"); !got.Available {
					t.Errorf("the freed name got %+v", got)
				}
			})
		}
	})
}
