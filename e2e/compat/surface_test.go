package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/vacancy/vacancy/internal/rig"
)

// surface is what a build offers, as one line for each thing that a user could
// depend on. Both builds are observed alike, and no line may be lost.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

// wantKept fails the test for each line of released that today lacks. known are
// lines that the release has, so that an observer that sees nothing cannot pass.
func wantKept(t *testing.T, released, today surface, known ...string) {
	t.Helper()
	for _, line := range known {
		if !released[line] {
			t.Errorf("the test is blind to this in the release: %s", line)
		}
	}
	for _, line := range slices.Sorted(maps.Keys(released)) {
		if !today[line] {
			t.Errorf("lost since the release: %s", line)
		}
	}
}

// addJSON adds the path and type of every field in a series of JSON values,
// except for the fields named in ignored.
func (s surface) addJSON(t *testing.T, origin, text string, ignored map[string]bool) {
	t.Helper()
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			for name, field := range value {
				if !ignored[name] {
					s.add("%s field %s.%s", origin, path, name)
					walk(path+"."+name, field)
				}
			}
		case []any:
			for _, item := range value {
				walk(path+"[]", item)
			}
		default:
			s.add("%s field %s as %T", origin, path, value)
		}
	}
	for values := json.NewDecoder(strings.NewReader(text)); values.More(); {
		var value any
		rig.Must(t, values.Decode(&value))
		walk("", value)
	}
}
