package policy

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyAMailboxThatCanReceiveMailIsAnAddress(t *testing.T) {
	p, a := mustNew(t, Config{Email: true}), strings.Repeat
	for want, addresses := range map[Rule][]string{
		"": {
			"ann@example.com", " Ann@EXAMPLE.com\n", "a.n+n/!#$%&'*=?^_`{|}~-@example.com",
			"ann@localhost", "ann@163.com", "ann@ab--cd.example",
			"ute@müller.example", "ute@XN--MLLER-KVA.example", "用户@例子。广告", "می\u200cروم@example.com", "ann@straße.example",
			`"a n@n"@example.com`, `"a\"n"@example.com`, "ann@[192.0.2.1]", "ann@[IPv6:2001:db8::1]",
			a("a", 64) + "@example.com", "ann@" + a("a", 63) + ".com",
		},
		Email: {
			"ann", "@example.com", "ann@", "a@b@example.com", "Ann <ann@example.com>", "ann@example.com (Ann)", "mailto:ann@example.com",
			"\u200bann@example.com", "\ufeffann@example.com", "ann@example.com\u200b", "ann@exam\u00adple.com", "an\u200dn@example.com",
			"ü\u200d@example.com", "ann@example.com\ufe0f", "a\u00a0nn@example.com", "ann@example .com", "ann@müller.example/",
			"ann@example.com/", "ann@example.com,", "ann@exa_mple.com", "ann@example.com.", "ann@example..com", "ann@example.com。",
			"ann@-example.com", "ann@example-.com", "ann@example.-com", "ann@-ü.example", "ann@ü-.example",
			"ann@xn--.example", "ann@xn--a.example", "ann@xn--example-.com", "ann@aא.example",
			".ann@example.com", "a..nn@example.com", `"ann"@example.com`, `"a"n"@example.com`, `"a\ n"@example.com`, `"a \"@example.com`,
			"ann@192.0.2.1", "ann@[192.0.2]", "ann@[2001:db8::1]", "ann@[IPv6:192.0.2.1]", "ann@[192.0.2.1", "ann@[",
			a("a", 65) + "@example.com", a("ü", 33) + "@example.com", "ann@" + a("a", 64) + ".com", "ann@" + a("ü", 60) + ".com",
			"ann@" + a("ü.", 40) + "com",
		},
	} {
		for _, address := range addresses {
			if _, broken := p.Apply(address); broken != want {
				t.Errorf("%+q broke %q, want %q", address, broken, want)
			}
		}
	}
}

func TestAReservedDomainIsReservedInEitherSpelling(t *testing.T) {
	apply(t, Config{Email: true, Reserved: []string{"*@müller.example", "ann@xn--bcher-kva.example"}}, []example{
		{"ute@xn--mller-kva.example", "ute@xn--mller-kva.example", Reserved},
		{"ann@Bücher.example", "ann@Bücher.example", Reserved},
		{"ute@bücher.example", "ute@bücher.example", ""},
	})
}

func TestSpellingsAddToTheOneTyped(t *testing.T) {
	p := mustNew(t, Config{Email: true, Form: NFC})
	for _, want := range [][]string{
		{"ann@example.com"},
		{"Ann@EXAMPLE.com", "Ann@example.com"},
		{"ute@müller.example", "ute@xn--mller-kva.example"},
		{"ute@xn--mller-kva.example", "ute@müller.example"},
		{"ute@STRAẞE.example", "ute@xn--strae-oqa.example", "ute@straße.example"},
		{" Ute@Mu\u0308ller.example", "Ute@Müller.example", "Ute@Mu\u0308ller.example", "Ute@xn--mller-kva.example", "Ute@müller.example"},
	} {
		normalized, _ := p.Apply(want[0])
		if got := p.AppendSpellings(nil, want[0], normalized); !slices.Equal(got, want) || len(got) > MaxSpellings {
			t.Errorf("got %+q, want %+q", got, want)
		}
	}
}
