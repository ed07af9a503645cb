package check_test

import (
	"testing"
	"time"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/check"
	"github.com/vacancy/vacancy/pkg/config"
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

func TestOwnLeavesOutOneRow(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(`CREATE TABLE t (id int, name text); CREATE INDEX ON t (lower(name)); CREATE TABLE old (name text); INSERT INTO old VALUES ('mine');
		INSERT INTO t (name) SELECT unnest('{john,j0hn,paypai,paypal,Ann,ann,twin,twin,root,mine}'::text[])`)
	c, _ := checkerOn(t, pg, config.Namespace{Policy: bothRules, Reserved: []string{"root"}, Tables: []config.Table{
		{Table: "t", Column: "name", Match: "lower", IDColumn: "id"}, {Table: "old", Column: "name", Status: "held"},
	}}, "john", "j0hn", "paypai", "paypal", "ann", "twin", "root", "mine")
	for asked, want := range map[[2]string]verdict.Status{
		{"john", "john"}: verdict.Available, {"john", "John"}: verdict.Available, {"JOHN", "John"}: verdict.Available,
		{"john", "j0hn"}: verdict.Taken, {"john", "j0hn_"}: verdict.Lookalike, {"nobody", "john"}: verdict.Taken,
		{"paypal", "paypa1"}: verdict.Available, {"paypai", "paypaI"}: verdict.Lookalike, {"paypa1", "paypa1"}: verdict.Lookalike,
		{"Ann", "ANN"}: verdict.Taken, {"twin", "twin"}: verdict.Taken, {"mine", "mine"}: verdict.Held,
		{"root", "root"}: verdict.Available, {"root", "Root"}: verdict.Reserved, {"john", "root"}: verdict.Reserved,
	} {
		results, err := ask(t, c, check.Question{Bound: bound, Own: asked[0]}, asked[1])
		if err != nil || results[0].Status != want {
			t.Errorf("%s asks for %s: got %+v, %v; want %s", asked[0], asked[1], results, err, want)
		}
	}
	for _, q := range []check.Question{{Own: "john", Exclude: "1"}, {Own: "a\x00"}} {
		if _, err := c.Begin(t.Context(), q); err == nil {
			t.Errorf("%+v was accepted", q)
		}
	}
}

func TestANameWithACrowdOfLiveSpellingsIsRefused(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(`CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t SELECT 'ann' || repeat('!', n) FROM generate_series(1, 129) n;
		INSERT INTO t SELECT repeat('!', n / 40) || 'bob' || repeat('?', n % 40 + 1) FROM generate_series(1, 1100) n`)
	c, _ := checkerOn(t, pg, config.Namespace{Policy: bothRules, Tables: []config.Table{{Table: "t", Column: "name"}}})
	for _, want := range []verdict.Status{verdict.Lookalike, verdict.Available} {
		results, err := ask(t, c, check.Question{Bound: bound}, "ann", "bob")
		if err != nil || results[0].Status != want || results[1].Available {
			t.Errorf("got %+v, %v; want %s, and bob refused", results, err, want)
		}
		pg.Do("DELETE FROM t WHERE name = 'ann!' OR name ~ 'bob'")
	}
}
