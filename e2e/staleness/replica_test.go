package staleness

import (
	"context"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// These nodes have no filter, so every answer rests on the server that it came from.
func TestThePromiseHoldsWithLookUpsOnAReplica(t *testing.T) {
	t.Parallel()
	if chosen, err := regexp.MatchString(os.Getenv("VACANCY_FAULT"), "replica"); !chosen {
		t.Skip("VACANCY_FAULT chooses others", err)
	}
	db := rig.NewCluster(t).Migrated()
	db.Do("CREATE DATABASE other TEMPLATE template0")
	other := rig.Connect(t, db.Cluster, "other").Migrated()
	copied, standby := db.StartCopy(rig.Port(t)), db.StartCopy(rig.Port(t), "--write-recovery-conf")
	pooler, pooled := standby.Pooler()
	serve := func(url string) *rig.Vacancy {
		return db.Serve("--checker", "postgres", "--max-staleness", bound.String(), "--lookup-url", url)
	}
	nodes := []*rig.Vacancy{serve(standby.URL), serve(pooled)}
	strays := []*rig.Vacancy{serve(other.URL), serve(copied.URL)}
	traffic := (&rig.Traffic{Bound: bound, Nodes: append(strays, nodes...), Write: db.Writer(), Rest: 60 * time.Millisecond}).Start(t)
	await := func(reasons string, nodes ...*rig.Vacancy) {
		t.Helper()
		for _, v := range nodes {
			before := v.AwaitStatus("a report", func(s admin.Status) bool { return len(s.Nodes) > 0 }).Nodes[0].Lookups
			v.AwaitStatus("look-ups to be "+reasons, func(s admin.Status) bool {
				l := s.Nodes[0].Lookups
				return l.Unused == "" && reasons == "" && l.ByURL > before.ByURL || l.Unused != "" && strings.Contains(reasons, l.Unused)
			})
		}
	}
	await("wrong_server", strays...)

	for _, f := range []struct {
		name, reasons string
		nodes         []*rig.Vacancy
		inject, heal  func()
	}{
		{"replica paused", "lagging", nodes, func() { standby.Do("SELECT pg_wal_replay_pause()") }, func() { standby.Do("SELECT pg_wal_replay_resume()") }},
		{"replica delayed", "lagging", nodes, func() { standby.Set("recovery_min_apply_delay", "2s") }, func() { standby.Set("recovery_min_apply_delay", "0") }},
		{"replica's pooler restarted", "failing", nodes[1:], pooler.Kill, pooler.Start},
		{"replica stopped", "failing", nodes, func() { rig.Must(t, standby.Cluster.Stop(syscall.SIGINT)) }, func() {
			rig.Must(t, standby.Cluster.Start(context.Background()))
			standby.Reset()
		}},
		{"replica promoted", "wrong_server", nodes, func() { standby.Do("SELECT pg_promote()") }, nil},
	} {
		await("", nodes...)
		traffic.Take(t)
		began := time.Now()
		f.inject()
		await(f.reasons, f.nodes...)
		time.Sleep(time.Until(began.Add(3 * bound))) // or a missing name would be excused
		healed := time.Now()
		if f.heal != nil {
			f.heal()
			await("", nodes...)
		}
		tally := traffic.Take(t)
		if tally.Refused+tally.Failed > 0 || tally.Checks == 0 {
			t.Errorf("%s: got %+v", f.name, tally)
		}
		tally.FirstFallback = time.Time{}
		results.add(f.name, tally, began, time.Since(healed))
	}
	for _, v := range strays {
		if l := v.Status().Nodes[0].Lookups; *l != (wire.LookupReport{Unused: "wrong_server", Detail: l.Detail, ByPrimary: l.ByPrimary}) {
			t.Errorf("a URL to the wrong database was used: %+v", l)
		}
	}
	traffic.Halt()
}
