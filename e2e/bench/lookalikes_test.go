package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/names/verdict"
	"github.com/vacancy/vacancy/pkg/postgres/users"
)

func BenchmarkLookalikes(b *testing.B) {
	db := filled(b, 1_000_000)
	serve := func(name string, flags ...string) *contender {
		server := db.Serve(append(flags, "--name", name, "--table", "users", "--column", "username")...)
		awaitLong(b, server)
		return &contender{name: name, server: server, url: server.API + "/v1/check"}
	}
	plain, letters, both := serve("plain"), serve("letters", "--lookalikes", "letters"), serve("both", "--lookalikes", "letters,separators")
	raceFor(b, 3*rounds, round/2, shuffledNames(db), 0, plain, letters, both)
	figures, targets := newFigures("", plain, letters, both), newTargets()
	targets.atLeast("letters ÷ plain", letters.over(plain), 0.9)
	targets.atLeast("both ÷ plain", both.over(plain), 0.6)

	share := func(what string, asked, all int) {
		percent := 100 * float64(asked) / float64(all)
		targets.add("With both, "+what+" that cost a statement", fmt.Sprintf("%.1f%%", percent), "at most 20%", percent <= 20)
	}
	var asked, avoided int
	for _, r := range both.results {
		asked, avoided = asked+int(r.FalsePositives), avoided+int(r.Avoided)
	}
	share("free names of 12 random letters", asked, asked+avoided)
	handles := slices.Collect(users.Generate(30_000))[20_000:]
	asked = 0
	for batch := range slices.Chunk(handles, verdict.MaxBatch) {
		results, err := both.server.AskAll(batch)
		rig.Must(b, err)
		asked += len(slices.DeleteFunc(results, func(r verdict.Result) bool { return r.Source == verdict.Filter }))
	}
	share("free names such as `"+handles[0]+"`", asked, len(handles))

	// Each takes the path with no filter, where every spelling is an index look-up.
	const lookups = "SELECT idx_scan FROM pg_stat_user_indexes WHERE indexrelname = 'users_username_key'"
	scans := func() int {
		for _, c := range []*contender{plain, letters, both} {
			c.server.Terminate() // a session reports its counts when it ends
		}
		db.Await("the sessions to end", "SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name LIKE 'vacancy%'")
		return rig.Value[int](db, lookups)
	}
	const repeats = 200
	before := scans()
	both.server.Start()
	for range repeats {
		_, err := both.server.AskAll([]string{strings.Repeat("l", 255)}, "max_staleness=0")
		rig.Must(b, err)
	}
	each := (scans() - before) / repeats
	targets.add("Index look-ups for 255 `l`s, with no filter", whole(float64(each)), "the limit, and the name", each <= lookalike.MaxSpellings+1)
	show(figures)
	publish(b, "lookalikes", targets.figures)
	targets.print()
}
