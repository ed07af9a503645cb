package staleness

import (
	"context"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

// followWithin is how soon the confirming query must follow a change to what it means.
const followWithin = 2 * time.Second

// Renaming an enum's labels changes which rows hold their names, and touches none of them.
func TestThePromiseHoldsWhenAnEnumsLabelsAreSwapped(t *testing.T) {
	t.Parallel()
	const name = "enum's labels swapped"
	if !chosen(t, name, sample) {
		t.Skip("other faults are chosen")
	}
	db := rig.NewCluster(t)
	db.Do("CREATE TYPE standing AS ENUM ('active', 'pending'); CREATE TABLE guests (name text PRIMARY KEY, state standing)")
	freed, held := rig.Names("freed", 50), rig.Names("held", 50)
	db.Do("INSERT INTO guests SELECT unnest($1::text[]), 'active'::standing UNION SELECT unnest($2::text[]), 'pending'", freed, held)
	serve := func(flags ...string) *rig.Vacancy {
		return db.Serve(append(flags, "--table", "guests", "--column", "name", "--where", "state = 'active'", "--max-staleness", bound.String())...)
	}
	nodes := []*rig.Vacancy{serve("--remember-taken", "1000"), serve("--checker", "postgres")}
	nodes[0].Await(freed[0], verdict.Taken, verdict.Remembered)
	nodes[1].Await(freed[0], verdict.Taken, verdict.NoFilter)

	began := time.Now()
	db.Do("ALTER TYPE standing RENAME VALUE 'active' TO 'old'; ALTER TYPE standing RENAME VALUE 'pending' TO 'active'")
	for time.Since(began) < followWithin {
		for _, node := range nodes {
			node.Check(freed[0]) // which gives the cache its chance to learn something wrong
		}
		time.Sleep(20 * time.Millisecond)
	}
	traffic := (&rig.Traffic{Bound: bound, Nodes: nodes, Write: func(ctx context.Context, name string) error {
		_, err := db.Exec(ctx, "INSERT INTO guests VALUES ($1, 'active')", name)
		return err
	}}).Start(t)
	traffic.Committed(held...)
	time.Sleep(3 * bound) // or a missing name would be excused
	for _, node := range nodes {
		if r := node.Check(freed[0]); !r.Available {
			t.Errorf(`THE PROMISE WAS BROKEN by a false "taken": %+v`, r)
		}
	}
	tally := traffic.Halt()
	if tally.Checks == 0 {
		t.Errorf("got %+v", tally)
	}
	results.add(name, tally, began, 0)
}
