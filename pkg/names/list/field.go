package list

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/vacancy/vacancy/pkg/cure"
)

// maxListed is the most columns or keys that an error shows.
const maxListed = 50

// matches returns the indexes of the labels that are field: those spelled as it
// is, or else those that differ only in case, spaces, _ and -.
func matches(labels []string, field string) []int {
	var exact, loose []int
	for i, label := range labels {
		if label == field {
			exact = append(exact, i)
		} else if label != "" && strings.EqualFold(squeeze(label), squeeze(field)) {
			loose = append(loose, i)
		}
	}
	if exact != nil {
		return exact
	}
	return loose
}

func squeeze(label string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return r
	}, label)
}

// pick returns the index of the label that field names. kind says what the
// labels are, "column" or "key", and holder says what has them.
func (l *List) pick(field string, labels []string, kind, holder string) (int, error) {
	found := matches(labels, field)
	switch len(found) {
	case 0:
		remedy := "give one of those to " + l.fieldFlag
		if kind == "key" {
			remedy += "; a nested key needs its whole path, as in profile.login"
		}
		return 0, cure.With(fmt.Errorf("no %s is named %q: %s has %s", kind, field, holder, listed(labels)), "%s", remedy)
	case 1:
		return found[0], nil
	}
	return 0, cure.With(fmt.Errorf("%s has %d %ss named %q: %s", holder, len(found), kind, field, listed(labels)),
		"rename all but the one that holds the names")
}

// splitPath returns the key that a path starts with, and what follows it. A key may
// hold dots itself, so the longest of keys wins. If none fits, key is the whole path.
func splitPath(path string, keys []string) (key, rest string, nested bool) {
	for end := len(path); end >= 0; end = strings.LastIndexByte(path[:end], '.') {
		if matches(keys, path[:end]) != nil {
			rest, nested = strings.CutPrefix(path[end:], ".")
			return path[:end], rest, nested
		}
	}
	return path, "", false
}

// several is the error for a list that needs a field, and was given none.
func (l *List) several(labels []string, kind string, at Place) error {
	return cure.With(fmt.Errorf("%s has several %ss: %s", at, kind, listed(labels)),
		"name the one that holds the names with %s", l.fieldFlag)
}

func listed(labels []string) string {
	var quoted []string
	for _, label := range labels {
		if label != "" {
			quoted = append(quoted, fmt.Sprintf("%.40q", label))
		}
	}
	if len(quoted) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted[:maxListed], ", "), len(quoted)-maxListed)
	}
	if len(quoted) == 0 {
		return "none"
	}
	return strings.Join(quoted, ", ")
}
