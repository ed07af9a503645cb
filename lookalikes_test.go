package vacancy_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vacancy/vacancy"
	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
)

// twins are characters that may stand for each other, or nearly. The empty one leaves a separator out.
var twins = [][]string{
	{"l", "1", "I", "i", "L", "\u04cf", "\u0406", "\u00ed"}, {"o", "0", "O", "\u043e", "\u039f"}, {"m", "rn", "M", "\u041c", "\u043c"},
	{"v", "\u03bd", "\u039d", "N", "n", "\u03b7", "H", "h", "\u043d"}, {"w", "vv", "W", "\u0448"}, {"a", "A", "\u0430", "\u03b1", "4", "\u00e1"},
	{"-", "_", ".", "", "--", "\u2010"}, {" ", "  ", "\u3164", "\u200d", ""}, {"\u30ab", "\u529b"}, {"ss", "\u00df", "s", "SS"}, {"d", "cl", "D"},
}

// spell picks a twin from each of some sets.
func spell(random *rand.Rand, sets []int, faithful float64) (name string) {
	for _, set := range sets {
		choices := twins[set]
		if random.Float64() < faithful {
			choices = choices[:1]
		}
		name += choices[random.IntN(len(choices))]
	}
	return "x" + name
}

func TestEveryAnswerAgreesWithBruteForce(t *testing.T) {
	t.Parallel()
	for i, seed := range rig.Seeds(t, 4) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := vacancy.Config{Table: "t", Column: "name", Match: []string{"exact", "lower", "lower-input", "exact"}[i], Protect: "verified"}
		config.Lookalikes = [][]string{{"letters", "separators"}, {"letters"}, {"letters", "separators"}, {"separators"}}[i]
		rules := lookalike.Named(config.Lookalikes)
		rules.Uncased = config.Match == "lower-input"
		var stored, typed []string
		for range 150 {
			sets := make([]int, 2+random.IntN(6))
			for i := range sets {
				sets[i] = random.IntN(len(twins))
			}
			stored = append(stored, strings.TrimSpace(spell(random, sets, 0.6)))
			typed = append(typed, spell(random, sets, 0.8), spell(random, sets, 0.5), "real"+spell(random, sets, 0.8), spell(random, sets[1:], 1))
		}
		db := rig.NewDatabase(t)
		db.Do("CREATE TABLE t (id serial PRIMARY KEY, name text, verified bool); CREATE INDEX ON t (name); CREATE INDEX ON t (lower(name))")
		const insert = "INSERT INTO t (name, verified) SELECT name, n % 3 = 1 FROM unnest($1::text[]) WITH ORDINALITY names (name, n)"
		db.Do(insert, stored[:75])
		config.DatabaseURL, config.Name = db.URL, db.Name
		checker, err := vacancy.Open(t.Context(), config)
		rig.Must(t, err)
		rig.Must(t, checker.WaitForFilter(t.Context()))
		db.Do(insert, stored[75:])
		inserted := time.Now()

		var results []vacancy.Result
		rig.Eventually(t, "answers under a proof of the streamed names", func() (err error) {
			age := time.Since(inserted)
			results, err = checker.CheckAll(t.Context(), typed)
			unproven := func(r vacancy.Result) bool { return r.Reason != "absent" && r.Reason != "maybe" || r.Staleness >= age }
			return cmp.Or(err, rig.Expect(!slices.ContainsFunc(results, unproven), "an unproven answer"))
		})
		counts := map[vacancy.Status]int{}
		for _, r := range results {
			var alike []string
			for at, name := range stored {
				if shown := strings.TrimSpace(r.Name); rules.Alike(shown, name) || at%3 == 0 && lookalike.Near(shown, name) {
					alike = append(alike, name)
				}
			}
			counts[r.Status]++
			if r.Available && len(alike) > 0 || r.Status == vacancy.Lookalike && !slices.Contains(alike, r.Resembles) {
				t.Errorf("VACANCY_SEED=%d, %s: got %+v, and it is like %+q", seed, config.Match, r, alike)
			}
		}
		rig.Must(t, rig.Expect(counts[vacancy.Available] > 20 && counts[vacancy.Lookalike] > 20, counts))
		rig.Must(t, checker.Close())
	}
}
