-- A table whose UPDATE or DELETE a publication makes fail while it publishes those, with a code from harm.go; no row if there is none.
-- It follows Postgres's CheckCmdReplicaIdentity. Catalogs only, so it locks no table.
-- $1 publication. Beside its members, it looks at the tables with $2 schemas and $3 names, or $4 OIDs, in case of a rename.
-- With $5, it judges the publication that attach would make instead.
WITH RECURSIVE pub AS (
  -- Postgres minds generated columns from 18 on, which is also when pubgencols appears.
  SELECT oid, puballtables AS everything, pubviaroot AS via_root, to_jsonb(p) ->> 'pubgencols' AS generated
  FROM pg_catalog.pg_publication p WHERE pubname = $1::name AND NOT $5::bool
  UNION ALL
  SELECT 0, true, true, 's' WHERE $5
), roots(oid) AS (
  SELECT c.oid FROM unnest($2::text[], $3::text[]) named(schema, name)
  JOIN pg_catalog.pg_namespace n ON n.nspname = named.schema::name
  JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relname = named.name::name
  UNION SELECT unnest($4::oid[])
  UNION SELECT prrelid FROM pub JOIN pg_catalog.pg_publication_rel ON prpubid = pub.oid
), tree(oid, ancestors) AS (
  SELECT oid, '{}'::oid[] FROM roots
  UNION ALL
  SELECT i.inhrelid, t.ancestors || t.oid FROM tree t JOIN pg_catalog.pg_inherits i ON i.inhparent = t.oid AND NOT i.inhdetachpending
), members AS MATERIALIZED (
  -- Columns go by name, since a partition may number them differently. pg_get_expr would lock the table.
  SELECT m.prrelid AS oid,
         (SELECT array_agg(attname) FROM pg_catalog.pg_attribute WHERE attrelid = m.prrelid AND attnum = ANY (m.prattrs)) AS listed,
         (SELECT array_agg(attname) FROM regexp_matches(m.prqual::text, ':varattno (\d+)', 'g') var
          JOIN pg_catalog.pg_attribute ON attrelid = m.prrelid AND attnum = var[1]::int2) AS filtered
  FROM pub JOIN pg_catalog.pg_publication_rel m ON m.prpubid = pub.oid
  UNION ALL
  SELECT c.oid, NULL, NULL FROM pub JOIN pg_catalog.pg_publication_namespace n ON n.pnpubid = pub.oid
  JOIN pg_catalog.pg_class c ON c.relnamespace = n.pnnspid JOIN tree ON tree.oid = c.oid
), verdicts AS MATERIALIZED (
  SELECT t.oid, CASE
    WHEN NOT c.whole AND identity.columns IS NULL THEN 'no_identity'
    WHEN identity.virtual THEN 'virtual_column'
    WHEN NOT c.whole AND NOT m.filtered <@ identity.columns THEN 'row_filter'
    WHEN m.listed IS NOT NULL AND (c.whole OR NOT identity.columns <@ m.listed) THEN 'column_list'
    WHEN m.listed IS NULL AND identity.stored AND pub.generated <> 's' THEN 'stored_column'
  END AS harm
  FROM pub, tree t
  -- OFFSET 0 keeps these as index look-ups however large the catalogs are.
  CROSS JOIN LATERAL (
    SELECT relreplident, relreplident = 'f' AS whole, CASE WHEN relispartition THEN t.ancestors END || t.oid AS line
    FROM pg_catalog.pg_class WHERE oid = t.oid AND relkind = 'r' AND relpersistence = 'p' OFFSET 0) c
  LEFT JOIN LATERAL (
    SELECT (indkey::int2[])[0:indnkeyatts - 1] AS keys FROM pg_catalog.pg_index
    WHERE indrelid = t.oid AND indisvalid AND indimmediate
      AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident ELSE false END OFFSET 0) i ON true
  CROSS JOIN LATERAL (
    SELECT array_agg(attname) AS columns, bool_or(attgenerated = 's') AS stored, bool_or(attgenerated = 'v') AS virtual
    FROM pg_catalog.pg_attribute
    WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped AND (c.whole OR attnum = ANY (i.keys))) identity
  -- A partition has the filter and list of its topmost published ancestor, or else its own.
  LEFT JOIN LATERAL (
    SELECT listed, filtered FROM members WHERE oid = t.oid OR pub.via_root AND oid = ANY (c.line)
    ORDER BY array_position(c.line, oid) LIMIT 1) m ON true
  WHERE pub.everything OR c.line && ARRAY(SELECT oid FROM members)
)
SELECT oid::regclass::text, harm FROM verdicts WHERE harm IS NOT NULL ORDER BY oid LIMIT 1
