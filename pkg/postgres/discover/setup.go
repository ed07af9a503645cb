package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vacancy/vacancy/pkg/cure"
	"github.com/vacancy/vacancy/pkg/postgres/catalog"
	"github.com/vacancy/vacancy/pkg/postgres/doctor"
	"github.com/vacancy/vacancy/pkg/postgres/primary"
	"github.com/vacancy/vacancy/pkg/postgres/slot"
	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// role is the one that the printed statements make.
const role = "vacancy"

// described returns n's table as far as publishing it goes. That needs no grant on it.
func (n *Namespace) described() table.Table {
	return table.Table{
		Schema: n.table.Schema, Name: n.table.Name, OID: n.table.OID, Column: table.Column{Name: n.column.Name},
		Rule: table.Rule{Deterministic: true},
	}
}

// Unstreamable returns why n could not have a filter, whatever a role were granted, or nil.
func (n *Namespace) Unstreamable(ctx context.Context, db *primary.DB) (problem, err error) {
	if db.Pooled() {
		return cure.With(errors.New("the URL leads through a pooler"), "%s", primary.PoolerCure), nil
	}
	findings, err := doctor.Server(ctx, db, true)
	if err != nil {
		return nil, err
	}
	for _, f := range findings {
		if f.Level == doctor.Failure && f.Check != "privileges" {
			return cure.With(errors.New(f.Detail), "%s", f.Cure), nil
		}
	}
	t := n.described()
	if d, err := catalog.Describe(ctx, db, []table.Spec{n.Spec}); err == nil {
		t = d.Tables[0]
	}
	if problem, err = catalog.Now(db).Unstreamable(ctx, t); problem != nil || err != nil {
		return problem, err
	}
	return slot.WouldHarm(ctx, catalog.Now(db), []table.Table{t})
}

// SetupSQL returns the statements that give Vacancy a role of its own and, if it streams, a publication that this role owns.
func (n *Namespace) SetupSQL(ctx context.Context, db *primary.DB, streams bool) (statements []string, _ error) {
	var exists, mayConnect bool
	var database, schema string
	err := db.Control().QueryRow(ctx, `SELECT to_regrole($1) IS NOT NULL, has_database_privilege('public', current_database(), 'CONNECT'),
		quote_ident(current_database()), quote_ident($2)`, role, n.table.Schema).Scan(&exists, &mayConnect, &database, &schema)
	if err != nil {
		return nil, fmt.Errorf("look for role %s: %w", role, err)
	}
	if !exists {
		statements = db.Powers().CreateRoleSQL(role, streams)
	}
	if !mayConnect {
		statements = append(statements, "GRANT CONNECT ON DATABASE "+database+" TO "+role)
	}
	reads := n.table.mentioned(strings.Join([]string{n.Column(), n.Spec.Scope, n.Spec.Where}, " , "))
	statements = append(statements, "GRANT USAGE ON SCHEMA "+schema+" TO "+role,
		fmt.Sprintf("GRANT SELECT (%s) ON %s TO %s", strings.Join(reads, ", "), n.Table(), role))
	if n.table.RowSecurity {
		statements = append(statements, "ALTER ROLE "+role+" BYPASSRLS")
	}
	if !streams {
		return statements, nil
	}
	publish, err := slot.AttachSQL(ctx, db, &table.Deployment{Set: table.Set{Tables: []table.Table{n.described()}}}, slot.Request{})
	handOver := slot.HandOverSQL(db.Name(), database, n.table.Owner, role)
	if n.table.Owner == role {
		handOver = handOver[1:] // a role is already a member of itself
	}
	return slices.Concat(statements, publish, handOver), err
}

// FreeName returns the usual name for a deployment of n if nothing else could want that, or else one made from the database's.
// Slots share their names across a cluster, and another database's may only be absent while its worker is stopped.
func (n *Namespace) FreeName(ctx context.Context, db *primary.DB, usual string) (string, error) {
	var database string
	var neighbours bool
	var ours, taken []string
	mark := slot.PublicationMark + n.described().String()
	err := db.Control().QueryRow(ctx, `SELECT current_database(),
		  EXISTS (SELECT FROM pg_catalog.pg_database WHERE NOT datistemplate AND datname NOT IN ('postgres', current_database())),
		  ARRAY(SELECT pubname::text FROM pg_catalog.pg_publication WHERE obj_description(oid, 'pg_publication') = $1
		        EXCEPT SELECT slot_name::text FROM pg_catalog.pg_replication_slots WHERE database IS DISTINCT FROM current_database()),
		  ARRAY(SELECT pubname::text FROM pg_catalog.pg_publication UNION SELECT slot_name::text FROM pg_catalog.pg_replication_slots)`,
		mark).Scan(&database, &neighbours, &ours, &taken)
	switch {
	case err != nil:
		return "", fmt.Errorf("look for a free name: %w", err)
	case len(ours) > 0:
		return slices.Min(ours), nil
	case !neighbours && !slices.Contains(taken, usual):
		return usual, nil
	}
	stem := usual + "_" + plainName(database)
	name := stem
	for try := 2; slices.Contains(taken, name); try++ {
		name = fmt.Sprint(stem, "_", try)
	}
	return name, nil
}
