package namespace

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/internal/settings/setting"
	"github.com/vacancy/vacancy/pkg/hint"
	"github.com/vacancy/vacancy/pkg/namelist"
	"github.com/vacancy/vacancy/pkg/policy"
	"github.com/vacancy/vacancy/pkg/source"
)

// Limits on a deployment.
const (
	MaxNamespaces = 32
	MaxColumns    = 64
	MaxTables     = 16 // in one namespace
)

// The kinds of name.
const (
	Username = "username"
	Email    = "email"
)

// Config is one namespace's settings. That of a deployment set up by flags has no name.
type Config struct {
	Name   string
	Kind   string // "" is Username
	Public bool   // an Email namespace answers without a token
	Tables []Table

	MinLength, MaxLength        int
	Pattern, Normalize          string
	Reserved                    []string
	ReservedFile, ReservedField string
	Lookalikes                  bool
}

// Table is one column of a namespace. With only an IDColumn, it is Vacancy's own.
type Table struct {
	Table, Column, Match, Where, ScopeColumn, IDColumn string
	Status                                             string // "taken", the default, or "held"
}

// Specs describes c's tables to package source.
func (c Config) Specs() (specs []source.Spec) {
	for _, t := range c.Tables {
		specs = append(specs, source.Spec{
			Namespace: c.Name, Table: t.Table, Column: t.Column, Match: source.Match(t.Match), Where: t.Where,
			Scope: t.ScopeColumn, ID: t.IDColumn, Held: t.Status == "held", Email: c.Kind == Email,
		})
	}
	return specs
}

// Blame marks err as the fault of one of c's keys, or of c as a whole.
func (c Config) Blame(key string, err error) error {
	switch {
	case c.Name == "":
		return setting.Blame(key, err)
	case key == "":
		return setting.Blame("namespaces."+c.Name, err)
	}
	return setting.Blame("namespaces."+c.Name+"."+key, err)
}

var nameForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,39}$`)

func (c Config) validate() error {
	oneOf := func(key, value string, allowed ...string) error {
		if value == "" || slices.Contains(allowed, value) {
			return nil
		}
		return c.Blame(key, fmt.Errorf("%s %q is not one of %s", key[strings.LastIndex(key, ".")+1:], value, strings.Join(allowed, ", ")))
	}
	switch {
	case c.Name != "" && !nameForm.MatchString(c.Name):
		return c.Blame("", fmt.Errorf("%q cannot name a namespace: use up to 40 letters, digits, _ and -, starting with a letter", c.Name))
	case len(c.Tables) == 0 || len(c.Tables) > MaxTables:
		return c.Blame("", fmt.Errorf("a namespace needs 1 to %d tables, not %d", MaxTables, len(c.Tables)))
	case c.Public && c.Kind != Email:
		return c.Blame("public", errors.New(`public is only for kind = "email"`))
	case c.ReservedField != "" && c.ReservedFile == "":
		return c.Blame("reserved-field", hint.With(errors.New("--reserved-field describes a file"), "name it with --reserved-file"))
	case c.Lookalikes && c.ReservedFile == "" && len(c.Reserved) == 0:
		return c.Blame("reserved-lookalikes", hint.With(errors.New("--reserved-lookalikes has no reserved names to go by"), "name them with --reserved-file"))
	}
	errs := []error{oneOf("kind", c.Kind, Username, Email), oneOf("normalize", c.Normalize, "none", "nfc", "nfkc")}
	for i, spec := range c.Specs() {
		key, t := fmt.Sprintf("tables[%d]", i), c.Tables[i]
		errs = append(errs, oneOf(key+".status", t.Status, "taken", "held"),
			oneOf(key+".match", t.Match, "auto", "exact", "lower", "upper", "lower-input"), c.Blame(key, spec.Validate()))
		if slices.ContainsFunc(c.Specs()[:i], func(s source.Spec) bool { return s.Table == t.Table && s.Column == t.Column && s.Held == spec.Held }) {
			errs = append(errs, c.Blame(key, hint.With(fmt.Errorf("%s.%s is named twice", t.Table, t.Column), "give each column once, joining its conditions with OR")))
		}
	}
	return cmp.Or(errs...)
}

// policy reads the reserved file, and returns c's policy and whether that file has any name.
func (c Config) policy() (_ *policy.Policy, listed bool, _ error) {
	config := policy.Config{
		Own: c.Specs()[0].Own(), Email: c.Kind == Email, Form: policy.Form(c.Normalize), MinLength: c.MinLength, MaxLength: c.MaxLength,
	}
	// Built up a setting at a time, so that an error has the right one to blame.
	if _, err := policy.New(config); err != nil {
		if c.MaxLength == 0 {
			return nil, false, c.Blame("min-length", err)
		}
		return nil, false, c.Blame("max-length", err)
	}
	config.Pattern = c.Pattern
	if _, err := policy.New(config); err != nil {
		return nil, false, c.Blame("name-pattern", err)
	}
	config.Reserved, config.Lookalikes = c.Reserved, c.Lookalikes
	if c.ReservedFile != "" {
		names, err := namelist.ReadReserved(c.ReservedFile, c.ReservedField)
		if err != nil {
			return nil, false, c.Blame("reserved-file", err)
		}
		config.Reserved = append(names, c.Reserved...)
	}
	rules, err := policy.New(config)
	return rules, len(config.Reserved) > len(c.Reserved), c.Blame("reserved-file", err)
}
