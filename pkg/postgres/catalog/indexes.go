package catalog

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vacancy/vacancy/pkg/postgres/table"
)

// treeSQL names, as tree, the table whose OID is $1 and all beneath it. Unlike
// pg_partition_tree, it locks none of them.
const treeSQL = `WITH RECURSIVE tree(oid) AS (
	SELECT $1::oid UNION SELECT i.inhrelid FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid)`

// ReadLayout includes the indexes of partitions. A unique index on an expression
// cannot be made on a root, so that is where the rule often lives.
func (in Reader) ReadLayout(ctx context.Context, oid uint32) (l table.Layout, err error) {
	rows, _ := in.Query(ctx, treeSQL+`
		SELECT i.indexrelid::regclass::text, i.indrelid, i.indisvalid, i.indisunique OR i.indisexclusion, i.indisexclusion,
		       d.keys[k], d.keys, k - 1,
		       coalesce(pg_get_expr(i.indpred, i.indrelid, true), ''),
		       coalesce(co.collnamespace::regnamespace || '.' || quote_ident(co.collname), ''),
		       coalesce(co.collisdeterministic, true),
		       (SELECT opcdefault AND amname = 'btree' FROM pg_catalog.pg_opclass o JOIN pg_catalog.pg_am am ON am.oid = opcmethod
		        WHERE o.oid = i.indclass[k - 1]),
		       coalesce((SELECT pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef
		                 JOIN pg_catalog.pg_attribute ON attrelid = adrelid AND attnum = adnum
		                 WHERE adrelid = i.indrelid AND adnum = i.indkey[k - 1] AND attgenerated <> ''), '')
		FROM tree JOIN pg_catalog.pg_index i ON i.indrelid = tree.oid
		CROSS JOIN LATERAL (SELECT array_agg(pg_get_indexdef(i.indexrelid, k, false) ORDER BY k) FROM generate_series(1, i.indnkeyatts) k) d(keys)
		CROSS JOIN generate_series(1, i.indnkeyatts) k
		LEFT JOIN pg_catalog.pg_collation co ON co.oid = i.indcollation[k - 1]
		WHERE i.indisready AND array_position(d.keys, NULL) IS NULL -- and not dropped meanwhile
		ORDER BY NOT (i.indisunique OR i.indisexclusion), NOT i.indisvalid, i.indpred IS NOT NULL, i.indnkeyatts, i.indrelid <> $1, i.indexrelid`, oid)
	if l.Keys, err = pgx.CollectRows(rows, pgx.RowToStructByPos[table.IndexKey]); err == nil {
		err = in.QueryRow(ctx, treeSQL+`
			SELECT ARRAY(SELECT oid FROM tree JOIN pg_catalog.pg_class USING (oid) WHERE relkind = 'r'),
			       ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped)`,
			oid).Scan(&l.Leaves, &l.Columns)
	}
	if err != nil {
		return l, fmt.Errorf("read indexes: %w", err)
	}
	return l, nil
}
