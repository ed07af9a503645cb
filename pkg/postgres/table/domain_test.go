package table_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// mixtures returns domain in every mixture of cases.
func mixtures(domain string) []string {
	all := []string{""}
	for _, r := range domain {
		var longer []string
		for _, start := range all {
			longer = append(longer, start+string(r), start+string(unicode.ToUpper(r)))
		}
		all = slices.Compact(longer)
	}
	return all
}

// confirmed runs the confirming statement of s, after prefix, as a look-up would.
func confirmed[T any](t *testing.T, conn *pgx.Conn, s *table.Deployment, prefix string, names []string) []T {
	t.Helper()
	for name, value := range table.ConfirmSettings() {
		_, err := conn.Exec(t.Context(), "SELECT set_config($1, $2, false)", name, value)
		rig.Must(t, err)
	}
	rows, _ := conn.Query(t.Context(), prefix+s.Namespace("").ConfirmSQL(), s.Namespace("").ConfirmArgs(table.Asked{Names: names})...)
	found, err := pgx.CollectRows(rows, pgx.RowTo[T])
	rig.Must(t, err)
	return found
}

func TestADomainStoredInAnyCaseIsFoundUnderAnyRuleAndCollation(t *testing.T) {
	pg := rig.NewDatabase(t)
	pg.Do(`CREATE EXTENSION citext; CREATE COLLATION blind (provider = icu, locale = 'tr-u-ks-level2', deterministic = false)`)
	db, conn := pg.Open(pg.URL), pg.Session()
	// Turkish parts I from i, Danish reads aa as one letter and Hungarian cs, and the capital of ÿ follows it.
	var stored, typed, free []string
	for _, domain := range []string{"mi.aai", "aaa.cs", "x.chcs", "ÿü-1.σ", "a"} {
		for _, mixture := range mixtures(domain) {
			local := fmt.Sprintf("n%da@", len(stored))
			stored, typed = append(stored, local+mixture), append(typed, local+domain)
			free = append(free, local+domain+"a", local+"b"+domain)
		}
	}
	collations := rig.Value[[]string](pg, `SELECT array_agg(DISTINCT quote_ident(collname)) FROM pg_collation
		WHERE collname ~ '^(C|(en|tr|da|hu|cs)(-x-icu|_(US|TR|DK|HU|CZ)\.utf8))$'`)
	t.Log(collations)
	type shape struct {
		column, index string
		match         table.Match
	}
	shapes := []shape{{"citext", "(name)", table.Auto}, {"char(20)", "(name)", table.Auto}, {"varchar(20)", "(name)", table.LowerInput},
		{"text COLLATE blind", "(name)", table.Auto}, {"text", "(id)", table.Exact}, {"text", "(id)", table.Lower}}
	for _, collation := range collations {
		column := "text COLLATE " + collation
		shapes = append(shapes, shape{column, "(name)", table.Auto})
		if collation == `"C"` || strings.Contains(collation, "tr") { // whose lower and upper disagree with a domain's
			shapes = append(shapes, shape{column, "(lower(name))", table.Auto}, shape{column, "(upper(name))", table.Auto})
		}
	}
	for _, c := range shapes {
		pg.Do(fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (id serial, name %s); CREATE UNIQUE INDEX ON t %s", c.column, c.index))
		pg.Do("INSERT INTO t (name) SELECT unnest($1::text[])", stored)
		s, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name", Match: c.match, Email: true}})
		rig.Must(t, err)
		found := confirmed[int](t, conn, s, "", typed)
		for i := range typed {
			if !slices.Contains(found, i+1) {
				t.Errorf("%+v: %s does not find %s", c, typed[i], stored[i])
				break
			}
		}
		if found := confirmed[int](t, conn, s, "", free); len(found) > 0 {
			t.Errorf("%+v: %s is taken", c, free[found[0]-1])
		}
		ignoresCase := c.match == table.LowerInput || s.Tables[0].Rule.Match != table.Exact ||
			c.column == "citext" || strings.Contains(c.column, "blind")
		if found := confirmed[int](t, conn, s, "", []string{"N1a@mi.aai"}); len(found) > 0 != ignoresCase {
			t.Errorf("%+v: a local part in another case got %v", c, found)
		}
	}
}

func TestLookingForADomainDoesNotReadEveryAddressWithItsLocalPart(t *testing.T) {
	pg := rig.NewDatabase(t)
	db, conn := pg.Open(pg.URL), pg.Session()
	for _, c := range []struct{ collation, index string }{
		{"C", "(name)"}, {"en-x-icu", "(name)"}, {"C", "(lower(name))"},
		{"en-x-icu", "USING hash (name)"}, {"en-x-icu", "(name text_pattern_ops)"},
	} {
		pg.Do(fmt.Sprintf(`DROP TABLE IF EXISTS t; CREATE TABLE t (name text COLLATE %q);
			INSERT INTO t SELECT 'info@' || md5(i::text) || '.example' FROM generate_series(1, 20000) i;
			CREATE INDEX ON t %s; ANALYZE t`, c.collation, c.index))
		match := map[bool]table.Match{true: table.Lower, false: table.Exact}[strings.Contains(c.index, "lower")]
		s, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name", Match: match, Email: true}})
		rig.Must(t, err)
		type explained []struct {
			Plan struct {
				Hit  int `json:"Shared Hit Blocks"`
				Read int `json:"Shared Read Blocks"`
			}
		}
		plan := confirmed[explained](t, conn, s, "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ", []string{"info@face.example"})[0][0].Plan
		if pages := plan.Hit + plan.Read; pages == 0 || pages > 50 {
			t.Errorf("%+v: read %d pages", c, pages)
		}
	}
}

func TestAutoAlsoTriesAnAddressInLowerCase(t *testing.T) {
	t.Parallel()
	pg := rig.NewDatabase(t)
	pg.Do("CREATE TABLE t (name text PRIMARY KEY); INSERT INTO t VALUES ('marlow@example.com')")
	db := pg.Open(pg.URL)
	for match, taken := range map[table.Match]bool{table.Auto: true, table.Exact: false} {
		s, err := catalog.Describe(t.Context(), db, []table.Spec{{Table: "t", Column: "name", Match: match, Email: true}})
		rig.Must(t, err)
		found := rig.Value[bool](pg, "SELECT EXISTS ("+s.Namespace("").ConfirmSQL()+")", s.Namespace("").ConfirmArgs(table.Asked{Names: []string{"Marlow@example.com"}})...)
		if found != taken || s.Namespace("").InputCase() != nil {
			t.Errorf("under %s it is taken: %t, and answers are lower-cased: %t", match, found, s.Namespace("").InputCase() != nil)
		}
	}
}
