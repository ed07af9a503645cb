package e2e

import (
	"slices"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/fleet/health"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
	"github.com/vacancy/vacancy/services/admin"
)

func TestEveryCheckerFindsEveryKindOfImitation(t *testing.T) {
	t.Parallel()
	for _, checker := range []string{"memory", "redis", "postgres"} {
		t.Run(checker, func(t *testing.T) {
			t.Parallel()
			db := rig.NewDatabase(t)
			db.Do(`CREATE TABLE t (id serial PRIMARY KEY, org int DEFAULT 1, name char(40), verified bool, UNIQUE (org, name));
				INSERT INTO t (name) SELECT unnest(ARRAY['MaryJaneQuill', 'global-login-form-tool', U&'\0441\043E\0440', 'ann lee', 'winifred'])`)
			flags := tableT("--scope-column", "org", "--lookalikes", "letters,separators", "--protect", "verified")
			v := db.Serve(append(rig.CheckerFlags(t, checker), flags...)...)
			v.AwaitStatus("the spellings", func(s admin.Status) bool {
				return slices.ContainsFunc(s.Nodes, func(n wire.NodeReport) bool { return n.DirectoryBytes > 0 })
			})
			want := func(status verdict.Status, names ...string) {
				t.Helper()
				for _, name := range names {
					for _, staleness := range []string{"max_staleness=1s", "max_staleness=0"} {
						got, other := v.Check(name, "scope=1", staleness), v.Check(name, "scope=2", staleness)
						if got.Status != status || !other.Available {
							t.Errorf("got %+v, want %s; and in another scope, %+v", got, status, other)
						}
					}
				}
			}
			want(verdict.Lookalike, "maryjanequill", "global_login_form_tool", "globalloginformtool", "cop", "ann  lee", "ann\u3164lee")
			edits := []string{"w1nifred", "vvinifred", "w\u00ednifred", "winnifred", "@winifred", "realwinifred"}
			want(verdict.Available, edits...)
			db.Do("UPDATE t SET verified = true")
			want(verdict.Lookalike, edits...)
			rig.Run(t, "check", "--url", v.API, "--scope", "1", "--own", "winifred", "realwinifred").Want(0)
			db.Do("DELETE FROM t")
			want(verdict.Available, "maryjanequill", "cop", "realwinifred")
		})
	}
}

func TestABadProtectIsRefusedByName(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(rig.PlainTable)
	refusal(t, db, tableT("--protect", "id < 9")...).Want(2, "--lookalikes")
	refusal(t, db, tableT("--protect", "famous", "--lookalikes", "letters")...).Want(2, "try --protect", "famous")
	refusal(t, db, tableT("--protect", "now() > 'today'", "--lookalikes", "letters")...).Want(2, "--protect has the time")
}

func TestANodeReadsTheSpellingsThatNoWorkerSendsOrThatAPoolerHides(t *testing.T) {
	t.Parallel()
	db := rig.NewDatabase(t)
	db.Do(rig.PlainTable + "INSERT INTO t VALUES (1, 'MaryJaneQuill')")
	node := db.Fleet(rig.NewNATS(t).URL, 1, 1, tableT()...).AddNode("--lookalikes", "letters")
	node.AwaitStatus("the warning", func(s admin.Status) bool { return warns(s, health.NoDirectory) })
	node.Await("maryjanequill", verdict.Lookalike, verdict.Maybe)
	_, pooler := db.Pooler()
	pooled := db.Serve(tableT("--checker", "postgres", "--lookalikes", "letters", "--database-url", pooler)...)
	pooled.Await("maryjanequill", verdict.Lookalike, verdict.NoFilter)
}
