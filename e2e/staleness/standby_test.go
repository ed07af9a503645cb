package staleness

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// These nodes have no filter, so every answer rests on the server that it came from.
func TestThePromiseHoldsWithLookUpsOnAStandby(t *testing.T) {
	t.Parallel()
	const name = "lookup-url standby" // which VACANCY_FAULT matches for all of these faults
	if !chosen(t, name, sample) && !chosen(t, name, regular) {
		t.Skip("other faults are chosen")
	}
	db := rig.NewCluster(t, "wal_retrieve_retry_interval=100ms").Migrated()
	db.Do("CREATE DATABASE other TEMPLATE template0")
	other := rig.Connect(t, db.Cluster, "other").Migrated()
	copied, standby := db.StartCopy(rig.Port(t)), db.StartCopy(rig.Port(t), "--write-recovery-conf")
	cascaded := standby.StartCopy(rig.Port(t), "--write-recovery-conf")
	pooler, pooled := standby.Pooler()
	serve := func(url string) *rig.Vacancy {
		return db.Serve("--checker", "postgres", "--max-staleness", bound.String(), "--lookup-url", url)
	}
	nodes := []*rig.Vacancy{serve(standby.URL), serve(pooled), serve(cascaded.URL)}
	direct, throughPooler, onCascaded := nodes[:2], nodes[1:2], nodes[2:]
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
		tier          tier
		nodes         []*rig.Vacancy
		inject, heal  func()
	}{
		{"standby paused", "lagging", sample, direct,
			func() { standby.Do("SELECT pg_wal_replay_pause()") },
			func() { standby.Do("SELECT pg_wal_replay_resume()") }},
		{"standby delayed", "lagging", regular, direct,
			func() { standby.Set("recovery_min_apply_delay", "2s") },
			func() { standby.Set("recovery_min_apply_delay", "0") }},
		{"standby's pooler restarted", "failing", regular, throughPooler, pooler.Kill, pooler.Start},
		{"standby stopped", "failing", regular, direct, func() {
			rig.Must(t, standby.Cluster.Stop(syscall.SIGINT))
			await("not_streaming", onCascaded...)
		}, func() {
			rig.Must(t, standby.Cluster.Start(context.Background()))
			standby.Reset()
		}},
		{"standby promoted, with a standby of its own", "wrong_server", regular, nodes, func() {
			standby.Do("SELECT pg_promote()")
			keepPace(db, standby, 3*bound)
		}, nil},
	} {
		if !chosen(t, name, f.tier) {
			continue
		}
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

// keepPace has a promoted standby write WAL of its own, staying just short of the primary's position.
// By position alone, a server that follows it then looks like a good standby of the primary.
func keepPace(primary, promoted *rig.Database, period time.Duration) {
	const margin = 512 // bytes, which leaves room for the message's header and commit
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		goal := rig.Value[string](primary, "SELECT pg_current_wal_lsn()::text")
		promoted.Do(`SELECT pg_logical_emit_message(true, 'padding', repeat('x', gap))
			FROM (SELECT ($1::text::pg_lsn - pg_current_wal_insert_lsn())::int - $2::int) behind(gap) WHERE gap > 0`, goal, margin)
	}
}
