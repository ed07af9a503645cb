package source

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/hint"
)

//go:embed harm.sql
var harmSQL string

// harmCode is a reason why Postgres refuses to update a published table.
type harmCode string

const (
	noIdentity    harmCode = "no_identity"
	virtualColumn harmCode = "virtual_column"
	storedColumn  harmCode = "stored_column"
	rowFilter     harmCode = "row_filter"
	columnList    harmCode = "column_list"
)

// Harm returns why the deployment's publication makes the application's UPDATE or
// DELETE on s fail now, with a cure, or nil if it does not. err means that this
// is not known. It reads only catalogs, and locks none of s's tables.
func (db *DB) Harm(ctx context.Context, s *Source) (harm, err error) {
	return db.findHarm(ctx, db.control, s.Tables, false)
}

// findHarm judges the publication as it is or, if planned, as Attach would make it.
func (db *DB) findHarm(ctx context.Context, q querier, tables []Table, planned bool) (harm, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var schemas, names []string
	var oids []uint32
	for _, t := range tables {
		schemas, names, oids = append(schemas, t.Schema), append(names, t.Name), append(oids, t.oid)
	}
	var table string
	var code harmCode
	err = q.QueryRow(ctx, harmSQL, db.name, schemas, names, oids, planned).Scan(&table, &code)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read replica identities: %w", err)
	}
	cause, cure := "", "run `vacancy attach` as the table's owner"
	switch code {
	case noIdentity:
		cause, cure = "has no replica identity",
			"give it a primary key that is not deferrable and REPLICA IDENTITY DEFAULT, or run ALTER TABLE "+table+" REPLICA IDENTITY FULL"
	case virtualColumn:
		cause, cure = "has a virtual generated column in its replica identity",
			"give it a primary key and run ALTER TABLE "+table+" REPLICA IDENTITY DEFAULT"
	case storedColumn:
		cause = "has an unpublished generated column in its replica identity"
	case rowFilter:
		cause = "is published with a row filter on a column outside its replica identity"
	case columnList:
		cause = "is published with a column list that does not cover its replica identity"
	}
	effect := "publication " + db.name + " makes"
	if planned {
		effect = "publishing it would make"
	}
	return hint.With(fmt.Errorf("table %s %s, so %s the application's UPDATE and DELETE fail", table, cause, effect), "%s", cure), nil
}

// diagnoseIdentity finds the harm that attaching t would do, or would not mend.
func (db *DB) diagnoseIdentity(ctx context.Context, t Table) (Finding, error) {
	const check = "replica identity"
	harm, err := db.findHarm(ctx, db.control, []Table{t}, true)
	if harm != nil {
		return Failed(check, harm), nil
	}
	return Finding{Check: check, Level: OK, Detail: t.SQL() + " has one"}, err
}
