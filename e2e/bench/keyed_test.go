package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/services/admin"
)

const (
	tenants, sharedSlugs, slugsOfEach = 10_000, 1_000, 20

	inHandles   = "namespace=handles"
	handlesFile = "[namespaces.handles]\ntables = [{ table = 'users', column = 'username' }]\n"
	slugsFile   = "[namespaces.slugs]\ntables = [{ table = 'projects', column = 'slug', scope-column = 'tenant' }]\n"
)

func inTenant(tenant int) []string { return []string{"namespace=slugs", fmt.Sprint("scope=", tenant)} }

func BenchmarkKeyedColumns(b *testing.B) {
	release := rig.Released
	today, released := rig.Binary(b), release.Binary(b)
	db := filled(b, 100_000)
	// A step that has no factor in common with the number of slugs gives a tenant no slug twice.
	db.Do(fmt.Sprintf(`CREATE TABLE projects AS SELECT tenant, 'slug.' || (abs(hashint4(tenant)::int8) + 37 * i) %% %d AS slug
		FROM generate_series(0, %d) tenant, generate_series(1, %d) i`, sharedSlugs, tenants-1, slugsOfEach))
	db.Do("ALTER TABLE projects ADD PRIMARY KEY (tenant, slug)")
	db.Do("VACUUM (ANALYZE) projects")

	// The target is close to the noise between rounds, and between two processes of one build. So there are many of both.
	var all []*contender
	serve := func(name, binary, text string) {
		file := filepath.Join(b.TempDir(), "vacancy.toml")
		rig.Must(b, os.WriteFile(file, []byte(text), 0o600))
		v := rig.LaunchBinary(b, binary, "serve", "--database-url", db.URL, "--name", fmt.Sprint("keyed", len(all)), "--config", file)
		awaitLong(b, v, inHandles)
		all = append(all, &contender{name: name, url: v.API + "/v1/check", queries: []string{inHandles}, server: v})
	}
	for range 3 {
		serve(fmt.Sprint("plain, ", release), released, handlesFile)
		serve("plain", today, handlesFile)
		serve(fmt.Sprint("both namespaces, ", release), released, handlesFile+slugsFile)
		serve("both namespaces", today, handlesFile+slugsFile)
	}
	raceFor(b, 35, 400*time.Millisecond, rig.Value[[]string](db, "SELECT array_agg(username) FROM users"), 0, all...)
	plainBefore, plain, bothBefore, both := all[0].pooled(all), all[1].pooled(all), all[2].pooled(all), all[3].pooled(all)
	for _, c := range all {
		if c.server != both.server {
			c.server.Terminate()
		}
	}

	targets := newTargets()
	targets.atLeast(fmt.Sprint("plain ÷ the same on ", release), plain.over(plainBefore), 0.95)
	targets.atLeast(fmt.Sprint("both namespaces ÷ the same on ", release), both.over(bothBefore), 0.95)
	share := freeSlugsReachingPostgres(b, both.server)
	targets.add("Free slugs that reach Postgres", fmt.Sprintf("%.3f%%", 100*share), "under 0.5%", share < 0.005)
	tally := checkHandlesWhileSlugsRebuild(b, db, both.server)
	measured := fmt.Sprintf("%s of %s", whole(float64(tally.FellBack)), whole(float64(tally.Checks)))
	targets.add("Handles that fall back while the slugs are rebuilt", measured, "none", tally.FellBack == 0)
	unanswered := tally.Refused + tally.Failed
	targets.add("Requests for handles that fail meanwhile", fmt.Sprint(unanswered), "none", unanswered == 0)
	show(newFigures("Checks of handles", plainBefore, plain, bothBefore, both), targets.figures)
	targets.print()
}

// freeSlugsReachingPostgres asks every tenant for a tenth of the slugs, and every slug of a tenth of the tenants.
// It leaves out none of either, since one false positive on an "any" key affects a whole tenant or slug.
func freeSlugsReachingPostgres(b *testing.B, v *rig.Vacancy) (share float64) {
	const batch = sharedSlugs / 10
	slugs := rig.Names("slug", sharedSlugs)
	v.CatchUp(inTenant(0)...)
	var free, reached, taken float64
	for tenant := range tenants {
		from := tenant * batch % sharedSlugs
		results, err := v.AskAll(slugs[from:from+batch], inTenant(tenant)...)
		rig.Must(b, err)
		for _, r := range results {
			switch {
			case !r.Available:
				taken++
			case r.Source == verdict.Postgres:
				free, reached = free+1, reached+1
			default:
				free++
			}
		}
	}
	if taken == 0 {
		b.Fatal("no slug was taken, so these are not the names that the tenants hold")
	}
	return reached / free
}

// checkHandlesWhileSlugsRebuild rewrites the table of slugs several times, and returns what checks of handles saw.
func checkHandlesWhileSlugsRebuild(b *testing.B, db *rig.Database, v *rig.Vacancy) rig.Tally {
	traffic := &rig.Traffic{
		Bound: time.Second, Nodes: []*rig.Vacancy{v}, Write: db.Writer(), Query: []string{inHandles}, Rest: time.Millisecond,
	}
	traffic.Start(b)
	for range 5 {
		before := v.AwaitFleet(1).Worker.Snapshot.Header.Generation
		db.Do("VACUUM FULL projects")
		v.AwaitStatus("a rebuild", func(s admin.Status) bool {
			return s.Worker.Snapshot != nil && s.Worker.Snapshot.Header.Generation > before
		})
		v.CatchUp(inTenant(0)...)
	}
	return traffic.Stop()
}
