package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// Namespace is the settings that suit a candidate.
type Namespace struct {
	Candidate
	Spec table.Spec
	// Rule is the way in which its names are compared, also where Spec leaves that to the index.
	Rule      table.Match
	Normalize string
	Private   bool
	Notes     []string // sentences on where its settings came from
}

func (n *Namespace) note(format string, args ...any) {
	n.Notes = append(n.Notes, fmt.Sprintf(format, args...))
}

// ErrUnknownRule means that no settings can follow a column's unique index.
var ErrUnknownRule = errors.New("a rule that Vacancy does not know")

// Settings returns those under which a name is free only if every unique index and exclusion constraint would accept it.
func Settings(ctx context.Context, db *primary.DB, c Candidate) (Namespace, error) {
	n := Namespace{Candidate: c, Rule: table.Exact, Spec: table.Spec{Table: c.Table(), Column: c.Column(), Email: c.Kind == Emails, Key: c.Kind == Keys}}
	layout, err := catalog.Now(db).ReadLayout(ctx, c.table.OID)
	if err != nil {
		return n, err
	}
	indexes := layout.IndexesOn(c.Column())
	unique := slices.DeleteFunc(slices.Clone(indexes), func(i table.NameIndex) bool { return !i.Unique })
	if at := slices.IndexFunc(unique, func(i table.NameIndex) bool { return i.Match == "" }); at >= 0 {
		return n, cure.With(fmt.Errorf("unique index %s compares %s, %w", unique[at].Index, unique[at].Expression, ErrUnknownRule),
			"`vacancy doctor --table %s --column %s` can advise", c.Table(), c.Column())
	}
	n.chooseRule(indexes)
	n.chooseRows(unique)
	hidden := secret.MatchString(words(c.table.Name)) || c.table.nameScore() == 0 && c.table.has(visibility)
	n.Private = c.Kind == Emails || c.Kind == Keys || hidden
	return n, nil
}

// chooseRule follows the index that refuses the most names. An ordinary one shows how the application looks names up.
func (n *Namespace) chooseRule(indexes []table.NameIndex) {
	if !slices.ContainsFunc(indexes, func(i table.NameIndex) bool { return i.Unique }) {
		n.note("It has no unique index.")
	}
	for _, i := range indexes { // the unique ones come first
		if i.Match == "" || i.Match == table.Exact || n.Rule != table.Exact && i.Match != table.Auto {
			continue
		}
		n.Rule, n.Spec.Match = i.Match, ""
		if !i.Unique || i.Generated != "" {
			n.Spec.Match = i.Match
		}
		n.note("Index %s ignores case.", i.Index)
	}
	if h := habitOf(n.Candidate); n.Rule == table.Exact && h.match != "" && n.Kind != Keys {
		n.Rule, n.Spec.Match, n.Normalize = h.match, h.match, h.normalize
		n.note("%s", h.why)
	}
}

// chooseRows narrows the rows that hold a name only as far as every unique index does.
func (n *Namespace) chooseRows(unique []table.NameIndex) {
	var conditions, others []string
	for _, i := range unique {
		conditions, others = append(conditions, i.Predicate), append(others, i.Others...)
	}
	conditions, others = slices.Compact(slices.Sorted(slices.Values(conditions))), slices.Compact(slices.Sorted(slices.Values(others)))
	switch {
	case slices.Contains(conditions, ""):
	case len(conditions) == 1:
		n.Spec.Where = conditions[0]
	case len(conditions) > 1:
		n.Spec.Where = "(" + strings.Join(conditions, ") OR (") + ")"
	}
	for _, key := range others {
		lacks := func(i table.NameIndex) bool { return i.Exclusion || !slices.Contains(i.Others, key) }
		if n.Spec.Scope == "" && n.isTenant(key) && !slices.ContainsFunc(unique, lacks) {
			n.Spec.Scope = key
			n.note("Names are unique within a %s, which each check gives as its scope.", key)
		} else {
			n.note("A name counts as taken whatever its %s.", key)
		}
	}
}

// isTenant reports whether an index's key is a column whose value every check could give.
func (n *Namespace) isTenant(key string) bool {
	return slices.ContainsFunc(n.table.Columns, func(c column) bool {
		owns := n.Kind == Slugs && (c.Refers || strings.HasSuffix(words(c.Name), "_id"))
		return c.SQL == key && c.Simple && !c.Nullable && (owns || tenant.MatchString(words(c.Name)))
	})
}

var notInAName = regexp.MustCompile(`^[^a-z]+|[^a-z0-9_]+`)

// plainName makes a name for a namespace or a deployment, of at most 28 characters.
func plainName(text string) string {
	return fmt.Sprintf("%.28s", cmp.Or(strings.Trim(notInAName.ReplaceAllString(words(text), "_"), "_"), "other"))
}

// Name gives the first namespace of each kind that kind's name, and the others their table's before it.
func Name(namespaces []Namespace) {
	taken := map[string]bool{}
	for i := range namespaces {
		n := &namespaces[i]
		name := string(n.Kind)
		for try := 1; taken[name]; try++ {
			name = plainName(n.table.Name) + "_" + string(n.Kind)
			if try > 1 {
				name += fmt.Sprint("_", try)
			}
		}
		n.Spec.Namespace, taken[name] = name, true
	}
}
