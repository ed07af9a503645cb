package compat

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

// releasedDatabase returns a database whose users table the release has made.
func releasedDatabase(t *testing.T) *rig.Database {
	t.Helper()
	db := rig.NewDatabase(t)
	run(t, rig.Released.Binary(t), append([]string{"migrate"}, db.Flags()...)...).Want(0)
	run(t, rig.Released.Binary(t), append([]string{"seed"}, db.Flags("--users", "200")...)...).Want(0)
	db.Insert("Straße", "Zoë K", "θανος", "名前です")
	return db
}

// storedNames returns the names that Vacancy's own policy lets one ask about.
func storedNames(db *rig.Database) []string {
	return rig.Value[[]string](db, "SELECT array_agg(username) FROM users WHERE username ~ '^[a-zA-Z0-9._]+$'")
}

func wantSignup(t *testing.T, v *rig.Vacancy, name string, status int) {
	t.Helper()
	response, err := v.Signup(name)
	rig.Must(t, err)
	if response.Status != status {
		t.Errorf("the signup of %q got %v, want %d", name, rig.Refusal(response), status)
	}
}

// wantVerified has v's own build prove that every node holds every stored name.
func wantVerified(t *testing.T, v *rig.Vacancy) {
	t.Helper()
	var got rig.Outcome
	rig.Eventually(t, "a verdict on every node", func() error {
		got = v.Command("verify")
		return rig.Expect(got.Code != 2, got.Stdout+got.Stderr)
	})
	got.Want(0, "holds all")
}

func hasSnapshot(s admin.Status) bool {
	return s.Healthy && s.Worker.Snapshot != nil && s.Worker.Rebuilding == nil
}

// wantOneScan fails unless v's worker has scanned once, to the size that was chosen under the release.
func wantOneScan(t *testing.T, v *rig.Vacancy) {
	t.Helper()
	worker := v.AwaitStatus("a snapshot", func(s admin.Status) bool { return s.Worker.Snapshot != nil && s.Worker.Rebuilding == nil }).Worker
	if h := worker.Snapshot.Header; worker.Scans != 1 || h.Capacity != 300_000 || h.Rate != 0.002 {
		t.Errorf("the upgrade cost %d scans, and made %+v", worker.Scans, h)
	}
}

func chooseSize(v *rig.Vacancy) {
	v.Command("rebuild", "--capacity", "300000", "--false-positive-rate", "0.002", "--timeout", rig.Patience.String()).Want(0)
}

const publicationSQL = "SELECT oid || ':' || xmin || obj_description(oid, 'pg_publication') FROM pg_publication"

func TestAllThatTheReleaseStoredOpensWithOneScan(t *testing.T) {
	t.Parallel()
	db, redis := releasedDatabase(t), rig.NewRedis(t)
	flags := append(db.Flags("--data-dir", t.TempDir(), "--id", "only"), rig.RedisFlags("redis", redis.URL)...)
	old := rig.LaunchBinary(t, rig.Released.Binary(t), "serve", flags...).CatchUp()
	chooseSize(old)
	db.Insert("in.the.stream")
	wantSignup(t, old, "signed.up", http.StatusCreated)
	publication := rig.Value[string](db, publicationSQL)
	old.Terminate()
	db.Insert("in.the.slot")

	db.Run("migrate").Want(0)
	v := rig.Launch(t, "serve", flags...)
	v.Holds(storedNames(db)...)
	wantSignup(t, v, "Signed.Up", http.StatusConflict)
	wantVerified(t, v)
	wantOneScan(t, v)
	if now := rig.Value[string](db, publicationSQL); now != publication {
		t.Errorf("the upgrade replaced the publication %s with %s", publication, now)
	}
	if left := redis.Client.Keys(t.Context(), "*:v1:*").Val(); len(left) > 0 {
		t.Errorf("%q are left in Redis", left)
	}
}

// It follows the changelog's steps, but forgets one node.
func TestAFleetUpgradesUnderTrafficAndTheNodeLeftBehindAsksPostgres(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			db := releasedDatabase(t)
			flags := db.Flags(append(rig.CheckerFlags(t, checker), "--nats-url", rig.NewNATS(t).URL)...)
			serve := func(binary, roles string) *rig.Vacancy {
				return rig.LaunchBinary(t, binary, "serve", slices.Concat(flags, []string{"--roles", roles})...)
			}
			judge := func(node *rig.Vacancy, prefix string) *rig.Traffic {
				write := func(ctx context.Context, name string) error {
					_, err := db.Exec(ctx, "INSERT INTO users (username) VALUES ($1)", name)
					return err
				}
				return (&rig.Traffic{Bound: time.Second, Nodes: []*rig.Vacancy{node}, Write: write, Prefix: prefix, Rest: 50 * time.Millisecond}).Start(t)
			}
			oldWorker, oldNode := serve(rig.Released.Binary(t), "worker"), serve(rig.Released.Binary(t), "node,api").CatchUp()
			chooseSize(oldWorker)
			oldTraffic := judge(oldNode, "old.")
			oldTraffic.Sweep()

			oldWorker.Terminate()
			serve(rig.Binary(t), "worker")
			newNode := serve(rig.Binary(t), "node,api")
			newTraffic := judge(newNode, "new.")
			rig.Eventually(t, "the released node to fall back", func() error {
				result, err := oldNode.Ask("a.free.name")
				return rig.Expect(err == nil && result.Source == verdict.Postgres && result.Reason != verdict.Maybe, result)
			})
			newTraffic.Sweep()
			before := oldTraffic.Take(t)
			time.Sleep(2 * time.Second) // so that the names written meanwhile outlive the bound
			if after := oldTraffic.Halt(); after.Checks == 0 || after.ByFilter > 0 || before.Failed+after.Failed+newTraffic.Stop().Failed > 0 {
				t.Errorf("the released node gave %+v and then %+v", before, after)
			}
			wantOneScan(t, newNode)
		})
	}
}

func TestStatusNamesAWorkerOfTheReleaseThatKeepsTheSlot(t *testing.T) {
	t.Parallel()
	db := releasedDatabase(t)
	flags := db.Flags("--nats-url", rig.NewNATS(t).URL)
	rig.LaunchBinary(t, rig.Released.Binary(t), "serve", flags...).CatchUp()
	v := rig.Launch(t, "serve", flags...)
	holder := rig.Value[string](db, "SELECT active_pid::text FROM pg_replication_slots WHERE slot_name = $1", db.Name)
	v.AwaitReport(1, "Postgres process "+holder)
	v.Await("a.free.name", verdict.Available, verdict.Loading)
}

func TestDevOpensTheReleasesDataDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	old := rig.LaunchBinary(t, rig.Released.Binary(t), "dev", "--data-dir", dir, "--users", "100").CatchUp()
	wantSignup(t, old, "signed.up", http.StatusCreated)
	old.Terminate()

	v := rig.Launch(t, "dev", "--data-dir", dir, "--users", "100")
	defer v.Terminate()
	v.Holds("signed.up")
	v.AwaitStatus("the release's 101 names", func(s admin.Status) bool { return hasSnapshot(s) && s.Worker.Snapshot.Header.Names == 101 })
}
