package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/names/policy"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Limits on a deployment.
const (
	maxNamespaces = 32
	maxColumns    = 64
	MaxTables     = 16 // in one namespace
	// maxMessageBytes is small because a reply repeats the message for each name.
	maxMessageBytes = 200
)

// The kinds of namespace, beside that of usernames.
const (
	Email = "email"
	Key   = "key"
)

// Namespace is one kind of name: some columns, and a policy.
type Namespace struct {
	Policy
	Name     string
	Tables   []Table
	Reserved []string // beside those in ReservedFile. Only the library gives any
}

// OneTable returns a namespace with nothing given, which is that of Vacancy's own table.
func OneTable() Namespace {
	return Namespace{Policy: Default[Policy](), Tables: []Table{Default[Table]()}}
}

// Key returns the whole path in the file of one of n's keys, or with "", of n itself.
func (n Namespace) Key(key string) string {
	if n.Name == "" {
		return key
	}
	return strings.TrimSuffix("namespaces."+n.Name+"."+key, ".")
}

// Specs describes n's tables to package catalog.
func (n Namespace) Specs() (specs []table.Spec) {
	for _, t := range n.Tables {
		spec := table.Spec{
			Namespace: n.Name, Table: t.Table, Column: t.Column, Where: t.Where,
			Scope: t.ScopeColumn, ID: t.IDColumn, Held: t.Status == "held", Email: n.Kind == Email, Optional: t.Optional,
			Key: n.Kind == Key, Protect: t.Protect,
		}
		if match := table.Match(t.Match); match != table.Auto {
			spec.Match = match
		}
		if n.MaxLength == 0 {
			spec.MinLength = n.MinLength
		}
		specs = append(specs, spec)
	}
	return specs
}

// Specs describes every namespace's tables to package catalog, and whether their taken names are to be remembered.
func (s *Settings) Specs(remember bool) (specs []table.Spec) {
	for _, n := range s.Namespaces {
		for _, spec := range n.Specs() {
			spec.Remember, spec.Spelled = remember, len(n.Lookalikes) > 0 && s.Checker == Memory
			specs = append(specs, spec)
		}
	}
	return specs
}

// PolicyConfig describes n's rules to package policy, less its reserved names.
func (n Namespace) PolicyConfig() policy.Config {
	return policy.Config{
		Own: n.Specs()[0].Own(), Email: n.Kind == Email, Form: policy.Form(n.Normalize),
		MinLength: n.MinLength, MaxLength: n.MaxLength, Pattern: n.NamePattern, PatternMessage: n.NamePatternMessage,
		Untrimmed: n.Trim != nil && !*n.Trim,
	}
}

func (s *Settings) checkNamespaces() error {
	columns := map[[2]string]bool{}
	for i, n := range s.Namespaces {
		if err := n.check(); err != nil {
			return err
		}
		for _, t := range n.Tables {
			columns[[2]string{t.Table, t.Column}] = true
		}
		if i == maxNamespaces || len(columns) > maxColumns {
			return refuse(n.Key(""), "", "a deployment has at most %d namespaces, over at most %d columns", maxNamespaces, maxColumns)
		}
	}
	return s.checkPrivateColumns()
}

var namespaceName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,39}$`)

func (n Namespace) check() error {
	switch {
	case n.Name != "" && !namespaceName.MatchString(n.Name):
		return refuse(n.Key(""), "", "%q cannot name a namespace: use up to 40 letters, digits, _ and -, starting with a letter", n.Name)
	case len(n.Tables) == 0 || len(n.Tables) > MaxTables:
		return refuse(n.Key(""), "", "a namespace needs 1 to %d tables, not %d", MaxTables, len(n.Tables))
	case n.Kind == Key && n.ruleGiven() != "":
		return refuse(n.Key(n.ruleGiven()), "leave it out", "--%s is a rule for names, and keys are compared whole", n.ruleGiven())
	case n.Name == "" && (n.Kind == Email || n.Kind == Key) && n.Tables[0].Table == "":
		return refuse("kind", "name one with --table", "--kind %s describes an existing table", n.Kind)
	case len(n.Lookalikes) > 0 && n.Kind == Email:
		return refuse(n.Key("lookalikes"), "", "--lookalikes is only for usernames, and not for --kind %s", n.Kind)
	case len(n.Lookalikes) == 0 && slices.ContainsFunc(n.Tables, func(t Table) bool { return t.Protect != "" }):
		return refuse(n.Key(""), "give --lookalikes letters,separators", "--protect widens the rules for look-alikes, and there are none")
	case n.NamePatternMessage != "" && n.NamePattern == "":
		return refuse(n.Key("name-pattern-message"), "give one with --name-pattern", "--name-pattern-message describes a pattern")
	case len(n.NamePatternMessage) > maxMessageBytes:
		return refuse(n.Key("name-pattern-message"), "shorten it", "--name-pattern-message is over %d bytes", maxMessageBytes)
	case n.ReservedField != "" && n.ReservedFile == "":
		return refuse(n.Key("reserved-field"), "name it with --reserved-file", "--reserved-field describes a file")
	case n.ReservedLookalikes && n.ReservedFile == "" && len(n.Reserved) == 0:
		return refuse(n.Key("reserved-lookalikes"), "name them with --reserved-file",
			"--reserved-lookalikes has no reserved names to go by")
	}
	return cmp.Or(checkTags(n.Key, &n.Policy), n.checkTables(), n.checkPolicy())
}

// ruleGiven returns the key of a setting by which n judges or changes names, or "".
func (n Namespace) ruleGiven() string {
	none := Default[Policy]()
	none.Kind, none.Public = n.Kind, n.Public
	for i, f := range Fields(&n.Policy) {
		if fmt.Sprint(f.Value) != fmt.Sprint(Fields(&none)[i].Value) {
			return f.Key
		}
	}
	if len(n.Reserved) > 0 {
		return "reserved"
	}
	return ""
}

func (n Namespace) checkTables() error {
	specs := n.Specs()
	for i, spec := range specs {
		where := n.Key(fmt.Sprintf("tables[%d]", i))
		path := func(key string) string { return where + "." + key }
		if err := cmp.Or(checkTags(path, &n.Tables[i]), Blame(where, spec.Validate())); err != nil {
			return err
		}
		same := func(s table.Spec) bool {
			return s.Table == spec.Table && s.Column == spec.Column && s.Held == spec.Held
		}
		if slices.ContainsFunc(specs[:i], same) {
			return refuse(where, "give each column once, joining its conditions with OR", "%s.%s is named twice", spec.Table, spec.Column)
		}
	}
	return nil
}

// checkPolicy tries the lengths without the pattern first, so that an error has the right key to blame.
func (n Namespace) checkPolicy() error {
	lengths, key := n.PolicyConfig(), "max-length"
	lengths.Pattern = ""
	if n.MaxLength == 0 {
		key = "min-length"
	}
	_, lengthErr := policy.New(lengths)
	_, patternErr := policy.New(n.PolicyConfig())
	return cmp.Or(Blame(n.Key(key), lengthErr), Blame(n.Key("name-pattern"), patternErr))
}
