package catalog

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/table"
	"github.com/vacancy/vacancy/pkg/protocol/remember"
	"github.com/vacancy/vacancy/pkg/protocol/wire"
)

// cacheIDSQL digests what decides which rows a table has, how they are identified,
// and what a condition on them means. Much of that leaves the source id alone.
const cacheIDSQL = `WITH RECURSIVE tree(oid) AS (
	  SELECT c.oid FROM unnest($1::name[], $3::name[]) named(name, schema)
	  JOIN pg_catalog.pg_namespace n ON n.nspname = named.schema
	  JOIN pg_catalog.pg_class c ON c.relname = named.name AND c.relnamespace = n.oid
	  UNION SELECT i.inhrelid FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid)
	SELECT sha256(convert_to(concat((SELECT xmin FROM pg_catalog.pg_publication WHERE pubname = $2), string_agg(concat_ws(':', ' ', oid,
	  (SELECT xmin FROM pg_catalog.pg_class c WHERE c.oid = tree.oid),
	  ARRAY(SELECT concat(a.xmin, ARRAY(SELECT xmin FROM pg_catalog.pg_enum WHERE enumtypid = atttypid ORDER BY enumsortorder))
	        FROM pg_catalog.pg_attribute a WHERE attrelid = tree.oid AND attnum > 0 ORDER BY attnum),
	  ARRAY(SELECT xmin FROM pg_catalog.pg_index WHERE indrelid = tree.oid ORDER BY indexrelid),
	  ARRAY(SELECT xmin FROM pg_catalog.pg_inherits WHERE inhrelid = tree.oid ORDER BY inhseqno)), '' ORDER BY oid)), 'UTF8'))
	FROM tree`

// CacheIDs reads the cache id of each namespace.
func (in Reader) CacheIDs(ctx context.Context, d *table.Deployment) ([]wire.ID, error) {
	ids := make([]wire.ID, len(d.Namespaces))
	for i, n := range d.Namespaces {
		var err error
		if ids[i], err = in.cacheID(ctx, n.Tables); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// cacheID reads the cache id of some tables, taking no lock on them.
func (in Reader) cacheID(ctx context.Context, described []table.Table) (wire.ID, error) {
	var sum []byte
	var schemas, tables []string
	for _, t := range described {
		schemas, tables = append(schemas, t.Schema), append(tables, t.Name)
	}
	if err := in.QueryRow(ctx, cacheIDSQL, tables, in.DB.Name(), schemas).Scan(&sum); err != nil {
		return wire.ID{}, fmt.Errorf("read the cache id: %w", err)
	}
	return wire.ID(sum), nil
}

// keyColumn is a column of a replica identity.
type keyColumn struct {
	Table                  uint32
	Name                   string // "" if that table has no key for an identity
	Plain, Bytes, Readable bool
}

// describeIdentity sets t's identity, or why it has none that will do.
func (in Reader) describeIdentity(ctx context.Context, t *table.Table) error {
	rows, _ := in.Query(ctx, treeSQL+`
		SELECT c.oid, coalesce(a.attname::text, ''),
		       coalesce(a.attgenerated = '' AND y.typoutput = ANY ('{int2out,int4out,int8out,uuid_out,textout,varcharout,byteaout}'::regproc[]), false),
		       coalesce(y.typoutput = 'byteaout'::regproc, false),
		       coalesce(has_column_privilege(c.oid, a.attnum, 'SELECT'), false)
		FROM tree JOIN pg_catalog.pg_class c USING (oid)
		LEFT JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indimmediate
		  AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident ELSE false END
		LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
		LEFT JOIN pg_catalog.pg_type y ON y.oid = a.atttypid -- a domain is printed as its base type is
		ORDER BY a.attname COLLATE "C"`, t.OID)
	columns, err := pgx.CollectRows(rows, pgx.RowToStructByPos[keyColumn])
	var deletes bool
	var all, simple []string
	if err == nil {
		err = in.QueryRow(ctx, `SELECT NOT EXISTS (SELECT FROM pg_catalog.pg_publication WHERE pubname = $2 AND NOT pubdelete),
			  array_agg(quote_ident(attname)),
			  array_agg(quote_ident(attname)) FILTER (WHERE typtype = 'e' OR atttypid = ANY ('{bool,int2,int4,int8,uuid,text,varchar}'::regtype[]))
			FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type ON oid = atttypid
			WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped`, t.OID, in.DB.Name()).Scan(&deletes, &all, &simple)
	}
	if err != nil {
		return fmt.Errorf("read the replica identity of %s: %w", t.SQL(), err)
	}
	keys, readable := map[uint32]string{}, true
	var values string
	for _, c := range columns {
		keys[c.Table] += ", " + table.Quote(c.Name)
		switch {
		case c.Table != t.OID:
		case c.Bytes:
			values += ", " + table.Printed(table.Quote(c.Name), wire.BytesKey)
		default:
			values += ", " + table.Quote(c.Name)
		}
		readable = readable && (c.Readable || c.Table != t.OID)
	}
	var cause, cure string
	switch key := keys[t.OID]; {
	case slices.ContainsFunc(columns, func(c keyColumn) bool { return !c.Plain || keys[c.Table] != key }):
		cause = "its replica identity is not a key of integer, uuid, bytea, text or varchar columns, the same on every partition"
		cure = "give it such a primary key, and REPLICA IDENTITY DEFAULT"
	case !readable:
		cause, cure = "this role cannot read its key", fmt.Sprintf("run GRANT SELECT (%s) ON %s TO %s", key[2:], t.SQL(), in.DB.Role())
	case !deletes:
		cause = "the publication omits deletes"
		cure = "run ALTER PUBLICATION " + table.Quote(in.DB.Name()) + " SET (publish = 'insert, update, delete, truncate')"
	case !ofTheRowAlone(t.Spec.Where, all, simple):
		cause = "its --where may change with no change to the row"
		cure = "use only IS NULL, and comparisons of boolean, integer, text, uuid and enum columns with constants"
	default:
		t.Identity = fmt.Sprintf("pg_catalog.concat_ws(pg_catalog.chr(%d), '%d'%s)", remember.Separator, t.OID, values)
		return nil
	}
	t.Forget(cause, cure)
	return nil
}

var (
	sqlToken = regexp.MustCompile(`'(?:[^'\\]|'')*'|"[^"]+"|\w+|[<>=!]+|\S`)
	// The words and constants that cannot bring in anything from outside the row.
	plainToken = regexp.MustCompile(`^(and|or|not|is|null|true|false|in|distinct|from|=|<>|!=|<|<=|>|>=|[(),]|\d+|'.*')$`)
)

// ofTheRowAlone reports whether a condition is sure to depend on nothing but the
// row. Times are compared only with NULL, since 'today' and time zones move.
func ofTheRowAlone(condition string, columns, simple []string) bool {
	tokens := sqlToken.FindAllString(condition, -1)
	for i, token := range tokens {
		if token[0] != '"' {
			tokens[i] = strings.ToLower(token)
		}
	}
	among := func(list []string, token string) bool {
		return slices.ContainsFunc(list, func(name string) bool { return token == name || token == `"`+name+`"` })
	}
	for i, token := range tokens {
		rest := strings.Join(tokens[i+1:], " ") + " "
		switch {
		case plainToken.MatchString(token):
		case strings.HasPrefix(rest, "("), strings.HasPrefix(rest, "'"): // a function or a type, named like a column
			return false
		case among(simple, token):
		case among(columns, token) && (strings.HasPrefix(rest, "is null ") || strings.HasPrefix(rest, "is not null ")):
		default:
			return false
		}
	}
	return true
}
