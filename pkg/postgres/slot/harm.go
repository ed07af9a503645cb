package slot

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/table"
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

// Harm returns why the deployment's publication makes the application's UPDATE or DELETE on some tables fail, with a cure, or
// nil if it does not. With planned, it judges the publication that Attach would make. It reads only catalogs, and locks no table.
func Harm(ctx context.Context, in catalog.Reader, tables []table.Table, planned bool) (harm, err error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var schemas, names []string
	var oids []uint32
	for _, t := range tables {
		schemas, names, oids = append(schemas, t.Schema), append(names, t.Name), append(oids, t.OID)
	}
	var harmed string
	var code harmCode
	err = in.QueryRow(ctx, harmSQL, in.DB.Name(), schemas, names, oids, planned).Scan(&harmed, &code)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read replica identities: %w", err)
	}
	cause, remedy := "", "run `vacancy attach` as the table's owner"
	switch code {
	case noIdentity:
		cause, remedy = "has no replica identity",
			"give it a primary key that is not deferrable and REPLICA IDENTITY DEFAULT, or run ALTER TABLE "+harmed+" REPLICA IDENTITY FULL"
	case virtualColumn:
		cause, remedy = "has a virtual generated column in its replica identity",
			"give it a primary key and run ALTER TABLE "+harmed+" REPLICA IDENTITY DEFAULT"
	case storedColumn:
		cause = "has an unpublished generated column in its replica identity"
	case rowFilter:
		cause = "is published with a row filter on a column outside its replica identity"
	case columnList:
		cause = "is published with a column list that does not cover its replica identity"
	}
	effect := "publication " + in.DB.Name() + " makes"
	if planned {
		effect = "publishing it would make"
	}
	return cure.With(fmt.Errorf("table %s %s, so %s the application's UPDATE and DELETE fail", harmed, cause, effect), "%s", remedy), nil
}
