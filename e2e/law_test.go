package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/internal/rig"
)

// awkward are pieces of names that trimming, normalising or a change of case alters.
var awkward = []string{
	"a", "ann", "Bob", "I", "i", "İ", "ı", "i\u0307", "Σ", "σ", "ς", "ß", "ẞ", "ǅ", "ﬁ", "Ａ", "K", "Å", "é", "e\u0301", "ª", "½", "ŉ", "ﷺ", "한", "\u1112\u1161\u11ab",
	" ", "  ", "\t", "\u00a0", "\u3000", "\u200b", "\u200c", "\u00a8", "'", `"`, `\`, "%", "{,}", "NULL", "😀", "\U000e0100", "\U00050000",
}

// setUp is a random table with random flags.
type setUp struct {
	*rand.Rand
	flags  []string
	scoped bool
	// stored selects, from each table, the names that are held.
	stored []string
}

func (s *setUp) oneOf(choices ...string) string { return choices[s.IntN(len(choices))] }

func (s *setUp) name() string {
	var name strings.Builder
	for range 1 + s.IntN(4) {
		name.WriteString(s.oneOf(awkward...))
	}
	return name.String()
}

func (s *setUp) addTable(db *rig.Database, table string) {
	kind := s.oneOf("text", "varchar(20)", "char(20)", "citext", "handle")
	collation := s.oneOf("", `COLLATE "C"`, `COLLATE "und-x-icu"`, `COLLATE "tr-x-icu"`, `COLLATE "lt-x-icu"`)
	columns, indexed := fmt.Sprintf("(id serial PRIMARY KEY, tenant int, gone bool, name %s %s)", kind, collation), table
	if s.IntN(3) == 0 {
		indexed += "_all"
		columns += fmt.Sprintf(" PARTITION BY RANGE (id); CREATE TABLE %s PARTITION OF %s DEFAULT", indexed, table)
	}
	db.Do("CREATE TABLE " + table + columns)
	if key := s.oneOf("", "name", "lower(name)", "upper(name)", `lower(name COLLATE "tr-x-icu")`, "tenant, name"); key != "" {
		db.Do(fmt.Sprintf("CREATE UNIQUE INDEX ON %s (%s)", indexed, key))
	}
	where, scope, held := s.oneOf("", "NOT gone"), "", "true"
	if where != "" {
		held = where
	}
	if s.IntN(3) == 0 {
		scope, held, s.scoped = "tenant", held+" AND tenant = 1", true
	}
	s.flags = append(s.flags, "--table", table, "--column", "name", "--where", where, "--scope-column", scope,
		"--match", s.oneOf("auto", "auto", "exact", "lower", "upper", "lower-input"))
	// char(n) is padded as a client reads it, and not once it is cast.
	s.stored = append(s.stored, fmt.Sprintf("SELECT unnest(ARRAY[concat(name), name::text]) COLLATE \"C\" FROM %s WHERE %s", table, held))
}

func (s *setUp) insert(db *rig.Database, table string) {
	names := make([]string, 100)
	for i := range names {
		names[i] = s.name()
	}
	db.Do("INSERT INTO "+table+` (tenant, gone, name) SELECT i % 2, i % 5 = 0, name
		FROM unnest($1::text[]) WITH ORDINALITY AS names(name, i) ON CONFLICT DO NOTHING`, names)
}

func TestAStringThatIsInTheColumnIsNeverAvailable(t *testing.T) {
	t.Parallel()
	for _, seed := range shortened(3, rig.Seeds(t, 12)) {
		t.Run(fmt.Sprint("VACANCY_SEED=", seed), func(t *testing.T) {
			t.Parallel()
			db, s := rig.NewDatabase(t), &setUp{Rand: rand.New(rand.NewPCG(seed, 0))}
			db.Do("CREATE EXTENSION citext; CREATE DOMAIN handle AS varchar(25)")
			tables := []string{"a", "b"}[:1+s.IntN(2)]
			for _, table := range tables {
				s.addTable(db, table)
				s.insert(db, table)
			}
			s.flags = append(s.flags, "--normalize", s.oneOf("none", "nfc", "nfkc"), "--min-length", s.oneOf("1", "2"), "--name-pattern", s.oneOf("", `[^%]*`))
			query := url.Values{}
			if s.scoped {
				query.Set("scope", "1")
			}
			v := db.Serve(s.flags...).CatchUp(query.Encode())
			for _, table := range tables {
				s.insert(db, table)
			}
			v.CatchUp(query.Encode())

			rows, _ := db.Query(t.Context(), strings.Join(s.stored, " UNION "))
			names, err := pgx.CollectRows(rows, pgx.RowTo[string])
			rig.Must(t, err)
			var taken int
			for _, bound := range []string{"1h", "0"} {
				results, err := v.AskAll(names, query.Encode(), "max_staleness="+bound)
				rig.Must(t, err)
				for _, r := range results {
					if r.Available {
						t.Errorf("%+q is stored, and got %+v", r.Name, r)
					} else if r.Detail == "" {
						taken++
					}
				}
			}
			if taken < len(names)/2 {
				t.Errorf("only %d answers about %d names got past the policy", taken, len(names))
			}
		})
	}
}
