package staleness

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// columnFaults befall the slugs, and should leave the other columns their filter.
func columnFaults() []fault {
	return []fault{
		{name: "rows moved between tenants", tier: sample, inject: (*stage).moveRows},
		{name: "two tables swapped by renaming, and swapped back", inject: (*stage).swapTables},
		{name: "a worker with fewer columns in between", inject: (*stage).leadWithFewerColumns},
		{name: "a worker without lookalikes in between", inject: (*stage).leadWithoutLookalikes},
	}
}

// watchTenant judges names that have just been committed in a tenant.
func (s *stage) watchTenant(tenant string, names []string) *rig.Traffic {
	traffic := (&rig.Traffic{
		Bound: bound, Nodes: s.nodes, Embedded: []rig.Asker{s.embedded},
		Query: []string{"namespace=slug", "scope=" + tenant}, Rest: bound / 2,
	}).Start(s.t)
	traffic.Committed(names...)
	return traffic
}

// moveRows makes each kind of update that gives a tenant a name. In a wide row, a value of
// over 24 bytes is TOASTed, and an update that leaves it alone is streamed without it.
func (s *stage) moveRows() (heal func()) {
	const rows, wide = 10, 3000
	insert := func(tenant string, padding int, names []string) {
		s.db().Do("INSERT INTO orgs (tenant, padding, slug) SELECT $1, repeat('x', $2), unnest($3::text[])", tenant, padding, names)
	}
	move := func(tenant string, names []string) {
		s.db().Do("UPDATE orgs SET tenant = $1 WHERE tenant = 'away' AND slug = ANY ($2)", tenant, names)
	}
	before := s.settle().Worker.AnyKeys

	narrow := s.names(rows)
	insert("away", 0, narrow)
	move("home", narrow)
	s.slugs.Committed(narrow...)

	// This tenant's free names all go to Postgres from now on, so it cannot be the traffic's.
	tenant, long := fmt.Sprint("tenant", s.next()), rig.Names(fmt.Sprintf("toasted.%020d", s.next()), rows)
	insert("away", wide, long)
	move(tenant, long)
	toastedNames := s.watchTenant(tenant, long)

	longTenant, renamed := fmt.Sprintf("tenant.%030d", s.next()), s.names(rows)
	insert(longTenant, wide, rig.Names("was", rows))
	s.db().Do("UPDATE orgs SET slug = ($2::text[])[split_part(slug, '.', 2)::int + 1] WHERE tenant = $1", longTenant, renamed)
	toastedScope := s.watchTenant(longTenant, renamed)

	return func() {
		toastedScope.Stop() // which waits for the filter to answer in that tenant
		if tally := toastedNames.Halt(); tally.Checks == 0 {
			s.t.Errorf("the tenant with TOASTed names got no answer: %+v", tally)
		}
		if !s.t.Failed() {
			s.nodes[1].AwaitStatus(`the "any" keys`, func(status admin.Status) bool { return status.Worker.AnyKeys >= before+2*rows })
		}
	}
}

// swapTables has a copy stand in for orgs, while the original gains rows that no session
// forwards. Once it is back, it has the source id under which it was scanned.
func (s *stage) swapTables() (heal func()) {
	const swap = `LOCK orgs, aside; INSERT INTO aside SELECT * FROM orgs ON CONFLICT DO NOTHING;
		ALTER TABLE orgs RENAME TO passing; ALTER TABLE aside RENAME TO orgs; ALTER TABLE passing RENAME TO aside`
	s.db().Do("CREATE TABLE aside (LIKE orgs INCLUDING ALL); ALTER PUBLICATION " + deployment + " ADD TABLE aside")
	resume, walsender, names := s.stallRebuilds(), s.walsender(), s.names(100)
	s.db().Do(swap)
	s.awaitWalsenderAfter(walsender)
	s.db().Do("INSERT INTO aside (slug) SELECT unnest($1::text[])", names)
	s.awaitConfirmed()
	s.db().Do(swap)
	s.slugs.Committed(names...)
	return func() {
		s.traffic.Sweep() // with no rebuild, so by the old filter
		resume()
		s.db().Do("DROP TABLE aside")
	}
}

// leadWithFewerColumns gives the slot for a while to a worker that knows nothing of slugs.
func (s *stage) leadWithFewerColumns() (heal func()) {
	config := filepath.Join(s.t.TempDir(), "fewer.toml")
	s.writeConfig(config)
	names := s.names(100)
	resume := s.leadAs(config, func() {
		s.db().Do("INSERT INTO orgs (slug) SELECT unnest($1::text[])", names)
		s.slugs.Committed(names...)
	})
	return func() {
		s.traffic.Sweep() // with no rebuild, so by the old filter
		resume()
	}
}

// leadWithoutLookalikes gives it to one that forwards every column, and no spellings.
func (s *stage) leadWithoutLookalikes() (heal func()) {
	config := filepath.Join(s.t.TempDir(), "plain.toml")
	text, err := os.ReadFile(s.config)
	rig.Must(s.t, err)
	rig.Must(s.t, os.WriteFile(config, bytes.Replace(text, []byte("lookalikes"), []byte("# lookalikes"), 1), 0o600))
	s.traffic.Unspelled.Store(true)
	names := []string{s.traffic.NewName(), s.traffic.NewName()}
	resume := s.leadAs(config, func() {
		s.db().Do(insertSQL, names)
		s.traffic.Committed(names...)
	})
	return func() {
		resume()
		s.nodes[1].AwaitStatus("whole directories", func(status admin.Status) bool {
			return !slices.ContainsFunc(status.Nodes, func(n wire.NodeReport) bool { return n.NoDirectory.String() != "" })
		})
		s.settle()
		s.traffic.Unspelled.Store(false)
		rig.Must(s.t, s.traffic.Imitate(s.nodes[1].CatchUp(), names))
	}
}

// leadAs gives the slot to a worker with other settings, until something has been written. Rebuilds are stalled until resume is called.
func (s *stage) leadAs(config string, write func()) (resume func()) {
	other := rig.Launch(s.t, "serve", "--config", config, "--id", "other", "--roles", "worker", "--database-url", s.db().URL,
		"--nats-url", s.nats[0].URL, "--nats-replicas", fmt.Sprint(len(s.nats)), "--max-staleness", bound.String())
	reconnect := s.links["worker to Postgres"].Cut()
	s.nodes[1].AwaitStatus("it to lead", func(status admin.Status) bool { return status.Worker.ID == "other" && status.Worker.Active })
	if s.temporary { // the cut has lost the slot's position, so a rebuild must end before they are stalled
		s.traffic.Sweep()
	}
	resume = s.stallRebuilds()
	write()
	s.awaitConfirmed()
	reconnect()
	other.Terminate()
	return resume
}
