package main

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/policy"
)

type policyFlags struct {
	NamePattern  string      `placeholder:"REGEXP" help:"Allow only names that match this in full."`
	MinLength    int         `placeholder:"N" help:"The fewest characters in a name. Default: 3 in Vacancy's own table, else 1."`
	MaxLength    int         `placeholder:"N" help:"The most characters in a name, up to 255. Default: 30 in Vacancy's own table, else 255."`
	Normalize    policy.Form `enum:"none,nfc,nfkc" default:"none" help:"The Unicode form in which an existing table stores names: ${enum}."`
	ReservedFile string      `placeholder:"FILE" help:"Names that no one may have, one to a line, in any case. * and ? are wildcards, and # starts a comment line."`
}

func (f policyFlags) policy(own bool) (*policy.Policy, error) {
	config := policy.Config{Own: own, MinLength: f.MinLength, MaxLength: f.MaxLength, Pattern: f.NamePattern, Form: f.Normalize}
	if f.ReservedFile != "" {
		var err error
		if config.Reserved, err = readReserved(f.ReservedFile); err != nil {
			return nil, err
		}
	}
	return policy.New(config)
}

func readReserved(path string) (names []string, err error) {
	list, err := openList(path)
	if err != nil {
		return nil, err
	}
	defer list.close()
	for name := range list.Names() {
		switch {
		case strings.HasPrefix(name, "#"):
		case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
			return nil, hint.With(fmt.Errorf("line %d of %s is not UTF-8 text", list.Line, path), "save the file as UTF-8")
		case strings.ContainsAny(name, ",;\"\t") || strings.Contains(name, " #"):
			return nil, hint.With(fmt.Errorf("line %d of %s looks like more than a name: %q", list.Line, path, name),
				"write one name to a line, with no quotes or trailing comment; if the name holds such a character, put ? in its place")
		case len(names) == policy.MaxReserved:
			return nil, fmt.Errorf("%s is over the limit of %d names", path, policy.MaxReserved)
		default:
			names = append(names, name)
		}
	}
	return names, list.err()
}
