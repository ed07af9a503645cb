package users

import (
	"iter"
	"strconv"
	"strings"
)

const (
	givenNames = `ada aiko amara amir ana anders arjun astrid ben bianca bruno camila carlos chen chloe dara david diego
		elena eli emeka emma erik farah felix finn freya gita grace hana hassan hugo ida igor imani ines isaac ivan jamal
		jana jin jonas jorge julia kai karim kate kenji kofi lars layla lena leo liam lina luca lucia marco maria mateo
		maya mei mila nadia nina noah nora olga omar oscar pablo paul priya rafael ravi rosa sam sara sofia sven tara
		theo tomas uma vera victor wei yara yusuf zoe`
	familyNames = `abbott adeyemi ahmed almeida bailey baker bauer berg bianchi brooks campos carter castro clarke cohen
		costa cruz das diaz dubois duran evans ferrari fischer flores foster garcia gomez gupta haddad hansen hayes
		horvat huang ito jensen jones kaya keller khan kim kovacs kumar larsen lee lopez meyer miller moreau mori murphy
		nagy nguyen novak okafor olsen ortiz park patel perez petrov quinn ramos reyes rossi sato schmidt shah silva
		singh smith suzuki tanaka torres tran vega wagner walker wang weber wong yang yilmaz young zhang`
)

// Generate yields n distinct, plausible names, always the same ones.
func Generate(n int) iter.Seq[string] {
	given, family := strings.Fields(givenNames), strings.Fields(familyNames)
	separators := []string{".", "_", "-"}
	combinations := len(given) * len(family) * len(separators)
	return func(yield func(string) bool) {
		for i := range n {
			// A prime stride visits each combination once, in no obvious order.
			c := i % combinations * 7919 % combinations
			name := given[c%len(given)] + separators[c/len(given)%len(separators)] + family[c/len(given)/len(separators)]
			if round := i / combinations; round > 0 {
				name += strconv.Itoa(round)
			}
			if !yield(name) {
				return
			}
		}
	}
}
