package policy

import (
	"strings"

	"github.com/mtibben/confusables"
)

// lookalikes finds names that have the skeleton (UTS 39) of a reserved one. A
// skeleton depends on case, and reserved names do not, so it keeps both cases.
type lookalikes struct{ lower, upper patterns }

func newLookalikes(names []string) *lookalikes {
	return &lookalikes{
		lower: newPatterns(names, func(name string) string { return lowerSkeleton(appearance(name)) }),
		upper: newPatterns(names, func(name string) string { return confusables.Skeleton(strings.ToUpper(appearance(name))) }),
	}
}

// lowerSkeleton lets a digit or capital stand for a small letter: 0 is drawn as O, and so reads as o.
func lowerSkeleton(name string) string {
	return confusables.Skeleton(strings.ToLower(confusables.Skeleton(name)))
}

func (l *lookalikes) match(name string) bool {
	shown := strings.Map(dropIgnorable, name)
	return l.lower.match([]byte(lowerSkeleton(appearance(name)))) || l.lower.match([]byte(lowerSkeleton(shown))) ||
		l.upper.match([]byte(confusables.Skeleton(shown)))
}
