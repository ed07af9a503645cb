package compat

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/verdict"
	"github.com/vacancy/vacancy/pkg/wire"
	"github.com/vacancy/vacancy/services/admin"
)

// sharedKeysRelease has namespaces and scopes, and one space of keys for them all.
var sharedKeysRelease = rig.Releases[1]

const namespacesFile = `
[namespaces.handles]
tables = [{ table = "accounts", column = "handle" }]

[namespaces.slugs]
tables = [{ table = "projects", column = "slug", scope-column = "tenant" }]
`

// place is somewhere that names are stored, and the query that asks about it.
type place struct {
	insertSQL string
	query     []string
}

var (
	handles   = place{"INSERT INTO accounts SELECT unnest($1::text[])", []string{"namespace=handles"}}
	slugs     = place{"INSERT INTO projects SELECT 7, unnest($1::text[])", []string{"namespace=slugs", "scope=7"}}
	elsewhere = place{"INSERT INTO projects SELECT 8, unnest($1::text[])", []string{"namespace=slugs", "scope=8"}}

	// Only another tenant has these.
	foreignNames = rig.Names("foreign", 200)
)

// namespaced is a deployment of two namespaces, one of them scoped.
type namespaced struct {
	t     *testing.T
	db    *rig.Database
	redis *rig.Redis // nil with the memory checker
	flags []string
}

func newNamespaced(t *testing.T, checker string, flags ...string) *namespaced {
	file := filepath.Join(t.TempDir(), "vacancy.toml")
	rig.Must(t, os.WriteFile(file, []byte(namespacesFile), 0o600))
	d := &namespaced{t: t, db: rig.NewDatabase(t)}
	d.db.Do("CREATE TABLE accounts (handle text PRIMARY KEY); CREATE TABLE projects (tenant int, slug text, PRIMARY KEY (tenant, slug))")
	d.db.Do(elsewhere.insertSQL, foreignNames)
	d.flags = d.db.Flags(append(flags, "--config", file)...)
	if checker == "redis" {
		d.redis = rig.NewRedis(t)
		d.flags = append(d.flags, rig.RedisFlags(checker, d.redis.URL)...)
	}
	return d
}

func (d *namespaced) serve(binary string, flags ...string) *rig.Vacancy {
	return rig.LaunchBinary(d.t, binary, "serve", slices.Concat(d.flags, flags)...)
}

// traffic writes to each namespace, and judges what node says of those names.
func (d *namespaced) traffic(node *rig.Vacancy, prefix string) (each []*rig.Traffic) {
	for _, p := range []place{handles, slugs} {
		write := func(ctx context.Context, name string) error {
			_, err := d.db.Exec(ctx, p.insertSQL, []string{name})
			return err
		}
		traffic := &rig.Traffic{
			Bound: time.Second, Nodes: []*rig.Vacancy{node}, Write: write, Prefix: prefix, Query: p.query, Rest: checkEvery,
		}
		each = append(each, traffic.Start(d.t))
	}
	return each
}

// checkEvery leaves processor time for the fleets of the other tests.
const checkEvery = 100 * time.Millisecond

// wantTaggedKeys fails unless v's filter tells tenants and namespaces apart, and has lost no name for it.
func (d *namespaced) wantTaggedKeys(v *rig.Vacancy) {
	d.t.Helper()
	for _, p := range []place{handles, slugs} {
		rig.Eventually(d.t, "another tenant's names to cost no query", func() error {
			results, err := v.AskAll(foreignNames, p.query...)
			if err != nil {
				return err
			}
			spared := slices.DeleteFunc(results, func(r verdict.Result) bool { return r.Source != verdict.Filter })
			return rig.Expect(len(spared) > len(foreignNames)*9/10, len(spared))
		})
	}
	v.Await(foreignNames[0], verdict.Taken, verdict.Maybe, elsewhere.query...)
	if d.redis != nil {
		prefix := "{" + d.db.Name + "}:v1:plain:"
		d.redis.Await("", "HGET", prefix+"tagged:meta", "columns")
		rig.Eventually(d.t, "the release's filter to leave Redis", func() error {
			left, err := d.redis.Client.Exists(d.t.Context(), prefix+"meta", prefix+"filter").Result()
			rig.Must(d.t, err)
			return rig.Expect(left == 0, left)
		})
	}
}

func announced(v *rig.Vacancy) wire.Header {
	announces := func(s admin.Status) bool {
		return s.Worker.Snapshot != nil && s.Worker.Rebuilding == nil
	}
	return v.AwaitStatus("a snapshot", announces).Worker.Snapshot.Header
}

