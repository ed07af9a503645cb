-- The state of one table.column, and the server that it was read from. $1 schema, $2 table, $3 column, $4 publication,
-- $5 scope column or '' (text, unquoted), $6 kind of key or '' for names. With no schema, it looks for the column in all.
-- Always one row. The state means nothing unless problem, one of the codes of type Problem, is empty.
-- Catalogs only, so it obeys the snapshot and takes no lock on the table. Prepare it once, on a session with jit = off.
-- On Postgres 15 the state has the timeline too, so that no filter is carried over a promotion.
-- The scope's type is empty if its values cannot be a part of the keys.
-- The worker must match Relation messages by relid, never by name.
WITH RECURSIVE root AS (
  SELECT c.oid, c.relkind, c.relispartition, c.relnamespace
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relname = $2::name AND (n.nspname = $1::name OR $1::name = '' AND c.relpersistence <> 't' AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attname = $3::name))
  LIMIT 1
), tree(oid) AS (
  SELECT oid FROM root
  UNION
  SELECT i.inhrelid FROM tree t JOIN pg_catalog.pg_inherits i ON i.inhparent = t.oid
), rels AS (
  SELECT string_agg(concat_ws(':', c.oid, c.relfilenode, a.xmin), ',' ORDER BY c.oid) AS id,
         min(CASE
           WHEN c.relkind NOT IN ('r', 'p') THEN 'not_a_table'
           WHEN c.relkind = 'r' AND c.relpersistence <> 'p' THEN 'unlogged'
           -- An extension may keep the rows elsewhere, as Citus does, and then none are streamed.
           WHEN EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid
                        AND refclassid = 'pg_catalog.pg_extension'::regclass OFFSET 0) THEN 'claimed'
           WHEN c.relam NOT IN (0, 2) THEN 'not_heap' -- 2 is heap, and a partitioned table may have none
           WHEN c.oid <> root.oid AND NOT c.relispartition THEN 'inherited'
           WHEN a.xmin IS NULL THEN 'no_column'
           WHEN a.attgenerated <> '' THEN 'generated'
           WHEN CASE WHEN $6::text IN ('', 'key/folded') THEN a.category <> 'S' ELSE a.kind IS DISTINCT FROM $6::text END THEN 'wrong_type'
           WHEN NOT a.deterministic THEN 'nondeterministic'
         END) AS problem,
         string_agg(s.xmin::text, ',' ORDER BY c.oid) AS scope_id, min(coalesce(s.type, '')) AS scope_type
  FROM root, tree t
  -- OFFSET 0 keeps these as index look-ups however large the catalogs are.
  CROSS JOIN LATERAL (
    SELECT oid, relfilenode, relam, relkind, relpersistence, relispartition
    FROM pg_catalog.pg_class WHERE oid = t.oid OFFSET 0) c
  LEFT JOIN LATERAL (
    SELECT xmin, attgenerated,
           (SELECT typcategory FROM pg_catalog.pg_type WHERE oid = atttypid) AS category,
           (SELECT CASE
              WHEN typoutput IN ('int2out'::regproc, 'int4out'::regproc, 'int8out'::regproc) THEN 'key/integer'
              WHEN typoutput IN ('textout'::regproc, 'varcharout'::regproc) THEN 'key/text'
              WHEN typoutput = 'uuid_out'::regproc THEN 'key/uuid'
              WHEN typoutput = 'byteaout'::regproc THEN 'key/bytes'
            END FROM pg_catalog.pg_type WHERE oid = atttypid AND $6::text <> '') AS kind,
           (SELECT collisdeterministic FROM pg_catalog.pg_collation WHERE oid = attcollation) AS deterministic
    FROM pg_catalog.pg_attribute WHERE attrelid = t.oid AND attname = $3::name OFFSET 0) a ON true
  -- A domain has the output function and category of its base type. A generated column is not streamed.
  LEFT JOIN LATERAL (
    SELECT xmin, (SELECT CASE
             WHEN typoutput IN ('int2out'::regproc, 'int4out'::regproc, 'int8out'::regproc) THEN 'integer'
             WHEN typoutput = 'uuid_out'::regproc THEN 'uuid'
             WHEN typcategory = 'S' AND (SELECT collisdeterministic FROM pg_catalog.pg_collation WHERE oid = attcollation) THEN 'text'
           END FROM pg_catalog.pg_type WHERE oid = atttypid AND attgenerated = '') AS type
    FROM pg_catalog.pg_attribute WHERE $5::name <> '' AND attrelid = t.oid AND attname = $5::name OFFSET 0) s ON true
), pub AS (
  -- xmax: a change that the decoder already obeys can still be invisible (hung synchronous standby).
  SELECT concat_ws(':', p.xmin, p.xmax, m.oid, m.xmax) AS id,
         CASE
           WHEN m.oid IS NULL AND (p.puballtables OR EXISTS (
             SELECT FROM pg_catalog.pg_publication_namespace WHERE pnpubid = p.oid AND pnnspid = root.relnamespace)) THEN 'not_listed'
           WHEN m.oid IS NULL THEN 'unpublished'
           WHEN NOT p.pubinsert THEN 'inserts_off'
           WHEN m.prqual IS NOT NULL OR m.prattrs IS NOT NULL THEN 'rows_omitted'
           WHEN root.relkind = 'p' AND NOT p.pubviaroot THEN 'not_via_root'
           WHEN NOT p.pubupdate THEN 'updates_off' -- last, since it alone is a state that Vacancy brings about
         END AS problem
  FROM root CROSS JOIN pg_catalog.pg_publication p
  LEFT JOIN pg_catalog.pg_publication_rel m ON m.prpubid = p.oid AND m.prrelid = root.oid
  WHERE p.pubname = $4::name
), verdict AS (
  SELECT root.oid AS relid, rels.id AS rels, pub.id AS pub, scope_id, scope_type,
         CASE
           WHEN root.oid IS NULL THEN 'no_table'
           WHEN root.relispartition THEN 'is_partition'
           WHEN rels.problem IS NOT NULL THEN rels.problem
           WHEN pub.id IS NULL THEN 'no_publication'
           ELSE pub.problem
         END AS problem
  FROM rels LEFT JOIN root ON true LEFT JOIN pub ON true
)
SELECT concat_ws('|', rels, pub, timeline), coalesce(relid, 0), coalesce(problem, ''), coalesce(scope_id, ''), coalesce(scope_type, ''),
       version, system_identifier, current_database()::text,
       extract(epoch FROM pg_catalog.pg_postmaster_start_time())::text -- as a time, it would follow TimeZone
FROM verdict, pg_catalog.pg_control_system(), CAST(current_setting('server_version_num') AS int) version,
  -- A WAL file's name begins with its timeline.
  LATERAL (SELECT CASE WHEN version < 160000 AND NOT pg_catalog.pg_is_in_recovery()
                  THEN left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8) END) wal(timeline)
