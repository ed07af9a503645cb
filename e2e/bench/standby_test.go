package bench

import (
	"fmt"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

func BenchmarkStandby(b *testing.B) {
	db := filled(b, 100_000)
	follower := db.StartCopy(rig.Port(b), "--write-recovery-conf")
	serve := func(name string, flags ...string) *contender {
		v := db.Serve(append(flags, "--name", name)...)
		awaitLong(b, v)
		return &contender{name: name, url: v.API + "/v1/check", server: v}
	}
	primary, standby := serve("primary"), serve("standby", "--lookup-url", follower.URL)
	standby.server.AwaitReport(0, "look-ups go to --lookup-url")
	defer updateOthers(b, db, 1, 100_000)()
	race(b, rig.Value[[]string](db, "SELECT array_agg(username) FROM users"), 0, primary, standby)
	share := standby.server.Metric(`vacancy_lookups_total{server="lookup_url"}`) / standby.server.Metric("vacancy_lookups_total")
	targets := newTargets()
	targets.add("Look-ups that leave the primary", fmt.Sprintf("%.2f%%", 100*share), "at least 99%", share >= 0.99)
	show(newFigures("Look-ups on the", primary, standby), targets.figures)
	targets.print()
}
