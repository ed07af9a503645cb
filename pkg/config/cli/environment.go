package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
)

// fromKubernetes matches what Kubernetes sets for each Service whose name starts with vacancy.
var fromKubernetes = regexp.MustCompile(`^VACANCY_PORT|_PORT(_|$)|_SERVICE_`)

// tidyEnvironment warns of each VACANCY_ variable that no command reads. It unsets those that
// are empty, since that is what Compose makes of an unset one, and it must not beat the file.
func tidyEnvironment(parser *kong.Kong) error {
	var known []string
	for _, command := range parser.Model.Children {
		for _, flag := range command.Flags {
			known = append(known, flag.Envs...)
		}
	}
	for _, variable := range os.Environ() {
		switch name, value, _ := strings.Cut(variable, "="); {
		case !strings.HasPrefix(name, "VACANCY_"):
		case value == "":
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		case !slices.Contains(known, name) && !fromKubernetes.MatchString(name):
			nearest := slices.MinFunc(known, func(a, b string) int {
				return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
			})
			fmt.Fprintf(parser.Stderr, "warning: %q is not a setting, and is ignored: did you mean %s?\n", name, nearest)
		}
	}
	return nil
}
