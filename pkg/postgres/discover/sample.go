package discover

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// sampleRows is the most rows that are read.
const sampleRows = 2000

// sample counts the names, among some rows, that have each trait.
type sample struct{ Names, Kept, Small, Capital, Addresses, Qualified int }

// TryOnData amends n by what a sample of its rows shows. If the role cannot read them, it says so in a note.
func (n *Namespace) TryOnData(ctx context.Context, db *primary.DB) {
	if n.Kind == Keys {
		return
	}
	s, err := n.readSample(ctx, db)
	switch {
	case err != nil:
		n.note("Its rows could not be sampled (SQLSTATE %s), so check that its names are not private.", cmp.Or(primary.Code(err), "unknown"))
		return
	case s.Names == 0:
		n.note("It has no names yet to test these settings on.")
		return
	}
	if 2*s.Kept <= s.Names {
		n.note("The index's condition, %s, would hide many of its rows, so every row counts.", n.Spec.Where)
		n.Spec.Where = ""
	}
	n.followCase(s)
	if s.Addresses > 0 && n.Kind != Emails {
		n.note("It holds e-mail addresses, so it is private.")
		n.Private = true
	}
	if s.Addresses == s.Names {
		n.Kind, n.Spec.Email = Emails, true
	}
	if s.Qualified == s.Names {
		n.note("Its names all begin with @, so ask about a name just as it would be stored.")
	}
}

func (n *Namespace) followCase(s sample) {
	found := n.Rule
	switch {
	case n.Rule == table.LowerInput && s.Capital > 0, n.Rule == table.UpperInput && s.Small > 0:
		found = table.Lower
		n.note("Its rows show otherwise, so case is ignored.")
	case n.Rule == table.Exact && s.Capital == 0 && s.Small > 0:
		found = table.LowerInput
		n.note("Its names are all in lower case.")
	case n.Rule == table.Exact && s.Small == 0 && s.Capital > 0:
		found = table.UpperInput
		n.note("Its names are all in capitals.")
	}
	if found != n.Rule {
		n.Rule, n.Spec.Match = found, found
	}
}

func (n *Namespace) readSample(ctx context.Context, db *primary.DB) (sample, error) {
	from := n.Table()
	if n.table.Rows > sampleRows {
		from += fmt.Sprintf(" TABLESAMPLE SYSTEM (%g)", 100*sampleRows/n.table.Rows)
	}
	// A nondeterministic collation would refuse patterns.
	statement := fmt.Sprintf(`SELECT count(*), count(*) FILTER (WHERE kept), count(*) FILTER (WHERE name ~ '[a-z]'), count(*) FILTER (WHERE name ~ '[A-Z]'),
		  count(*) FILTER (WHERE name ~ '^[^@ ]+@[^@ ]+[.][^@ ]+$'), count(*) FILTER (WHERE name ~ '^@')
		FROM (SELECT %s::text COLLATE pg_catalog."C", (%s) FROM %s LIMIT %d) sampled (name, kept) WHERE name <> ''`,
		n.Column(), cmp.Or(n.Spec.Where, "true"), from, sampleRows)
	var s sample
	err := pgx.BeginTxFunc(ctx, db.Control(), pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL row_security = off; SET LOCAL lock_timeout = '1s'; SET LOCAL statement_timeout = '5s'"); err != nil {
			return err
		}
		return tx.QueryRow(ctx, statement).Scan(&s.Names, &s.Kept, &s.Small, &s.Capital, &s.Addresses, &s.Qualified)
	})
	return s, err
}