// wantOneRebuild fails unless the only scan since before was the one that tagged the keys.
func wantOneRebuild(t *testing.T, worker *rig.Vacancy, before wire.Header) {
	t.Helper()
	after := announced(worker)
	if after.Generation != before.Generation+1 || before.Coverage != nil || after.Coverage == nil {
		t.Errorf("the snapshot went from %+v to %+v, want the next generation, with tagged keys", before, after)
	}
	if scans := worker.Metric("vacancy_rebuilds_total"); scans != 1 {
		t.Errorf("the upgrade cost %v scans, want 1", scans)
	}
}

func TestUpgradeOfSeveralNamespacesOpensWhatTheReleaseStoredAndScansOnce(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			d := newNamespaced(t, checker, "--data-dir", t.TempDir(), "--id", "only")
			store := func(name string) {
				d.db.Do(handles.insertSQL, []string{name})
				d.db.Do(slugs.insertSQL, []string{name})
			}
			const publicationSQL = "SELECT oid || ':' || xmin || obj_description(oid, 'pg_publication') FROM pg_publication"

			old := d.serve(sharedKeysRelease.Binary(t)).CatchUp(handles.query...)
			store("in.the.stream")
			before, publication := announced(old.CatchUp(handles.query...)), rig.Value[string](d.db, publicationSQL)
			old.Terminate()
			store("in.the.slot")

			v := d.serve(rig.Binary(t))
			d.wantTaggedKeys(v)
			store("after.the.upgrade")
			for _, p := range []place{handles, slugs} {
				v.CatchUp(p.query...)
				for _, name := range []string{"in.the.stream", "in.the.slot", "after.the.upgrade"} {
					v.Await(name, verdict.Taken, verdict.Maybe, p.query...)
				}
			}
			wantVerified(t, v)
			wantOneRebuild(t, v, before)
			if now := rig.Value[string](d.db, publicationSQL); now != publication {
				t.Errorf("the upgrade replaced the publication %s with %s", publication, now)
			}
		})
	}
}

func TestFleetOfSeveralNamespacesUpgradesUnderTrafficAndTheNodeLeftBehindAsksPostgres(t *testing.T) {
	t.Parallel()
	for _, layout := range fleetLayouts {
		t.Run(layout.name, func(t *testing.T) {
			t.Parallel()
			released, today := sharedKeysRelease.Binary(t), rig.Binary(t)
			d := newNamespaced(t, layout.checker, "--nats-url", rig.NewNATS(t).URL)
			oldWorker := d.serve(released, "--roles", layout.workerRoles)
			oldNode := d.serve(released, "--roles", layout.nodeRoles).CatchUp(handles.query...)
			before := announced(oldWorker)

			newNode := d.serve(today, "--roles", layout.nodeRoles)
			oldTraffic, newTraffic := d.traffic(oldNode, "old."), d.traffic(newNode, "new.")
			// A sweep waits for the filter to answer. The first lets some names be written for the second.
			for _, traffic := range slices.Concat(newTraffic, oldTraffic, newTraffic) {
				traffic.Sweep()
			}
			if serving := announced(newNode); serving.Scan != before.Scan {
				t.Errorf("the new node cost a scan: %+v replaced %+v", serving, before)
			}

			newWorker := d.serve(today, "--roles", layout.workerRoles)
			oldWorker.Terminate()
			d.wantTaggedKeys(newNode)
			for _, traffic := range oldTraffic {
				wantOnlyPostgres(t, oldNode, traffic)
			}
			for _, traffic := range newTraffic {
				if tally := traffic.Stop(); tally.Failed > 0 {
					t.Errorf("the new node's checks failed: %+v", tally)
				}
			}
			wantOneRebuild(t, newWorker, before)
		})
	}
}

// wantOnlyPostgres waits until node's last proof has run out, and fails if its filter answers
// in the next bound, or if any answer so far was wrong. It ends the traffic.
func wantOnlyPostgres(t *testing.T, node *rig.Vacancy, traffic *rig.Traffic) {
	t.Helper()
	rig.Eventually(t, "the released node to fall back", func() error {
		result, err := node.Ask("a.free.name", traffic.Query...)
		if err != nil {
			return err
		}
		return rig.Expect(result.Source == verdict.Postgres && result.Reason != verdict.Maybe, result)
	})
	gather := func(atLeast time.Duration) (tally rig.Tally) {
		began := time.Now()
		rig.Eventually(t, "checks of the released node", func() error {
			tally.Add(traffic.Take(t))
			return rig.Expect(tally.Checks > 0 && time.Since(began) >= atLeast, tally)
		})
		return tally
	}
	earlier := traffic.Take(t)
	earlier.Add(gather(0)) // one request may have been under way since before the fallback
	tally := gather(traffic.Bound)
	tally.Add(traffic.Halt())
	if tally.FellBack != tally.Checks || earlier.Failed+tally.Failed > 0 {
		t.Errorf("the released node gave %+v and then %+v, want every later answer from Postgres", earlier, tally)
	}
}
