package e2e

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/users"
)

func TestEveryCheckerGivesTheSameAnswers(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"postgres", "memory", "redis", "redisbloom"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			conform(t, checker != "postgres", rig.CheckerFlags(t, checker)...)
		})
	}
}

// conform is what any checker must do, on any kind of Redis.
func conform(t *testing.T, filtered bool, flags ...string) (*rig.Database, *rig.Vacancy) {
	db, nats := rig.NewDatabase(t).Seeded(5000), rig.NewNATS(t)
	flags = append(flags, "--nats-url", nats.URL)
	t.Cleanup(func() {
		// A server that the test does not own is left as it was found.
		if at := slices.Index(flags, "redisbloom"); at >= 0 {
			db.Await("the slot to be free", "SELECT NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND active)", db.Name)
			db.Run("detach", flags[at+1:at+3]...).Want(0, "Redis keys")
		}
	})
	v := db.Serve(flags...)
	free, taken := verdict.NoFilter, verdict.NoFilter
	if filtered {
		free, taken = verdict.Absent, verdict.Maybe
		v.CatchUp()
	}
	traffic := (&rig.Traffic{Bound: time.Second, Nodes: []*rig.Vacancy{v}, Write: db.Writer()}).Start(t)
	seeded := slices.Collect(users.Generate(5000))
	v.Await("free", verdict.Available, free)
	v.Await(seeded[0], verdict.Taken, taken)

	if response, _ := v.Signup("Newcomer"); response.Status != http.StatusCreated || v.Check("newcomer").Available {
		t.Errorf("a signup got %+v, or its name stayed available", response)
	}
	if response, _ := v.Signup("NEWCOMER"); response.Status != http.StatusConflict {
		t.Errorf("a second signup got %+v", response)
	}
	bulk := rig.Names("bulk", 3000)
	db.Insert(bulk...)
	traffic.Committed(bulk...)
	db.Do("UPDATE users SET username = 'renamed' WHERE username = $1", seeded[1])
	v.Await("renamed", verdict.Taken, taken)
	v.Await(seeded[1], verdict.Available, taken)

	alike := db.Serve(append(flags, "--roles", "api", "--lookalikes", "letters,separators")...)
	alike.Await("free", verdict.Available, free)
	if r := alike.Check("new_c0rner"); r.Resembles != "newcomer" {
		t.Errorf("an imitation got %+v", r)
	}
	rig.Run(t, "check", "--url", alike.API, "renarned").Want(1, "resembles renamed")
	rig.Run(t, "check", "--url", alike.API, "--stored", "renamed").Want(0, "taken")
	alike.Terminate()

	results, err := v.AskAll([]string{"free", "x", seeded[2], "free"})
	rig.Must(t, err)
	for i, want := range []verdict.Status{verdict.Available, verdict.Invalid, verdict.Taken, verdict.Available} {
		if results[i].Status != want {
			t.Errorf("place %d of a batch got %+v", i, results[i])
		}
	}
	if !filtered {
		rig.Eventually(t, "some traffic", func() error { return rig.Expect(traffic.Take(t).Checks > 0, "none") })
		return db, v
	}
	v.Await("free", verdict.Available, verdict.Requested, "max_staleness=0")
	v.Command("rebuild").Want(0, "Generation 2")
	v.Await(seeded[1], verdict.Available, verdict.Absent)
	v.Command("verify").Want(0, "holds all")
	v.Holds(seeded[2:]...)

	nats.Pause()
	v.Await("free", verdict.Available, verdict.Stale)
	nats.Resume()
	if tally := traffic.Stop(); tally.ByFilter == 0 {
		t.Errorf("the filter never answered: %+v", tally)
	}
	return db, v
}
