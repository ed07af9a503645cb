-- The state of the slot called @name, of the parked one called @parked, and of the server. Always one row.
-- The names are written into the text, so that Postgres plans the statement only once.

WITH slots AS MATERIALIZED ( -- read once, so that a position which passes from one slot to the other is always in one of them
  SELECT *, to_jsonb(s) AS later, -- has the columns that only later versions do
         coalesce(database = current_database() AND plugin = 'pgoutput', false) AS suits
  FROM pg_catalog.pg_replication_slots s WHERE slot_name IN (@name, @parked))
SELECT (@server), s.slot_name IS NOT NULL, coalesce(s.temporary, false),
       -- A worker that is leaving holds the name by a temporary physical slot.
       coalesce(NOT s.suits AND NOT (s.temporary AND s.plugin IS NULL), false), coalesce(s.database, '')::text, coalesce(s.plugin, '')::text,
       coalesce(s.wal_status = 'lost' OR s.later ->> 'invalidation_reason' IS NOT NULL, false), coalesce(s.later -> 'failover' = 'true', false),
       coalesce(s.active_pid, 0), coalesce(s.confirmed_flush_lsn, '0/0')::text,
       coalesce(pg_current_wal_lsn() - least(s.restart_lsn, parked.restart_lsn), 0)::bigint,
       greatest(pg_current_wal_lsn() - s.confirmed_flush_lsn, 0)::bigint,
       parked.slot_name IS NOT NULL,
       CASE WHEN p.oid IS NOT NULL THEN true
            ELSE EXISTS (SELECT FROM pg_catalog.pg_stat_get_activity(coalesce(s.active_pid, 0)) WHERE application_name = @name) END,
       coalesce(starts_with(obj_description(p.oid, 'pg_publication'), @mark), false)
         AND EXISTS (SELECT FROM pg_catalog.pg_publication_rel WHERE prpubid = p.oid),
       current_setting('synchronous_standby_names'), current_setting('max_slot_wal_keep_size') <> '-1', @limit,
       pg_snapshot_xmin(now)::text::bigint,
       pg_snapshot_xmax(now)::text::bigint + age(xid(pg_snapshot_xmax(now))) -- xmax itself can be below open transactions
FROM pg_current_snapshot() now
LEFT JOIN slots s ON s.slot_name = @name
LEFT JOIN slots parked ON parked.slot_name = @parked AND parked.temporary AND parked.suits AND parked.confirmed_flush_lsn IS NOT NULL
LEFT JOIN pg_catalog.pg_publication p ON pubname = @name
