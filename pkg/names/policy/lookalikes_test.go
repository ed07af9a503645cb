package policy

import (
	"strings"
	"testing"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
)

func wantRules(t *testing.T, c Config, want map[Rule][]string) {
	t.Helper()
	p, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	for rule, names := range want {
		for _, name := range names {
			if _, got := p.Apply(name); got != rule {
				t.Errorf("%+q breaks %q, want %q", name, got, rule)
			}
		}
	}
}

func TestWhatLooksLikeAReservedNameIsReserved(t *testing.T) {
	reserved := []string{"admin", "root", "PayPal", "mail", "support*"}
	alike := []string{"\u0430dmin", "\u0410DMIN", "AD\u041cIN", "adrnin", "r00t",
		"r\u03bf\u03bft", "PayPaI", "paypa1", "\u0455upport.team", "\u0430d\u200dmin", "\U0001CCD6DMIN", "r\U0001CCF0\U0001CCF0t"}
	wantRules(t, Config{Reserved: reserved, Lookalikes: lookalike.Rules{Letters: true}},
		map[Rule][]string{Reserved: append(alike, "Admin"), "": {"admins", "mall", "r\u00f6\u00f6t", "\u0430nn"}})
	wantRules(t, Config{Reserved: reserved}, map[Rule][]string{"": alike})
}

func TestAnEmailIsOneBareAddress(t *testing.T) {
	longest := strings.Repeat("a", 64) + "@" + strings.Repeat(strings.Repeat("b", 61)+".", 3) + "com"
	wantRules(t, Config{Email: true}, map[Rule][]string{
		"": {"ann@example.com", " Ann.Lee+x@Example.com ", "o'neil@example.com",
			"zo\u00eb@b\u00fccher.example", `"a b"@example.com`, longest},
		Email: {"ann", "ann@", "@example.com", "Ann <ann@example.com>", "<ann@example.com>",
			"a@example.com, b@example.com", "a@example.com (Ann)", "a b@example.com", "a@b@c"},
		TooLong: {"a" + longest},
	})
}

func TestReservedNamesFollowTheRuleForSeparators(t *testing.T) {
	wantRules(t, Config{Reserved: []string{"admin", "help-desk", "x-*"}, Lookalikes: lookalike.Rules{Letters: true, Separators: true}},
		map[Rule][]string{Reserved: {"admin_", "ad.min", "he1pdesk", "x_files", "admin\u2800"}, "": {"xena", "admins"}, Empty: {"\u2800", "\u3164 "}})
}
