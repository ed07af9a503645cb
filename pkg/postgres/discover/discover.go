// Package discover finds the column of handles in a database that it has never seen, and the settings that suit it.
// It changes nothing, and no row leaves Postgres.
package discover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
)

// Kind is a kind of name, and the name of the namespace that its first column gets.
type Kind string

// The kinds, in the order that they are listed.
const (
	Handles Kind = "handles"
	Slugs   Kind = "slugs"
	Emails  Kind = "emails"
	Keys    Kind = "keys"
)

var kinds = []Kind{Handles, Slugs, Emails, Keys}

// Candidate is a column that could have a namespace.
type Candidate struct {
	Kind   Kind
	table  *surveyed
	column column
}

// Table returns its table's name, as SQL writes it.
func (c Candidate) Table() string { return c.table.SQL }

// Column returns its column's.
func (c Candidate) Column() string { return c.column.SQL }

func (c Candidate) String() string { return c.Table() + "." + c.Column() }

// Found is what a database has to offer.
type Found struct {
	// Chosen is the column of the handles that people log in with, or nil if there is no telling.
	Chosen *Candidate
	// Candidates are the likeliest first. They include Chosen, unless that was named.
	Candidates []Candidate
	// LeftOut has each column that looks like names and is no candidate, and why.
	LeftOut []string
}

// Find surveys a database. A table or a column, written as in SQL, narrows the choice. Both together make it.
func Find(ctx context.Context, db *primary.DB, tableName, columnName string) (f Found, _ error) {
	tables, err := survey(ctx, db)
	if err != nil {
		return f, err
	}
	f.list(tables)
	if tables, err = narrow(ctx, db, tables, tableName, columnName); err != nil {
		return f, err
	}
	if t := loginTable(tables); t != nil {
		f.Chosen = handleOf(t)
	}
	if f.Chosen == nil && len(tables) == 1 && tableName != "" {
		f.Chosen = handleOf(tables[0])
	}
	if columnName != "" && len(tables) == 1 {
		f.Chosen = &Candidate{table: tables[0], column: *tables[0].named}
		f.Chosen.Kind = f.Chosen.namedKind()
	}
	return f, nil
}

// narrow keeps the tables that fit what was named.
func narrow(ctx context.Context, db *primary.DB, tables []*surveyed, tableName, columnName string) ([]*surveyed, error) {
	var oid uint32
	var name string
	err := db.Control().QueryRow(ctx, `SELECT coalesce(to_regclass(nullif($1, ''))::oid, 0), coalesce((parse_ident(nullif($2, '')))[1]::name, '')`,
		tableName, columnName).Scan(&oid, &name)
	if err != nil {
		return nil, fmt.Errorf("read --table and --column: %w", err)
	}
	var kept []*surveyed
	for _, t := range tables {
		if at := slices.IndexFunc(t.Columns, func(c column) bool { return c.Name == name }); at >= 0 {
			t.named = &t.Columns[at]
		}
		if (tableName == "" || t.OID == oid) && (columnName == "" || t.named != nil) {
			kept = append(kept, t)
		}
	}
	if len(kept) == 0 && tableName+columnName != "" {
		return nil, cure.With(fmt.Errorf("no table fits --table %q and --column %q", tableName, columnName),
			`write them as in SQL, such as auth.users or '"User"'; for a view, see docs/attaching.md`)
	}
	return kept, nil
}

// list fills in the candidates. Keys are offered only where there is nothing else, since every application has sessions.
func (f *Found) list(tables []*surveyed) {
	var keys []Candidate
	for _, t := range tables {
		for _, c := range t.Columns {
			candidate := Candidate{table: t, column: c}
			candidate.Kind = candidate.kind()
			switch why := candidate.unfit(); {
			case candidate.Kind == "" && candidate.holdsKeys():
				keys = append(keys, Candidate{Keys, t, c})
			case candidate.Kind == "" || !c.Unique && t.handleScore(c) == 0:
			case why != "":
				f.LeftOut = append(f.LeftOut, candidate.String()+": "+why)
			default:
				f.Candidates = append(f.Candidates, candidate)
			}
		}
	}
	if len(f.Candidates) == 0 {
		f.Candidates = keys
	}
	slices.SortStableFunc(f.Candidates, func(a, b Candidate) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), b.table.nameScore()-a.table.nameScore())
	})
}

// bareName is a column's name without any word for its case.
func (c column) bareName() string {
	return strings.Trim(folded.ReplaceAllString(words(c.Name), "_"), "_")
}

// kind returns the kind of name that a column looks like, or "".
func (c Candidate) kind() Kind {
	switch name := c.column.bareName(); {
	case !c.column.Textual || secret.MatchString(name):
	case email.MatchString(name):
		return Emails
	case anyHandle.MatchString(name), c.table.handleScore(c.column) > 0:
		return Handles
	case slug.MatchString(name), name == "name" && places.MatchString(words(c.table.Name)):
		return Slugs
	}
	return ""
}

// namedKind is kind, for a column that someone has chosen, whatever it is called.
func (c Candidate) namedKind() Kind {
	if !c.column.Textual || secret.MatchString(c.column.bareName()) {
		return Keys
	}
	return cmp.Or(c.kind(), Handles)
}

func (c Candidate) holdsKeys() bool {
	return c.column.Alone && !c.column.Refers && (c.column.Textual || c.column.Binary || c.column.Simple && secret.MatchString(words(c.table.Name)))
}

// unfit says why a column that looks like names should have no namespace, or returns "".
func (c Candidate) unfit() string {
	switch {
	case secret.MatchString(words(c.table.Name)):
		return "its table seems to hold secrets"
	case c.column.Generated:
		return "it is generated from another column"
	case c.column.Refers, c.Kind != Slugs && !c.column.Alone && c.table.nameScore() == 0 && !places.MatchString(words(c.table.Name)):
		return "it seems only to refer to names that another table holds"
	}
	return ""
}
