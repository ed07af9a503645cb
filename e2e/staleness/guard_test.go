package staleness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

// Each guard is disabled in a scratch copy of one file, which the compiler is
// given in place of the original. The suite must then fail.
func TestTheSuiteCatchesEachDisabledGuard(t *testing.T) {
	for _, guard := range []struct{ name, file, sound, disabled, fault string }{
		{"staleness check", "pkg/protocol/proof/proof.go", "r.State == Proven && r.Age <= bound", "r.State == Proven", "node to NATS cut"},
		{"chain check", "pkg/protocol/wire/message.go", "m.Prev != last.ID", "false", "missing a middle message"},
		{"source id", "pkg/postgres/catalog/state.sql", "concat_ws('|', rels, pub,", "concat_ws('|', pub,", "table given a filled partition"},
		{"no source id while updates are off", "pkg/postgres/catalog/state.sql", "FROM root CROSS JOIN pg_catalog.pg_publication p",
			`FROM root CROSS JOIN (SELECT oid, pubname, puballtables, pubinsert, pubtruncate, pubviaroot, true AS pubupdate, true AS pubdelete,
				0 AS xmin, 0 AS xmax FROM pg_catalog.pg_publication) p`, "renamed while updates are off"},
		{"own source", "pkg/protocol/columnkey/plan.go", "if slices.Contains(seen, c.Source)",
			"if (true || slices.Contains(seen, c.Source))", "nodes beside a copy"},
		{"any keys", "services/worker/decode_keys.go", "Value{Any: true}, true", "Value{}, false", "between tenants"},
		{"coverage only shrinks", "pkg/protocol/follow/replica.go", "Coverage.After(m)", "Coverage", "swapped by renaming|fewer columns"},
		{"witness", "pkg/protocol/publish/carry.go", "ok && witnessed", "ok && (true || witnessed)", "files restored"},
		{"read-only server", "pkg/postgres/pgurl/pgurl.go", "Writable: demand == wantReadWrite", "Writable: false", "made read-only"},
		{"xmin test", "pkg/protocol/remember/remember.go", "e.Xmin > max(floor, s.highest[e.Bucket%Buckets].Load())", "true", "delete waiting"},
		{"emptying when a worker takes the slot", "pkg/protocol/publish/batcher.go", "{ b.tracking = true }", "{ b.tracking, b.pending.Tracked = true, true }", "one backend killed"},
		{"cache id", "pkg/protocol/remember/remember.go", "p.Caches\n\t\t\tg.Empty(now)",
			"p.Caches; if s := g.state.Load(); s != nil { s.caches = p.Caches }", "detached concurrently"},
		{"standby's position", "pkg/postgres/standby/notes.go", "note.position <= s.position", "true", "lookup-url standby"},
		{"standby's timeline", "pkg/postgres/standby/timeline.go", "return t.streaming", "return min(t.streaming, 1)", "lookup-url standby"},
		{"proof for look-alikes", "pkg/check/suspects.go", "reason == verdict.Maybe,", "reading.State == proof.Proven,", "node to NATS cut"},
		{"spellings' own coverage", "pkg/protocol/wire/columns.go", " && slices.Contains(m.Spells, column.Source)", "", "without lookalikes"},
		{"the chain decides who must acknowledge", "services/node/sync.go", "r.Done(s.Reader.provers(r.Began))",
			`func() bool {
				_, known := s.Reader.provers(r.Began)
				return known && reflect.ValueOf(r.Round).Field(1).Len() >= len(s.Roster.Nodes())
			}()`, "no one hears report"},
		{"a mark voids older proofs", "pkg/protocol/rounds/rounds.go", "tokens.Void(first.at)", "", "slow writer of Redis"},
		{"renewal of plans", "pkg/postgres/lookup/send.go", "!s.PlansAge()", "true", "labels swapped"},
		{"snapshot-consistent scan", "services/worker/rebuild.go", "scan.Open(",
			`func(ctx context.Context, _, _ any, h wire.Header, _ func(string)) (*scan.Scan, error) {
				rows, err := scan.OpenNow(ctx, k.DB, 0)
				if err == nil {
					rows.Select(h.Coverage.Columns)
				}
				return rows, err
			}(`, "not visible"},
	} {
		t.Run(guard.name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("../..", guard.file))
			rig.Must(t, err)
			code, err := os.ReadFile(original)
			rig.Must(t, err)
			if strings.Count(string(code), guard.sound) != 1 {
				t.Fatalf("%s no longer has %q", guard.file, guard.sound)
			}
			if os.Getenv("VACANCY_GUARDS") == "" {
				t.Skip("`make guards` builds and runs this")
			}
			dir := t.TempDir()
			patched, overlay, binary := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "vacancy")
			replace, err := json.Marshal(map[string]map[string]string{"Replace": {original: patched}})
			rig.Must(t, err)
			rig.Must(t, os.WriteFile(overlay, replace, 0o600))
			mutant := strings.Replace(string(code), guard.sound, guard.disabled, 1)
			if strings.Contains(guard.disabled, "reflect.") {
				mutant = strings.Replace(mutant, "import (", `import ("reflect";`, 1)
			}
			rig.Must(t, os.WriteFile(patched, []byte(mutant), 0o600))
			if out, err := exec.Command("go", "build", "-ldflags=-w", "-overlay", overlay, "-o", binary, "../../services/vacancy").CombinedOutput(); err != nil {
				t.Fatalf("build: %v: %s", err, out)
			}

			suite := exec.Command(os.Args[0], "-test.run", "TestThePromiseHolds")
			if filepath.Ext(guard.file) == ".sql" { // the suite's own embedded node must read the same source ids
				suite = exec.Command("go", "test", "-vet=off", "-count=1", "-overlay", overlay, "-run", "TestThePromiseHolds")
			}
			suite.Env = append(os.Environ(), "VACANCY_TEST_BINARY="+binary, "VACANCY_FAULT="+guard.fault)
			out, err := suite.CombinedOutput()
			_, caught, found := strings.Cut(string(out), "THE PROMISE WAS BROKEN")
			if err == nil || !found {
				t.Fatalf("the suite did not notice:\n%s", out)
			}
			first, _, _ := strings.Cut(caught, ": ")
			t.Logf("under %q, the promise was broken%s", guard.fault, first)
		})
	}
}
