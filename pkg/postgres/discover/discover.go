// Package discover reads the catalogs for columns that look like handles, slugs or e-mail addresses, and
// proposes a namespace for each. It reads no row, and changes nothing.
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

// maxNamespaces is a deployment's limit.
const maxNamespaces = 32

// Namespace is one that is proposed.
type Namespace struct {
	Kind      Kind
	Spec      table.Spec
	Normalize string
	Notes     []string // sentences on where its settings came from
	Schema    string
	Reads     []string // the columns that its look-ups need

	rank int // the lowest is the likeliest of its kind
}

// Proposal is all that was found.
type Proposal struct {
	Namespaces []Namespace
	LeftOut    []string // each column that looks like names, and why it has no namespace
}

// Propose surveys a database.
func Propose(ctx context.Context, db *primary.DB) (p Proposal, _ error) {
	tables, err := survey(ctx, db)
	if err != nil {
		return p, err
	}
	for _, t := range tables {
		if err := p.addTable(ctx, db, t); err != nil {
			return p, err
		}
	}
	slices.SortStableFunc(p.Namespaces, func(a, b Namespace) int { return a.rank/rankOfTable - b.rank/rankOfTable })
	for _, n := range p.Namespaces[min(len(p.Namespaces), maxNamespaces):] {
		p.leaveOut(n.Spec.Table, n.Spec.Column, fmt.Errorf("a deployment has at most %d namespaces", maxNamespaces))
	}
	p.Namespaces = p.Namespaces[:min(len(p.Namespaces), maxNamespaces)]
	slices.SortStableFunc(p.Namespaces, func(a, b Namespace) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	p.name()
	return p, nil
}

func (p *Proposal) leaveOut(table, column string, why error) {
	p.LeftOut = append(p.LeftOut, fmt.Sprintf("%s.%s: %s", table, column, cure.Line(why)))
}

// addTable adds a table's likeliest column of each kind. Others are mostly copies of it in another case.
func (p *Proposal) addTable(ctx context.Context, db *primary.DB, t SurveyedTable) error {
	for _, kind := range kinds {
		var found []Namespace
		var failed Proposal
		for _, c := range t.Columns {
			if kindOf(t, c) != kind {
				continue
			}
			layout, err := catalog.Now(db).ReadLayout(ctx, t.OID)
			if err != nil {
				return err
			}
			indexes, unknown := layout.UniqueIndexes(c.SQL)
			n, err := propose(t, c, kind, indexes, unknown)
			if err == nil {
				var readErr error
				if err, readErr = unstreamable(ctx, db, t, c); readErr != nil {
					return readErr
				}
			}
			switch {
			case err == nil:
				found = append(found, n)
			case people.MatchString(words(t.Name)) || !errors.Is(err, errNotUnique): // elsewhere, it is someone's copy of a name
				failed.leaveOut(t.SQL, c.SQL, err)
			}
		}
		if len(found) == 0 {
			p.LeftOut = append(p.LeftOut, failed.LeftOut...)
			continue
		}
		slices.SortStableFunc(found, func(a, b Namespace) int { return a.rank - b.rank })
		p.Namespaces = append(p.Namespaces, found[0])
		for _, other := range found[1:] {
			p.leaveOut(t.SQL, other.Spec.Column, fmt.Errorf("%s stands for this table's %s", found[0].Spec.Column, kind))
		}
	}
	return nil
}

// The parts of a rank.
const rankOfTable, rankOfCase, rankOfPlainName = 4, 2, 1

var errNotUnique = errors.New("it has no unique index")

func propose(t SurveyedTable, c SurveyedColumn, kind Kind, indexes []table.UniqueIndex, unknown string) (Namespace, error) {
	n := Namespace{Kind: kind, Schema: t.Schema, Spec: table.Spec{Table: t.SQL, Column: c.SQL, Email: kind == Emails}}
	switch {
	case unknown != "":
		return n, fmt.Errorf("its unique index compares %s, on which `vacancy doctor` can advise", unknown)
	case len(indexes) == 0:
		return n, errNotUnique
	}
	// The index that refuses the most names is the one that an insert meets.
	index := slices.MinFunc(indexes, func(a, b table.UniqueIndex) int {
		return cmp.Or(count(a.Match == table.Exact)-count(b.Match == table.Exact), len(a.Others)-len(b.Others), len(a.Predicate)-len(b.Predicate))
	})
	if err := n.follow(t, index); err != nil {
		return n, err
	}
	if h := habitOf(t, c, kind); index.Match == table.Exact && h.match != "" {
		n.Spec.Match, n.Normalize, n.Notes = h.match, h.normalize, append(n.Notes, h.why+".")
	}
	if key := slices.IndexFunc(t.Columns, func(c SurveyedColumn) bool { return slices.Equal(t.Key, []string{c.SQL}) }); key >= 0 && t.Columns[key].Simple {
		n.Spec.ID = t.Key[0]
	}
	for _, read := range t.Mentioned(strings.Join(append([]string{c.SQL, n.Spec.Scope, n.Spec.Where}, t.Key...), " , ")) {
		n.Reads = append(n.Reads, read.SQL)
	}
	likely := people.MatchString(words(t.Name)) && kind != Slugs || places.MatchString(words(t.Name)) && kind == Slugs
	plainest := slices.Contains([]string{"user", "users"}, words(t.Name)) && kind != Slugs
	n.rank = rankOfTable*(count(!likely)+count(!plainest)) + rankOfCase*count(n.Spec.Match == table.Exact) + rankOfPlainName*count(words(c.Name) == "name")
	if kind == Emails && n.Spec.Match == table.Exact {
		n.Spec.Match = table.Auto // which also tries an address in lower case
	}
	return n, nil
}

// follow takes the rule, the scope and the condition from an index.
func (n *Namespace) follow(t SurveyedTable, index table.UniqueIndex) error {
	n.Spec.Match, n.Notes = index.Match, []string{"From the unique index " + index.Name + "."}
	var conditions []string
	if index.Predicate != "" {
		conditions = append(conditions, index.Predicate)
	}
	for _, key := range index.Others {
		switch read := t.Mentioned(key); {
		case len(read) == 1 && read[0].SQL == key && read[0].Simple && n.Spec.Scope == "":
			n.Spec.Scope, n.Notes = key, append(n.Notes, "Names are unique within a "+key+", which each check gives as its scope.")
		case len(read) == 1 && read[0].Nullable && (read[0].SQL != key || !read[0].Simple):
			// Such a key sets rows aside, as deleted_at does, or the domain of a remote account.
			conditions = append(conditions, read[0].SQL+" IS NULL")
			n.Notes = append(n.Notes, "A new row is taken to have no "+read[0].SQL+".")
		default:
			return fmt.Errorf("its unique index %s has further keys than one scope", index.Name)
		}
	}
	n.Spec.Where = strings.Join(conditions, ") AND (")
	if len(conditions) > 1 {
		n.Spec.Where = "(" + n.Spec.Where + ")"
	}
	return nil
}

func count(truth bool) int {
	if truth {
		return 1
	}
	return 0
}

var notInAName = regexp.MustCompile(`^[^a-z]+|[^a-z0-9_]+`)

// name gives the likeliest namespace of each kind that kind's name, and the others their table's before it.
func (p *Proposal) name() {
	taken := map[string]bool{}
	for i := range p.Namespaces {
		n := &p.Namespaces[i]
		table := strings.Trim(notInAName.ReplaceAllString(words(n.Spec.Table), "_"), "_")
		name := string(n.Kind)
		for try := 1; taken[name]; try++ {
			name = fmt.Sprintf("%.28s_%s", cmp.Or(table, "other"), n.Kind)
			if try > 1 {
				name += fmt.Sprint("_", try)
			}
		}
		n.Spec.Namespace, taken[name] = name, true
	}
}
