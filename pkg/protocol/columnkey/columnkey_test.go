package columnkey

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/bloom"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

func column(table string, as wire.ScopeType) wire.Column {
	c := wire.Column{Schema: "public", Table: table, Name: "slug", ScopeType: as}
	if as != "" {
		c.Scope = "tenant"
	}
	copy(c.Source[:], table+string(as))
	return c
}

func planFor(columns ...wire.Column) *Plan {
	coverage := &wire.Coverage{Columns: columns}
	return NewPlan(coverage, columns, coverage.Sources())
}

func text(s string) Value { return Value{Text: []byte(s)} }

// finds reports whether a check tests the key of a row, and whether the filter may answer it.
func finds(k *Keyer, c wire.Column, scope, name Value, askedName string) (found, known bool) {
	hashes, known := k.AppendHashes(nil, []string{askedName})
	return slices.Contains(hashes, bloom.Sum(TagOf(c).AppendKey(nil, scope, name))), known
}

// anyText favours characters whose keys are longer or shorter than they are, and lengths at which a key is cut.
func anyText(random *rand.Rand) string {
	alphabet := []rune("aZ9-. \t\x01éİıßẞΣςЖйﬃ㍿한글漢ﷺ①")
	runes := make([]rune, random.IntN([]int{4, 30, 255}[random.IntN(3)]))
	for i := range runes {
		runes[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(runes)
}

// anyScope returns a value as Postgres prints it, and some spellings that it reads as that value.
func anyScope(random *rand.Rand, as wire.ScopeType) (stored string, spellings []string) {
	switch as {
	case wire.IntegerScope:
		n := int64(random.Uint64()) >> random.IntN(64)
		return fmt.Sprint(n), []string{fmt.Sprint(n), fmt.Sprintf("%+d", n), fmt.Sprintf("%025d", n)}
	case wire.UUIDScope:
		h := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
		stored = strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:]}, "-")
		return stored, []string{stored, strings.ToUpper(stored), h, h[:4] + "-" + h[4:28] + "-" + h[28:]}
	case wire.TextScope:
		stored = anyText(random)
		return stored + "  ", []string{stored, strings.ToLower(stored)} // char(n) is streamed padded, and citext ignores case
	}
	return "", []string{"", "a scope that is not in the keys"}
}

func TestACheckAlwaysTestsTheKeyOfARowThatHoldsItsName(t *testing.T) {
	seed := rand.Uint64()
	random := rand.New(rand.NewPCG(seed, 0))
	var k Keyer
	for range 200 {
		for _, as := range []wire.ScopeType{"", wire.TextScope, wire.IntegerScope, wire.UUIDScope} {
			c, name := column("pages", as), anyText(random)
			plan := planFor(column("before", ""), c, column("after", as))
			stored, spellings := anyScope(random, as)
			rows := [][2]Value{{text(stored), text(name)}}
			if as != "" {
				rows = append(rows, [2]Value{{Any: true}, text(name)}, [2]Value{text(stored), {Any: true}})
			}
			for _, spelling := range spellings {
				k.Reset(plan, spelling)
				for _, row := range rows {
					if found, known := finds(&k, c, row[0], row[1], name); !found || !known {
						t.Fatalf("seed %d: %q in %s scope %q: found is %t, and known %t", seed, name, as, spelling, found, known)
					}
				}
			}
		}
	}
}

func TestAScopeInAnotherSpellingIsFoundOrLeftToPostgres(t *testing.T) {
	const uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	for _, c := range []struct {
		as        wire.ScopeType
		stored    string
		spellings []string
	}{
		{wire.IntegerScope, "1000", []string{" 1000", "1000\n", "1_000", "0x3e8", "0o1750", "0b1111101000", "01000", ""}},
		{wire.IntegerScope, "0", []string{"-0", "+0", "00"}},
		{wire.UUIDScope, uuid, []string{"{" + uuid + "}", " " + uuid, uuid[1:], strings.Repeat(uuid, 20)}},
		{wire.TextScope, "a\U00050000", []string{"b\U00050000"}},
		{"a type from a later release", "1", []string{"2"}},
	} {
		pages := column("pages", c.as)
		for _, spelling := range c.spellings {
			var k Keyer
			k.Reset(planFor(pages), spelling)
			if found, known := finds(&k, pages, text(c.stored), text("docs"), "docs"); known && !found {
				t.Errorf("the %s %q misses a row in %q", c.as, spelling, c.stored)
			}
		}
	}
}

