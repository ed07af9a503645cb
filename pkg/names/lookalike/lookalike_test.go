package lookalike_test

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/vacancy/vacancy/pkg/names/lookalike"
)

var (
	letters    = lookalike.Rules{Letters: true}
	separators = lookalike.Rules{Separators: true}
	both       = lookalike.Rules{Letters: true, Separators: true}
)

// spellings returns all that would go to Postgres with no filter.
func spellings(typed string, o lookalike.Options) (all []string) {
	var speller lookalike.Speller
	for i := range speller.Spell(typed, o) {
		all = speller.AppendCasings(all, i)
	}
	return all
}

func TestWhatIsCaught(t *testing.T) {
	for _, c := range []struct {
		stored, typed string
		rules         lookalike.Rules
		alike         bool
	}{
		{"paypal", "paypa1", letters, true},
		{"paypal", "\u0440\u0430ypal", letters, true},
		{"paypal", "PayPaI", letters, true},
		{"PayPal", "\u0420ay\u0420a1", letters, true},
		{"Paypal", "paypa1", letters, true},
		{"PayPaI", "PayPal", letters, true},
		{"MrOwl", "Mr0wl", letters, true},
		{"modern", "rnodern", letters, true},
		{"modern", "modem", letters, true},
		{"ali", "AIi", letters, true},
		{"admin", "AD\u041cIN", letters, true},
		{"admin", "\U0001CCD6DMIN", letters, true},
		{"admin", "ad\u200dmin", letters, true},
		{"admin", "\uff41\uff44\uff4d\uff49\uff4e", letters, true},
		{"jos\u00e9", "j\u043es\u00e9", letters, true},
		{"\u0438\u0432\u0430\u043d", "\u0438\u0432a\u043d", letters, true},
		{"\u30ab\u30e1\u30e9", "\u529b\u30e1\u30e9", letters, true},
		{strings.Repeat("lo", 100), strings.Repeat("10", 100), letters, true},
		{"hello_lolly1990", "he110_1011y1990", both, true},
		{"serde-json", "serde_json", separators, true},
		{"serde-json", "serdejson", separators, true},
		{"serdejson", "Serde.Json", separators, true},
		{"a-b.c_d", "a_bc-d.", separators, true},
		{"serde-json", "serdejs0n", both, true},
		{"serde-json", "serde\u2010json", both, true},
		{"ali", "all", both, false},
		{"jose", "jos\u00e9", both, false},
		{"serde-json", "serde_json", letters, false},
		{"paypal", "paypa1", separators, false},
		{"paypal", "paypal", lookalike.Rules{}, false},
	} {
		if got := c.rules.Alike(c.typed, c.stored); got != c.alike {
			t.Errorf("%+v: got %t", c, got)
		}
		anyCase := slices.ContainsFunc(spellings(c.typed, lookalike.Options{Rules: c.rules}), func(s string) bool {
			return strings.EqualFold(s, c.stored)
		})
		sameCase := slices.Contains(spellings(c.typed, lookalike.Options{Rules: c.rules, TellsCase: true}), c.stored)
		if c.alike && (!anyCase || !sameCase) {
			t.Errorf("%+v: listed in any case %t, and in its own %t", c, anyCase, sameCase)
		}
	}
}

func shareOutline(typed, stored string) bool {
	return slices.ContainsFunc(lookalike.AppendTyped(nil, typed), func(o lookalike.Outline) bool {
		return slices.Contains(lookalike.AppendStored(nil, stored), o)
	})
}

