package compat

import (
	"net/http"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// releasedDatabase returns a database whose users table the release has made.
func releasedDatabase(t *testing.T, release *rig.Release) *rig.Database {
	t.Helper()
	db := rig.NewDatabase(t)
	run(t, release.Binary(t), append([]string{"migrate"}, db.Flags()...)...).Want(0)
	run(t, release.Binary(t), append([]string{"seed"}, db.Flags("--users", "200")...)...).Want(0)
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

// stored identifies the things that an upgrade must use as it finds them.
type stored struct {
	Scan                     wire.ID
	Publication, RedisUpload string
}

func TestUpgradeCarriesOnFromWhatTheReleaseStoredWithoutAScan(t *testing.T) {
	t.Parallel()
	eachRelease(t, upgradeServer)
}

func upgradeServer(t *testing.T, release *rig.Release) {
	for _, checker := range []string{"memory", "redis"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			db := releasedDatabase(t, release)
			flags := db.Flags("--data-dir", t.TempDir(), "--id", "only")
			var redis *rig.Redis
			if checker == "redis" {
				redis = rig.NewRedis(t)
				flags = append(flags, rig.RedisFlags(checker, redis.URL)...)
			}
			identify := func(v *rig.Vacancy) (s stored) {
				s.Scan = v.AwaitStatus("a healthy fleet", hasSnapshot).Worker.Snapshot.Header.Scan
				s.Publication = rig.Value[string](db, "SELECT oid || ':' || xmin FROM pg_publication WHERE pubname = $1", db.Name)
				if redis != nil {
					upload, err := redis.Client.HGet(t.Context(), "{"+db.Name+"}:v1:plain:meta", "build").Result()
					rig.Must(t, err)
					s.RedisUpload = upload
				}
				return s
			}

			old := rig.LaunchBinary(t, release.Binary(t), "serve", flags...).CatchUp()
			db.Insert("in.the.stream")
			wantSignup(t, old, "signed.up", http.StatusCreated)
			before := identify(old.CatchUp())
			old.Terminate()
			db.Insert("in.the.slot")

			db.Run("migrate").Want(0)
			v := rig.Launch(t, "serve", flags...)
			v.Holds(storedNames(db)...)
			wantSignup(t, v, "Signed.Up", http.StatusConflict)
			wantSignup(t, v, "after.the.upgrade", http.StatusCreated)
			wantVerified(t, v)
			if after := identify(v); after != before {
				t.Errorf("the upgrade replaced %+v with %+v", before, after)
			}
			if scans := v.Metric("vacancy_rebuilds_total"); scans != 0 {
				t.Errorf("the upgrade cost %v scans", scans)
			}
			if slots := rig.Value[int](db, "SELECT count(*) FROM pg_replication_slots WHERE database = $1", db.Name); slots != 1 {
				t.Errorf("there are %d slots, want the release's alone", slots)
			}
			if redis != nil {
				// It puts the key back, so it was not answering from other keys of its own.
				rig.Must(t, redis.Client.Del(t.Context(), "{"+db.Name+"}:v1:plain:meta").Err())
				redis.Await("", "HGET", "{"+db.Name+"}:v1:plain:meta", "build")
			}
		})
	}
}

// This restarts Postgres, so a scan is due.
func TestDevOpensTheReleasesDataDirectory(t *testing.T) {
	t.Parallel()
	eachRelease(t, upgradeDev)
}

func upgradeDev(t *testing.T, release *rig.Release) {
	dir := t.TempDir()
	old := rig.LaunchBinary(t, release.Binary(t), "dev", "--data-dir", dir, "--users", "100").CatchUp()
	wantSignup(t, old, "signed.up", http.StatusCreated)
	old.Terminate()

	v := rig.Launch(t, "dev", "--data-dir", dir, "--users", "100")
	defer v.Terminate()
	v.Holds("signed.up")
	v.AwaitStatus("the release's 101 names", func(s admin.Status) bool { return hasSnapshot(s) && s.Worker.Snapshot.Header.Names == 101 })
}

func hasSnapshot(s admin.Status) bool { return s.Healthy && s.Worker.Snapshot != nil }
