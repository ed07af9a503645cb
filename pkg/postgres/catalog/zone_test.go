package catalog_test

import (
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

func TestAConditionThatDependsOnTheSessionsZoneIsRefusedOutsideUTC(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(`CREATE DOMAIN moment AS timestamp; CREATE TABLE bans (name text, ends timestamp);
		CREATE TABLE t (name text PRIMARY KEY, plain timestamp, "Odd" moment, day date, zoned timestamptz, note text)`)
	ambiguous := []string{
		`plain > now()`, `NOW() < t.PLAIN`, `"Odd" > current_timestamp - interval '1 day'`, `plain > localtimestamp`, `plain > zoned`,
		`day >= current_date`, `plain BETWEEN '2020-01-01' AND now()`, `coalesce(plain, 'infinity') > clock_timestamp()`,
		`plain IS NULL OR plain > now() -- at time zone`, `plain > now() AT TIME ZONE 'UTC' AND "Odd" > now()`,
		`EXISTS (SELECT FROM bans WHERE bans.name = t.name AND ends > now())`,
	}
	settled := []string{
		`zoned > now()`, `plain IS NULL AND zoned > now()`, `plain > (now() AT TIME ZONE 'UTC')`, `plain at time zone 'Europe/Berlin' > now()`,
		`plain > timezone('utc', now())`, `plain > '2020-01-01'`, `plain::text <> $$now() $$ || note`, `plain > "Odd"`,
	}
	for zone, isUTC := range map[string]bool{"Europe/Berlin": false, "Europe/London": false, "Etc/UTC": true, "Africa/Abidjan": true} {
		pg.Do("ALTER DATABASE " + pg.Name + " SET timezone = '" + zone + "'")
		db := pg.Open(pg.URL)
		for i, where := range append(ambiguous, settled...) {
			_, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name", Where: where}})
			if (err == nil) != (isUTC || i >= len(ambiguous)) {
				t.Errorf("in %s, %s got %v", zone, where, err)
			} else if err != nil {
				rig.Contains(t, cure.Of(err), "AT TIME ZONE 'UTC'", "AT TIME ZONE '"+zone+"'")
			}
		}
	}
}

func TestALookUpIsVoidOnceItsSessionHasLeftUTC(t *testing.T) {
	pg := rig.NewDatabase(t)
	move := func(zone string) {
		pg.Do("ALTER DATABASE " + pg.Name + " SET timezone = '" + zone + "'")
		pg.Reset()
	}
	pg.Do("CREATE TABLE t (name text PRIMARY KEY, ends timestamp)")
	move("UTC")
	s, err := catalog.Describe(t.Context(), pg.Open(pg.URL), []table.Spec{{Table: "t", Column: "name", Where: "ends > now()"}})
	rig.Must(t, err)
	if rig.Voids(t, pg, s) {
		t.Error("it is void in UTC")
	}
	if move("Asia/Tokyo"); !rig.Voids(t, pg, s) {
		t.Error("it counts in Tokyo")
	}
}
