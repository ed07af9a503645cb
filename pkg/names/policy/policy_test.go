package policy

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

type example struct {
	name, normalized string
	broken           Rule
}

func mustNew(t *testing.T, c Config) *Policy {
	t.Helper()
	p, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func apply(t *testing.T, c Config, examples []example) {
	t.Helper()
	p := mustNew(t, c)
	for _, e := range examples {
		normalized, broken := p.Apply(e.name)
		if normalized != e.normalized || broken != e.broken {
			t.Errorf("%q: got %q, %q; want %q, %q", e.name, normalized, broken, e.normalized, e.broken)
		}
		if why := p.Explain(broken); (why == "") != (broken == "") {
			t.Errorf("rule %q is explained as %q", broken, why)
		}
	}
}

func TestOwnTableFoldsThenJudges(t *testing.T) {
	longest := strings.Repeat("a", 30)
	apply(t, Config{Own: true}, []example{
		{" Alice\n", "alice", ""},
		{"Ａｌｉｃｅ", "alice", ""},
		{"az09_.-", "az09_.-", ""},
		{"ﬁn", "fin", ""},
		{longest, longest, ""},
		{"al\xffce", "", Encoding},
		{" \t\u00a0", "", Empty},
		{"a\x00", "a\x00", ControlCharacter},
		{"al", "al", TooShort},
		{longest + "a", longest + "a", TooLong},
		{strings.Repeat("ﷺ", 1000), "", TooLong},
		{"al ice", "al ice", Characters},
		{"Zoë", "zoë", Characters},
		{"\u0430lice", "\u0430lice", Characters},
		{"al\u200bice", "al\u200bice", Characters},
	})
}

func TestExistingTableOnlyTrims(t *testing.T) {
	longest := strings.Repeat("😀", MaxLength)
	apply(t, Config{}, []example{
		{" Zoë O'Neil ", "Zoë O'Neil", ""},
		{"Ａ", "Ａ", ""},
		{longest, longest, ""},
		{"\xed\xa0\x80", "", Encoding},
		{"", "", Empty},
		{"a\x00b", "a\x00b", ControlCharacter},
		{"a\u0085b", "a\u0085b", ControlCharacter},
		{strings.Repeat("a", 256), strings.Repeat("a", 256), TooLong},
		{longest + "a", "", TooLong},
	})
}

func TestLengthsCountCharacters(t *testing.T) {
	apply(t, Config{MinLength: 2, MaxLength: 3}, []example{
		{"王", "王", TooShort}, {"王伟", "王伟", ""}, {"さくら", "さくら", ""}, {"abcd", "abcd", TooLong},
	})
}

func TestPatternMustMatchTheWholeName(t *testing.T) {
	apply(t, Config{Pattern: `[a-z]+|[0-9]+`}, []example{
		{"abc", "abc", ""}, {"123", "123", ""}, {"abc123", "abc123", Pattern}, {"ABC", "ABC", Pattern},
	})
}

func TestPatternReplacesOnlyTheOwnAlphabet(t *testing.T) {
	apply(t, Config{Own: true, Pattern: `[^_]*`}, []example{
		{"ZOË", "zoë", ""}, {"a_b", "a_b", Pattern}, {"ab", "ab", TooShort}, {"a\x00b", "a\x00b", ControlCharacter},
	})
}

func TestReservedNamesMatchInAnyCaseOrWidth(t *testing.T) {
	apply(t, Config{Reserved: []string{"Admin"}}, []example{
		{"admin", "admin", Reserved}, {" ADMIN", "ADMIN", Reserved}, {"ａｄｍｉｎ", "ａｄｍｉｎ", Reserved}, {"admins", "admins", ""},
	})
	apply(t, Config{Own: true, Reserved: []string{"*"}}, []example{{"Root", "root", Reserved}, {"me", "me", TooShort}})
}

func TestOnlyStarAndQuestionMarkAreWild(t *testing.T) {
	p := mustNew(t, Config{Reserved: []string{"Staff*", "*-bot", "mod?", "a.b*", `[x]\*`}})
	for name, want := range map[string]bool{
		"staff": true, "STAFF-1": true, "mystaff": false,
		"ci-bot": true, "ci-bots": false,
		"mod1": true, "modé": true, "mod": false, "mod12": false,
		"a.bc": true, "axbc": false,
		`[x]\y`: true, "x*": false,
	} {
		if _, broken := p.Apply(name); (broken == Reserved) != want {
			t.Errorf("%q: got rule %q, want reserved to be %t", name, broken, want)
		}
	}
}

func TestUnusableConfigIsRefused(t *testing.T) {
	var wild []string
	for i := range maxWildcards + 1 {
		wild = append(wild, fmt.Sprint(i, "*"))
	}
	mustNew(t, Config{Reserved: wild[1:], MinLength: MaxLength})
	for _, c := range []struct {
		config Config
		cause  string
	}{
		{Config{MinLength: -1}, "lengths of -1 to 255"},
		{Config{MaxLength: 256}, "lengths of 1 to 256"},
		{Config{Own: true, MaxLength: 2}, "lengths of 3 to 2"},
		{Config{Pattern: "["}, "name pattern"},
		{Config{Pattern: "a)|(b"}, "name pattern"}, // valid once wrapped, but then not anchored
		{Config{Pattern: `\Qa`}, "name pattern"},   // valid only until wrapped
		{Config{Reserved: wild}, "wildcards, over the limit of 1000"},
		{Config{Reserved: make([]string, MaxReserved+1)}, "over the limit of 1000000"},
	} {
		if _, err := New(c.config); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want %q", err, c.cause)
		}
	}
}

// One name that Postgres rejects would fail every look-up in its batch.
func TestAcceptedNameIsTextThatPostgresAccepts(t *testing.T) {
	policies := []*Policy{mustNew(t, Config{}), mustNew(t, Config{Own: true, Pattern: "(?s).*"})}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.String().Draw(t, "text") + string(rapid.SliceOfN(rapid.Byte(), 0, 2).Draw(t, "bytes"))
		for _, p := range policies {
			got, broken := p.Apply(name)
			if broken == "" && (got == "" || !utf8.ValidString(got) || strings.Contains(got, "\x00")) {
				t.Fatalf("%q was accepted as %q", name, got)
			}
		}
	})
}

func TestWhatIsDrawnAsNothingHidesNothing(t *testing.T) {
	apply(t, Config{Reserved: []string{"admin", "ro\u00adot*"}}, []example{
		{"ad\u200bmin", "ad\u200bmin", Reserved},
		{"\u2060ADMIN\ufe0f", "\u2060ADMIN\ufe0f", Reserved},
		{"admin \u3164", "admin \u3164", Reserved},
		{"rooted", "rooted", Reserved},
		{"\u3164", "\u3164", Empty},
		{"\u200b \u200d", "\u200b \u200d", Empty},
		{"a\u202eb", "a\u202eb", ControlCharacter},
		{"a\u2066b", "a\u2066b", ControlCharacter},
		{"می\u200cخواهم", "می\u200cخواهم", ""},
		{"👩\u200d💻", "👩\u200d💻", ""},
	})
}

func TestTheDefaultLengthFollowsTheColumn(t *testing.T) {
	for _, c := range []struct{ given, width, want int }{{0, 30, 30}, {0, 0, MaxLength}, {0, 1000, MaxLength}, {20, 30, 20}, {40, 30, 40}} {
		if fitted := mustNew(t, Config{MaxLength: c.given}).Fit(c.width); fitted.Longest() != c.want {
			t.Errorf("%+v got %d", c, fitted.Longest())
		}
	}
}