func TestEveryCharacterSharesAnOutlineWithWhatItIsSeenAs(t *testing.T) {
	for r := rune(' '); r < 0x20000; r++ {
		if !unicode.IsGraphic(r) || unicode.Is(unicode.Han, r) || unicode.Is(unicode.Hangul, r) {
			continue
		}
		name := "x" + string(r)
		for _, view := range append(both.Views(), separators.Views()...) {
			for _, pair := range [][2]string{{name, view.Typed(name)}, {view.Stored(name), name}} {
				if (both.Alike(pair[0], pair[1]) || separators.Alike(pair[0], pair[1])) && !shareOutline(pair[0], pair[1]) {
					t.Errorf("%+q are alike, and have no outline in common", pair)
				}
			}
		}
	}
}

func TestWhatOnlyADirectoryFinds(t *testing.T) {
	uncased := lookalike.Rules{Letters: true, Uncased: true}
	for _, c := range []struct {
		stored, typed string
		rules         lookalike.Rules
		alike         bool
	}{
		{"MaryJaneQuill", "maryjanequill", letters, true}, {"global-login-form-tool", "globalloginformtool", separators, true},
		{"\u0441\u043e\u0440", "cop", letters, true}, {"itsaaron", "ltsAaron", uncased, true}, {"itsaaron", "ltsAaron", letters, false},
		{"apple", "app\u04cfe", letters, true}, {"swift", "s\u0448ift", letters, true}, {"marlow", "marlow\u2800", letters, true},
		{"ann lee", "ann  lee", letters, true}, {"ann lee", "ann\u3164lee", letters, true}, {"annlee", "ann\u3164lee", letters, true},
		{"ann lee", "annlee", both, false}, {"---", "___", both, false},
	} {
		if c.rules.Alike(c.typed, c.stored) != c.alike || c.alike && !shareOutline(c.typed, c.stored) {
			t.Errorf("wrong for %+v", c)
		}
	}
}

func TestWhatImitatesAProtectedName(t *testing.T) {
	for protected, c := range map[string]struct{ near, far string }{
		"winifred": {"vvinifred w\u00ednifred winnifred @winifred realwinifred winifred_official the.winifred winifrde w1n1fr3d winifred2 winifrecl",
			"winifrad wnifred winifred22 notwinifred"},
		"antirez": {"ant1rez antlrez @ntirez", "antires"},
		"willow":  {"wilow", "willo"},
		"ann":     {"\u00e1nn a.n.n!", "anne an realann nan"},
	} {
		for want, names := range map[bool]string{true: c.near, false: c.far} {
			for typed := range strings.FieldsSeq(names) {
				if lookalike.Near(typed, protected) != want {
					t.Errorf("%s beside %s: want %t", typed, protected, want)
				}
			}
		}
	}
}

func TestNoNameHasMoreSpellingsThanTheLimit(t *testing.T) {
	awkward := rapid.OneOf(rapid.String(), rapid.StringOfN(rapid.RuneFrom([]rune("l1I0om-_. \u043e\u0406\u0301\u200d\ufdfa\ud55c\u0627")), 0, 255, -1))
	rapid.Check(t, func(t *rapid.T) {
		o := lookalike.Options{Rules: rapid.SampledFrom([]lookalike.Rules{letters, separators, both}).Draw(t, "rules")}
		o.TellsCase = rapid.Bool().Draw(t, "tells case")
		if all := spellings(awkward.Draw(t, "name"), o); len(all) > lookalike.MaxSpellings || len(strings.Join(all, "")) > 96<<10 {
			t.Fatalf("got %d, of %d bytes", len(all), len(strings.Join(all, "")))
		}
	})
	if n := len(spellings(strings.Repeat("l", 30), lookalike.Options{Rules: both})); n != lookalike.MaxSpellings {
		t.Errorf("30 l's have %d", n)
	}
}

func BenchmarkSpell(b *testing.B) {
	for name, rules := range map[string]lookalike.Rules{"letters": letters, "both": both} {
		b.Run(name, func(b *testing.B) {
			var speller lookalike.Speller
			for b.Loop() {
				b.ReportMetric(float64(len(speller.Spell("oliver.smith", lookalike.Options{Rules: rules}))), "spellings")
			}
		})
	}
}
