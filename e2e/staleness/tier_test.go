package staleness

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

// tier says how often a fault is tried. Every fault is in exactly one.
type tier int

const (
	// regular faults are run by `make faults` and `make staleness`.
	regular tier = iota
	// A sample fault stands for its whole family in `make test`.
	sample
	// heavy faults move so much data that only `make staleness` and `make soak` run them.
	heavy
)

var tierNames = map[string]tier{"regular": regular, "sample": sample, "heavy": heavy}

// in returns the fault, moved to a tier.
func (f fault) in(t tier) fault {
	f.tier = t
	return f
}

// chosen reports whether VACANCY_TIER and VACANCY_FAULT both let a fault run. Left unset, each lets every fault run.
func chosen(t *testing.T, name string, in tier) bool {
	t.Helper()
	if asked := os.Getenv("VACANCY_TIER"); asked != "" {
		var wanted []tier
		for tierName := range strings.SplitSeq(asked, ",") {
			one, known := tierNames[tierName]
			if !known {
				t.Fatalf("VACANCY_TIER is %q, and may list only sample, regular and heavy", asked)
			}
			wanted = append(wanted, one)
		}
		if !slices.Contains(wanted, in) {
			return false
		}
	}
	matches, err := regexp.MatchString(os.Getenv("VACANCY_FAULT"), name)
	rig.Must(t, err)
	return matches
}

func TestEachFamilyHasOneSampleFault(t *testing.T) {
	for _, family := range slices.Concat(fleetFamilies(), postgresFamilies(), clusterFamilies(), []family{handOverFaults()}) {
		var samples []string
		for _, f := range family {
			if f.tier == sample {
				samples = append(samples, f.name)
			}
		}
		if len(samples) != 1 {
			t.Errorf("the family of %q has the samples %q, and needs exactly one", family[0].name, samples)
		}
	}
}
