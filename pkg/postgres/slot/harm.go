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

// Hazard is a table that Postgres refuses to update while the deployment's publication has updates or deletes.
type Hazard struct {
	table string
	code  harmCode
}

// findHazard returns nil if there is none. With planned, it judges the publication that Attach would make.
// It reads only catalogs, and locks no table.
func findHazard(ctx context.Context, in catalog.Reader, tables []table.Table, planned bool) (*Hazard, error) {
	ctx, cancel := context.WithTimeout(ctx, primary.QueryTimeout)
	defer cancel()
	var schemas, names []string
	var oids []uint32
	for _, t := range tables {
		schemas, names, oids = append(schemas, t.Schema), append(names, t.Name), append(oids, t.OID)
	}
	var h Hazard
	err := in.QueryRow(ctx, harmSQL, in.DB.Name(), schemas, names, oids, planned).Scan(&h.table, &h.code)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read replica identities: %w", err)
	}
	return &h, nil
}

// WouldHarm returns why publishing some tables would make the application's UPDATE or DELETE fail, with a cure, or nil.
func WouldHarm(ctx context.Context, in catalog.Reader, tables []table.Table) (harm, err error) {
	h, err := findHazard(ctx, in, tables, true)
	if h == nil {
		return nil, err
	}
	return h.explain("publishing it would make the application's UPDATE and DELETE fail"), nil
}

func (h *Hazard) explain(effect string) error {
	cause, remedy := "", "run `vacancy attach` as the table's owner"
	switch h.code {
	case noIdentity:
		cause, remedy = "has no replica identity",
			"give it a primary key that is not deferrable and REPLICA IDENTITY DEFAULT, or run ALTER TABLE "+h.table+" REPLICA IDENTITY FULL"
	case virtualColumn:
		cause, remedy = "has a virtual generated column in its replica identity",
			"give it a primary key and run ALTER TABLE "+h.table+" REPLICA IDENTITY DEFAULT"
	case storedColumn:
		cause = "has an unpublished generated column in its replica identity"
	case rowFilter:
		cause = "is published with a row filter on a column outside its replica identity"
	case columnList:
		cause = "is published with a column list that does not cover its replica identity"
	}
	return cure.With(fmt.Errorf("table %s %s, so %s", h.table, cause, effect), "%s", remedy)
}
