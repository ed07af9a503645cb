package namekey

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func key(name string) string {
	k, _ := Append(nil, name)
	return string(k)
}

func TestNamesSomeRuleCallsEqualShareAKey(t *testing.T) {
	for _, pair := range [][2]string{
		{"ADMIN", "admin"}, {"STRASSE", "Straße"}, {"İstanbul", "istanbul"}, {"ıSPARTA", "Isparta"},
		{"ΟΔΥΣΣΕΥΣ", "Οδυσσεύς"}, {"ИВАН", "иван"}, {"\u212Aelvin", "kelvin"}, {"bob   ", "bob"}, {"ﬁn", "FIN"},
	} {
		if a, b := key(pair[0]), key(pair[1]); a != b {
			t.Errorf("%q has key %q, but %q has %q", pair[0], a, pair[1], b)
		}
	}
}

func TestNonLatinNamesKeepDistinctKeys(t *testing.T) {
	seen := map[string]string{"": "the empty name"}
	for _, name := range []string{"Ελένη", "Νίκος", "Иван", "Ольга", "محمد", "فاطمة", "王伟", "李娜", "さくら", "민준", "서연"} {
		if other, ok := seen[key(name)]; ok {
			t.Errorf("%s shares its key with %s", name, other)
		}
		seen[key(name)] = name
	}
}

func TestUnassignedRuneIsUnknown(t *testing.T) {
	if _, known := Hash("a\U000E0FFFb"); known {
		t.Error("an unassigned rune is known")
	}
	if _, known := Hash("é😀"); !known {
		t.Error("assigned runes are unknown")
	}
}

func TestStreamAndLookupAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Repeat(rapid.String().Draw(t, "name"), rapid.IntRange(1, 100).Draw(t, "repeat"))
		streamed, _ := Append([]byte("earlier"), []byte(name))
		if got, want := string(streamed[len("earlier"):]), key(name); got != want || len(got) > MaxBytes {
			t.Fatalf("streamed key %q, looked-up key %q", got, want)
		}
	})
}

// A leading space has no key, but makes Append fold every byte rather than copy any.
func TestCopyingGivesTheKeyThatFoldingDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plain := strings.Repeat(rapid.StringMatching(`[!-@\[-~]{0,4}`).Draw(t, "plain"), rapid.IntRange(1, 100).Draw(t, "repeat"))
		name := plain + rapid.String().Draw(t, "rest")
		if copied, folded := key(name), key(" "+name); copied != folded {
			t.Fatalf("copied key %q, folded key %q", copied, folded)
		}
	})
}

func TestASCIIDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { Hash("Alice.Smith_1984") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
