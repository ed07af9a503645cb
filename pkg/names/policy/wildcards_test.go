package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestPatternsMatchedInOnePassAgreeWithEachMatchedAlone(t *testing.T) {
	// á shares a's bucket.
	text := func(letters string, most int) *rapid.Generator[string] {
		return rapid.StringOfN(rapid.SampledFrom([]rune(letters)), 0, most, -1)
	}
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(text("abá**?", 7), 1, 6).Draw(t, "patterns")
		all := newWildcards(patterns)
		for _, name := range rapid.SliceOfN(text("abá", 9), 30, 30).Draw(t, "names") {
			want := slices.ContainsFunc(patterns, func(pattern string) bool {
				return regexp.MustCompile("^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$").MatchString(name)
			})
			if got := all.match([]byte(name)); got != want {
				t.Fatalf("%q: got %t", name, got)
			}
		}
	})
}

// BenchmarkAThousandPatternsAgainstNone reports how many times longer the policy
// takes over a long name that no pattern matches.
func BenchmarkAThousandPatternsAgainstNone(b *testing.B) {
	var digits strings.Builder
	for i := 100; i < 185; i++ {
		fmt.Fprint(&digits, i)
	}
	for _, c := range []struct{ story, format, name string }{
		{"alike", "*a*a*a*a%dz*", strings.Repeat("a", MaxLength)},
		{"unlike", "*%d*a*a*a*z*", strings.Repeat("a", MaxLength)},
		{"many half matched", "*%d*a*a*a*z*", digits.String()[:200] + strings.Repeat("a", 55)},
	} {
		b.Run(c.story, func(b *testing.B) {
			var patterns []string
			for i := range maxWildcards {
				patterns = append(patterns, fmt.Sprintf(c.format, i))
			}
			none, _ := New(Config{})
			many, err := New(Config{Reserved: patterns})
			if err != nil {
				b.Fatal(err)
			}
			var spent [2]time.Duration
			for b.Loop() {
				for i, p := range []*Policy{none, many} {
					began := time.Now()
					for range 100 {
						if _, broken := p.Apply(c.name); broken != "" {
							b.Fatal(broken)
						}
					}
					spent[i] += time.Since(began)
				}
			}
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "x-none")
		})
	}
}
