package staleness

import (
	"testing"
	"time"

	"github.com/vacancy/vacancy/e2e/link"
	"github.com/vacancy/vacancy/internal/rig"
)

// A stage has several namespaces, and so tagged keys. One unscoped namespace has a single source id, which other code checks.
func TestThePromiseHoldsWithUntaggedKeys(t *testing.T) {
	t.Parallel()
	const name = "untagged keys, beside a copy and then with a filled partition"
	if !chosen(t, name, regular) {
		t.Skip("other faults are chosen")
	}
	db := rig.NewCluster(t)
	db.Do(tableSQL("accounts"))
	flags := []string{"--table", "accounts", "--column", "name", "--max-staleness", bound.String(), "--audit-rate", "0"}
	flags = append(flags, "--nats-url", rig.NewConfiguredNATS(t, "").URL)
	node := db.Serve(flags...).CatchUp()
	copied := db.StartCopy(rig.Port(t))
	stray := rig.Launch(t, "serve", append(db.Flags(flags...), "--database-url", copied.URL, "--roles", "api")...)
	// Once it is cut off from the catalogs, only the probes can tell this node of a new source.
	cable, throughCable := link.ToDatabase(t, db)
	cutOff := rig.Launch(t, "serve", append(db.Flags(flags...), "--database-url", throughCable, "--roles", "api")...).CatchUp()

	began := time.Now()
	judge := func(names []string, nodes ...*rig.Vacancy) rig.Tally {
		traffic := (&rig.Traffic{Bound: bound, Nodes: nodes}).Start(t)
		traffic.Committed(names...)
		time.Sleep(3 * bound) // or a missing name would be excused
		tally := traffic.Halt()
		if tally.Checks == 0 {
			t.Errorf("got %+v", tally)
		}
		return tally
	}
	names := rig.Names("unstreamed", 100)
	copied.Do(insertSQL, names)
	tally := judge(names, stray)

	db.Do("CREATE TABLE filled (LIKE accounts INCLUDING ALL)")
	db.Do("INSERT INTO filled (part, name) SELECT 1, unnest($1::text[])", names)
	_, err := db.Session().Exec(t.Context(), "BEGIN; SELECT txid_current()") // which stalls rebuilds
	rig.Must(t, err)
	cable.Cut()
	db.Do("ALTER TABLE accounts ATTACH PARTITION filled FOR VALUES IN (1)")
	tally.Add(judge(names, node, cutOff))
	results.add(name, tally, began, 0)
}
