package list

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/names/policy"
)

// ReadReserved returns the reserved names at path, for a policy.Config. The
// extension gives the format, and field picks the column or key.
func ReadReserved(path, field string) (names []string, err error) {
	list, err := Open(path, Options{Field: field})
	if err != nil {
		return nil, err
	}
	defer list.Close()
	// With no header or JSON to mark the names off, any line may be a note.
	plain := field == "" && list.options.Format != JSON && list.options.Format != NDJSON
	list.fieldFlag, list.reserved, list.comments = "--reserved-field", true, plain
	for name := range list.Names() {
		name = strings.TrimSpace(name)
		switch {
		case plain && isComment(name):
		case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
			return nil, fmt.Errorf("%s: %w", path, notText(list.Place))
		case strings.ContainsAny(name, "\r\n"), plain && (strings.ContainsAny(name, ",;\"\t") || strings.Contains(name, " #")):
			return nil, cure.With(fmt.Errorf("%s of %s looks like more than a name: %.80q", list.Place, path, name),
				"write one name to a line, with no quotes or trailing comment; if the name holds such a character, put ? in its place")
		case len(names) == policy.MaxReserved:
			return nil, fmt.Errorf("%s is over the limit of %d names", path, policy.MaxReserved)
		default:
			names = append(names, name)
		}
	}
	if err := list.Err(); err != nil {
		return nil, err
	}
	return names, nil
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }
