package bench

import (
	"fmt"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func BenchmarkReplica(b *testing.B) {
	db := filled(b, 100_000)
	standby := db.StartCopy(rig.Port(b), "--write-recovery-conf")
	serve := func(name string, flags ...string) *contender {
		v := db.Serve(append(flags, "--name", name)...)
		awaitLong(b, v)
		return &contender{name: name, url: v.API + "/v1/check", server: v}
	}
	primary, replica := serve("primary"), serve("replica", "--lookup-url", standby.URL)
	replica.server.AwaitReport(0, "look-ups go to --lookup-url")
	defer updateOthers(b, db, 1, 100_000)()
	race(b, rig.Value[[]string](db, "SELECT array_agg(username) FROM users"), 0, primary, replica)
	share := replica.server.Metric(`vacancy_lookups_total{server="lookup_url"}`) / replica.server.Metric("vacancy_lookups_total")
	targets := newTargets()
	targets.row("Look-ups that leave the primary", fmt.Sprintf("%.2f%%", 100*share), "at least 99%", verdictOn(share >= 0.99))
	publish(b, "replica", newFigures("Look-ups on the", primary, replica), targets)
}
