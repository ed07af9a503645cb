package table

import (
	"slices"
	"testing"
	"unicode"

	"github.com/vacancy/vacancy/pkg/protocol/namekey"
)

func TestLanguagesDisagree(t *testing.T) {
	var got []string
	for _, lower := range lowercasings() {
		got = append(got, lower("İNΟΣ"))
	}
	if want := []string{"i\u0307nος", "i\u0307nοσ", "inοσ", "İnΟΣ"}; !slices.Equal(got, want) {
		t.Errorf("got %+q, want %+q", got, want)
	}
}

// The filter is asked about the name as typed, so every spelling must have its key.
func TestEveryWayKeepsTheKey(t *testing.T) {
	for r := range unicode.MaxRune {
		if !unicode.In(r, unicode.Lu, unicode.Lt, unicode.Nl, unicode.So) {
			continue
		}
		name := "A" + string(r)
		want, _ := namekey.Hash(name)
		for i, lower := range lowercasings() {
			if got, _ := namekey.Hash(lower(name)); got != want {
				t.Errorf("way %d changes the key of %U", i, r)
			}
		}
	}
}
