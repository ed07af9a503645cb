-- A digest of every catalog row that the source id, the cache id, a description or harm.sql reads.
-- While it stays the same, none of those need be read again. It takes no lock on the tables.
-- @tables is a list of (schema, table), and @publication a name. They are written into the text,
-- so that Postgres plans the statement only once.
WITH RECURSIVE configured(oid, found_in) AS (
  -- An optional table that has not been found has no schema, and may turn up in any.
  SELECT c.oid, ROW(n.nspname, has_schema_privilege(n.oid, 'USAGE'), n.nspname = ANY (current_schemas(false)))::text
  FROM (VALUES @tables) named(schema, name)
  CROSS JOIN LATERAL (
    SELECT oid, relnamespace FROM pg_catalog.pg_class
    WHERE relname = named.name::name AND relpersistence <> 't'
      AND (named.schema = '' OR relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = named.schema::name))
    OFFSET 0) c
  JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
), tree(oid, found_in) AS (
  SELECT oid, found_in FROM configured
  UNION
  -- A member that the settings no longer name can do harm too.
  SELECT prrelid, NULL FROM pg_catalog.pg_publication_rel WHERE prpubid = (SELECT oid FROM pg_catalog.pg_publication WHERE pubname = @publication)
    AND prrelid NOT IN (SELECT oid FROM configured)
  UNION
  SELECT i.inhrelid, NULL FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.oid
)
SELECT sha256(convert_to(concat(
  extract(epoch FROM pg_catalog.pg_postmaster_start_time()),
  -- xmax: a change that the decoder already obeys can still be invisible (hung synchronous standby).
  (SELECT ROW(p.xmin, p.xmax, ARRAY(SELECT oid FROM pg_catalog.pg_publication_namespace WHERE pnpubid = p.oid ORDER BY pnnspid))
   FROM pg_catalog.pg_publication p WHERE pubname = @publication),
  string_agg(concat_ws(':', ' ', oid,
    -- A table's size decides what its plan says of its indexes.
    (SELECT concat_ws('/', xmin, length(relpages::text), relpages > 15) FROM pg_catalog.pg_class c WHERE c.oid = tree.oid),
    ARRAY(SELECT xmin FROM pg_catalog.pg_attribute WHERE attrelid = tree.oid AND attnum > 0 ORDER BY attnum),
    ARRAY(SELECT xmin FROM pg_catalog.pg_index WHERE indrelid = tree.oid),
    ARRAY(SELECT xmin FROM pg_catalog.pg_inherits WHERE inhrelid = tree.oid),
    ARRAY(SELECT concat(xmin, '/', xmax) FROM pg_catalog.pg_publication_rel WHERE prrelid = tree.oid),
    ARRAY(SELECT xmin FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = tree.oid
          AND refclassid = 'pg_catalog.pg_extension'::regclass),
    CASE WHEN found_in IS NOT NULL THEN concat(found_in, has_any_column_privilege(oid, 'SELECT'), row_security_active(oid),
      ARRAY(SELECT xmin FROM pg_catalog.pg_enum
            WHERE enumtypid = ANY (ARRAY(SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = tree.oid AND attnum > 0))
            ORDER BY oid)) END), '' ORDER BY oid)), 'UTF8'))
FROM tree
