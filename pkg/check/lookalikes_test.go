package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/mtibben/confusables"
	"pgregory.net/rapid"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/config"
	"github.com/vacancy/vacancy/pkg/names/lookalike"
	"github.com/vacancy/vacancy/pkg/names/verdict"
)

var bothRules = config.Policy{Lookalikes: []string{"letters", "separators"}}

func TestALookalikeFollowsTheNamespacesOtherRules(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(`CREATE TABLE t (id int PRIMARY KEY, name text, gone bool DEFAULT false); CREATE UNIQUE INDEX ON t (lower(name));
		INSERT INTO t VALUES (7, 'paypal'), (8, 'ali'), (9, 'Modern'), (10, 'rnodern'), (11, 'r00t'), (12, 'bIue');
		INSERT INTO t VALUES (13, 'lost', true); CREATE TABLE old (name text); INSERT INTO old VALUES ('kept-aside')`)
	c, _ := checkerOn(t, pg, config.Namespace{Policy: bothRules, Reserved: []string{"root"}, Tables: []config.Table{
		{Table: "t", Column: "name", IDColumn: "id", Where: "NOT gone"}, {Table: "old", Column: "name", Status: "held"},
	}}, "paypal", "ali", "modern", "rnodern", "r00t", "biue", "lost", "kept-aside")
	for _, want := range []struct {
		name      string
		question  check.Question
		status    verdict.Status
		resembles string
	}{
		{name: " paypa1", status: verdict.Lookalike, resembles: "paypal"},
		{name: "pay_pa1", status: verdict.Lookalike, resembles: "paypal"},
		{name: "modem", status: verdict.Lookalike, resembles: "Modern"},
		{name: "blue", status: verdict.Lookalike, resembles: "bIue"},
		{name: "keptaside", status: verdict.Lookalike, resembles: "kept-aside"},
		{name: "all", status: verdict.Available}, // which finds ali, in case it is stored as aLI
		{name: "l0st", status: verdict.Available},
		{name: "PayPal", status: verdict.Taken},
		{name: "rnodern", status: verdict.Taken},
		{name: "root", status: verdict.Reserved},
		{name: "kept-aside", status: verdict.Held},
		{name: "paypa1", question: check.Question{Exclude: "7"}, status: verdict.Available},
		{name: "paypa1", question: check.Question{Exclude: "8"}, status: verdict.Lookalike, resembles: "paypal"},
		{name: "rnodern", question: check.Question{Exclude: "10"}, status: verdict.Available},
		{name: "rnodern", question: check.Question{Stored: true}, status: verdict.Lookalike, resembles: "Modern"},
		{name: "paypal", question: check.Question{Stored: true}, status: verdict.Taken},
	} {
		for _, want.question.Bound = range []time.Duration{bound, 0} {
			results, err := ask(t, c, want.question, "free", want.name)
			rig.Must(t, err)
			if r := results[1]; r.Status != want.status || r.Resembles != want.resembles || !results[0].Available {
				t.Errorf("got %+v, want %+v", results, want)
			}
		}
	}
	pg.Do("DELETE FROM t WHERE id = 7")
	results, err := ask(t, c, check.Question{Bound: bound}, "paypa1", "free")
	rig.Must(t, err)
	if !results[0].Available || results[0].Source != verdict.Postgres || results[1].Source != verdict.Filter {
		t.Errorf("once the name is freed, got %+v", results)
	}
}

// confusablesOf returns, by skeleton, every character that the table gives it.
func confusablesOf() map[string][]string {
	table := map[string][]string{"rn": {"rn"}}
	for r := range rune(0x20000) {
		if drawn := confusables.Skeleton(string(r)); unicode.IsGraphic(r) && !unicode.IsSpace(r) && len(drawn) <= 2 {
			table[drawn] = append(table[drawn], string(r))
		}
	}
	return table
}

func TestEveryImitationIsFoundAndEveryLookalikeIsOne(t *testing.T) {
	table, rules := confusablesOf(), lookalike.Named(bothRules.Lookalikes)
	kinds := rapid.OneOf(
		rapid.StringMatching(`[A-Za-z][a-z]{2,5}[-_.]?[A-Za-z][a-z]{1,4}[0-9]?`), rapid.StringMatching(`[almoirn]{3,4}`),
		rapid.StringMatching(`[а-я]{3,7}`), rapid.StringMatching(`[α-ρ]{3,6}`))
	var stored []string
	for seed := range 600 {
		stored = append(stored, kinds.Example(seed))
	}
	imitation := rapid.Custom(func(t *rapid.T) (typed string) {
		original := rapid.SampledFrom(stored).Draw(t, "original")
		for i, r := range original {
			choices := table[confusables.Skeleton(string(r))]
			switch {
			case strings.ContainsRune("-_.", r):
				choices = []string{"-", "_", ".", ""}
			case len(choices) == 0, i == 0 && r > unicode.MaxASCII, rapid.Bool().Draw(t, "kept"): // one letter shows the script
				choices = []string{string(r)}
			}
			typed += rapid.SampledFrom(choices).Draw(t, "character")
		}
		return typed
	})
	for _, match := range []string{"exact", "lower"} {
		t.Run(match, func(t *testing.T) {
			pg := rig.NewDatabase(t)
			pg.Do(fmt.Sprintf("CREATE TABLE t (name text); CREATE INDEX ON t (%s)", map[string]string{"exact": "name", "lower": "lower(name)"}[match]))
			pg.Do("INSERT INTO t SELECT unnest($1::text[])", stored)
			tables := []config.Table{{Table: "t", Column: "name", Match: match}}
			c, _ := checkerOn(t, pg, config.Namespace{Policy: bothRules, Tables: tables}, stored...)
			rapid.Check(t, func(r *rapid.T) {
				names := []string{kinds.Draw(r, "any name"), imitation.Draw(r, "imitation"), imitation.Draw(r, "another")}
				filtered, err := ask(t, c, check.Question{Bound: bound}, names...)
				rig.Must(t, err)
				unfiltered, err := ask(t, c, check.Question{}, names...)
				rig.Must(t, err)
				for i, got := range filtered {
					alike := slices.DeleteFunc(slices.Clone(stored), func(s string) bool { return got.Resembles == "" || !rules.Alike(names[i], s) })
					switch {
					case got.Status != unfiltered[i].Status || got.Resembles != unfiltered[i].Resembles:
						r.Fatalf("got %+v with the filter, and %+v without", got, unfiltered[i])
					case i > 0 && got.Status != verdict.Lookalike && got.Status != verdict.Taken:
						r.Fatalf("missed %+q: %+v", names[i], got)
					case got.Status == verdict.Lookalike && !slices.Contains(alike, got.Resembles):
						r.Fatalf("got %+v, and it is like only %q", got, alike)
					}
				}
			})
		})
	}
}
