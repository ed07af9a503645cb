// Package table describes the columns that hold names: which rule makes two of them equal, and the SQL that asks
// whether one is taken. It sends nothing. Package catalog fills its descriptions in.
package table

import (
	"errors"
	"fmt"
	"slices"
)

// Vacancy's own table, which its migrations make and mark with a comment.
const (
	OwnTable   = "users"
	OwnColumn  = "username"
	OwnComment = "Vacancy's own users table"
)

// Spec is one table as the operator described it. Table, Column, Scope and ID
// are written as in SQL. With no Table and Column, it is Vacancy's own.
type Spec struct {
	Table, Column string
	Match         Match
	Where, Scope  string
	Protect       string // a condition on the rows whose names are guarded more closely

	Namespace string // "" in a deployment that has only one
	ID        string // a column by which a check may leave one row out
	Optional  bool   // it holds no names while its table or column does not exist
	Held      bool   // its names are reported held, and not taken
	Remember  bool   // its taken names are to be remembered, if they can be
	Spelled   bool   // the chain is to carry its spellings
	Email     bool   // its names are e-mail addresses, whose domains match in any case
	Key       bool   // its values are keys, which are compared whole, and not names
	MinLength int    // the fewest characters in a name, where the columns' width sets the most, or 0

	Found string // the qualified name under which an optional table was last found
}

// Own reports whether s is Vacancy's own table.
func (s Spec) Own() bool {
	return s == Spec{ID: s.ID, Protect: s.Protect, Remember: s.Remember, Spelled: s.Spelled, MinLength: s.MinLength}
}

// Validate finds what is wrong with s, short of asking the server.
func (s Spec) Validate() error {
	switch {
	case !s.Own() && (s.Table == "" || s.Column == ""):
		return errors.New("a table and its column must both be named")
	case !slices.Contains([]Match{"", Auto, Exact, Lower, Upper, LowerInput, UpperInput}, s.Match):
		return fmt.Errorf("match %q is not auto, exact, lower, upper, lower-input or upper-input", s.Match)
	}
	return nil
}

// Pin keeps a spec to the table that it found, whatever search_path comes to say. An optional
// table may be dropped and turn up elsewhere, so it is kept to that name only while it exists.
func (s *Spec) Pin(t Table) {
	if s.Optional {
		s.Found = t.SQL()
	} else {
		s.Table = t.SQL()
	}
}
