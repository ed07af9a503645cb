package source

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/jackc/pgx/v5"
)

// treeSQL names, as tree, the table whose OID is $1 and all beneath it. Unlike
// pg_partition_tree, it locks none of them.
const treeSQL = `WITH RECURSIVE tree(oid) AS (
	SELECT $1::oid UNION SELECT i.inhrelid FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid)`

// indexKey is one key column of an index on a table or on one of its partitions.
type indexKey struct {
	Index         string
	Table         uint32
	Valid         bool
	Unique        bool // by itself, or for an exclusion constraint
	Expression    string
	Keys          []string // the expressions of all of the index's keys
	Position      int      // of this one among them
	Predicate     string
	Collation     string
	Deterministic bool
	Ordered       bool   // it can find a range of values, in the order of Collation
	Generated     string // the expression of a key that is a generated column
}

// layout is what the catalogs say of a table beside its column of names.
type layout struct {
	keys    []indexKey
	leaves  []uint32 // the tables that hold its rows
	columns []string
}

// readLayout includes the indexes of partitions. A unique index on an expression
// cannot be made on a root, so that is where the rule often lives.
func (in snapshot) readLayout(ctx context.Context, table uint32) (l layout, err error) {
	rows, _ := in.Query(ctx, treeSQL+`
		SELECT i.indexrelid::regclass::text, i.indrelid, i.indisvalid, i.indisunique OR i.indisexclusion, d.keys[k], d.keys, k - 1,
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
		ORDER BY NOT (i.indisunique OR i.indisexclusion), NOT i.indisvalid, i.indpred IS NOT NULL, i.indnkeyatts, i.indrelid <> $1, i.indexrelid`, table)
	if l.keys, err = pgx.CollectRows(rows, pgx.RowToStructByPos[indexKey]); err == nil {
		err = in.QueryRow(ctx, treeSQL+`
			SELECT ARRAY(SELECT oid FROM tree JOIN pg_catalog.pg_class USING (oid) WHERE relkind = 'r'),
			       ARRAY(SELECT attname::text FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped)`,
			table).Scan(&l.leaves, &l.columns)
	}
	if err != nil {
		return l, fmt.Errorf("read indexes: %w", err)
	}
	return l, nil
}

// mentions reports whether some SQL names a column.
func mentions(sql, column string) bool {
	return regexp.MustCompile(`(?i)(^|[^\w$])` + regexp.QuoteMeta(column) + `($|[^\w$(])`).MatchString(sql)
}

// narrowedByWhere reports whether --where reads a column that an index key does.
func (l layout) narrowedByWhere(t Table, key string) bool {
	return t.spec.Where != "" && slices.ContainsFunc(l.columns, func(column string) bool {
		return column != t.Column.Name && mentions(key, column) && mentions(t.spec.Where, column)
	})
}

// leadsToName reports whether every table that holds rows has an index that a
// look-up can descend to the name. Behind a key that the look-up leaves open,
// Postgres still uses the index, but reads all of it.
func (l layout) leadsToName(t Table) bool {
	rules, served := newRuleReader(t.Column), map[uint32]bool{}
	open := func(key string) bool { return (t.Scope == nil || key != t.Scope.quoted) && !l.narrowedByWhere(t, key) }
	for _, k := range l.keys {
		if r, known, _ := rules.read(k); known && k.Valid && r.Match == t.Rule.Match.stored() && !slices.ContainsFunc(k.Keys[:k.Position], open) {
			served[k.Table] = true
		}
	}
	return !slices.ContainsFunc(l.leaves, func(leaf uint32) bool { return !served[leaf] })
}
