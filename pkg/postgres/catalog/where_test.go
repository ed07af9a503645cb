package catalog_test

import (
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

func TestATimeThatWouldFreezeIsRefusedHoweverItIsSpelled(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(`CREATE DOMAIN moment AS timestamptz; CREATE TYPE mood AS ENUM ('now', 'later');
		CREATE TABLE t (name text PRIMARY KEY, since timestamptz, day date, m moment, mood mood, note text, "it's" text, now_$a$ int)`)
	db := pg.Open(pg.URL)
	try := func(where string) error {
		_, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name", Where: where}})
		return err
	}
	for _, where := range []string{
		`since <= 'now'`, `since <= ' NOW '`, `since <= timestamp 'now'`, `since <= CAST('now' AS timestamptz(0))`, `m <= 'now'`,
		`since <= E'n\157w'`, `since <= U&'n\006Fw'`, `since <= U&'n!006Fw' UESCAPE '!'`, `since <= $$now$$`, `since <= $x$now$x$`,
		"since <= 'n'\n 'ow'", `day < 'tomorrow'`, `since > 'yesterday 10:00'`, `since::time < 'now'`,
		`day = ANY ('{2020-01-01,to\day}')`, `since <@ '[2020-01-01,now)'::tstzrange`, `since < date_trunc('day', 'now'::timestamp)`,
		"-- it's\n since <= 'now'", `/* it's */ "it's" = 'now' AND now_$a$ = 1 AND note <> E'\'' AND since <= 'now'`,
	} {
		if err := try(where); err == nil {
			t.Errorf("%s was accepted", where)
		} else {
			rig.Contains(t, cure.Line(err), "now()")
		}
	}
	for _, where := range []string{
		`since <= now()`, `day <= current_date`, `since <= 'now'::text::timestamptz`, `since > '2020-01-01' AND since < 'infinity'`,
		`note = 'now'`, `mood = 'now'`, `note <> $$it's now$$`, `since IS NULL -- and not 'now'`, `since > now() - interval '1 day'`,
	} {
		if err := try(where); err != nil {
			t.Errorf("%s: %v", where, err)
		}
	}
}