func TestAnotherColumnOrTenantSharesNoKey(t *testing.T) {
	pages := column("pages", wire.TextScope)
	var k Keyer
	k.Reset(planFor(pages), "ab")
	for what, row := range map[string]struct {
		column      wire.Column
		scope, name Value
	}{
		"table":                   {column("posts", wire.TextScope), text("ab"), text("cd")},
		"tenant":                  {pages, text("xy"), text("cd")},
		"split":                   {pages, text("a"), text("bcd")},
		"tenant's missing name":   {pages, text("xy"), Value{Any: true}},
		"name in a missing scope": {pages, Value{Any: true}, text("xy")},
		"name that imitates any":  {pages, text("ab"), text("\x01")},
	} {
		if found, _ := finds(&k, row.column, row.scope, row.name, "cd"); found {
			t.Errorf("a check tests the key of another %s", what)
		}
	}
}

// Stored filters hold these bytes' hashes.
func TestTheLayoutOfAKeyIsFixed(t *testing.T) {
	const want = "\xde\x45\x79\x91\x8d\x41\x9d\x2c" + "a\x00b"
	if got := TagOf(column("pages", wire.TextScope)).AppendKey(nil, text("A"), text("B")); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWarmKeyerAllocatesNothing(t *testing.T) {
	for scope, plan := range map[string]*Plan{
		"":                        planFor(column("users", "")),
		"42":                      planFor(column("users", ""), column("pages", wire.IntegerScope)),
		strings.Repeat("Ab", 100): planFor(column("pages", wire.TextScope)),
		strings.Repeat("Ab", 16):  planFor(column("pages", wire.UUIDScope)),
	} {
		var k Keyer
		var hashes []bloom.Hash
		spellings := []string{"Docs", strings.Repeat("long", 70)}
		allocations := testing.AllocsPerRun(10, func() {
			k.Reset(plan, scope)
			hashes, _ = k.AppendHashes(hashes[:0], spellings)
		})
		if allocations != 0 || len(hashes) == 0 {
			t.Errorf("scope %q: %g allocations for %d hashes", scope, allocations, len(hashes))
		}
	}
}

func TestAPlanServesOnlyIfEveryTableHasItsOwnColumn(t *testing.T) {
	users, pages, plainPages := column("users", ""), column("pages", wire.TextScope), column("pages", "")
	gone, keys, byOwner := users, users, pages
	gone.Absent, keys.Kind, byOwner.Scope = true, "key", "owner"
	type columns = []wire.Column
	for name, c := range map[string]struct {
		has, needs      columns
		unseen          bool
		serves, foreign bool
	}{
		"more than it needs":          {has: columns{users, pages}, needs: columns{users}, serves: true},
		"fewer than it needs":         {has: columns{users}, needs: columns{pages, users}},
		"nothing left":                {needs: columns{users}},
		"an id from another server":   {has: columns{users}, needs: columns{users}, unseen: true, foreign: true},
		"keys without the scope":      {has: columns{plainPages}, needs: columns{pages}, serves: true},
		"a scope that it lacks":       {has: columns{pages}, needs: columns{plainPages}},
		"another scope":               {has: columns{byOwner}, needs: columns{pages}},
		"another kind":                {has: columns{keys}, needs: columns{users}},
		"an optional table is absent": {has: columns{gone, pages}, needs: columns{gone, pages}, serves: true},
		"it has come to exist":        {has: columns{gone, pages}, needs: columns{users, pages}},
		"every table is absent":       {has: columns{gone}, needs: columns{gone}},
	} {
		coverage := &wire.Coverage{Columns: c.has}
		seen := coverage.Sources()
		if c.unseen {
			seen = nil
		}
		if plan := NewPlan(coverage, c.needs, seen); plan.Serves() != c.serves || plan.Foreign != c.foreign {
			t.Errorf("%s: serves is %t, and foreign %t", name, plan.Serves(), plan.Foreign)
		}
	}
}
