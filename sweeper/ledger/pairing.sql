-- name: read_sources
-- Where this ledger's agent database has been found.
SELECT address, database, schema, table_id, ledger FROM sources;

-- name: note_source
-- Other addresses stay only if they led to the very same tables. Logical replication copies the audit's rows but not
-- the sequence that numbers them, so that is put right here.
DELETE FROM sources WHERE (database, schema, table_id) <> (%(database)s, %(schema)s, %(table_id)s);
UPDATE sources SET ledger = %(ledger)s;
INSERT INTO sources (address, database, schema, table_id, ledger)
VALUES (%(address)s, %(database)s, %(schema)s, %(table_id)s, %(ledger)s) ON CONFLICT DO NOTHING;
SELECT setval(numbers, newest)
FROM pg_get_serial_sequence('audit', 'id') AS numbers, (SELECT max(id) AS newest FROM audit) a
WHERE CASE WHEN has_sequence_privilege(numbers, 'UPDATE') AND has_sequence_privilege(numbers, 'SELECT')
           THEN newest > coalesce(pg_sequence_last_value(numbers::regclass), 0) END;

-- name: note_restore
-- Every known thread is assessed again, under a stamp which says that the ledger may have missed how its waits ended.
UPDATE threads SET stamp = %(restored)s, revision = revision + 1, leased_by = NULL, leased_until = NULL
WHERE thread_id IN (SELECT thread_id FROM threads WHERE watched ORDER BY thread_id FOR UPDATE);

-- name: restart_grace
-- A copy may be an older backup. This gives an operator time to put back the pauses and holds that it lacks. The
-- policies that approve halt, because a request that is open in the copy may have been paid or disputed since.
UPDATE policies SET changed_at = ledger_now(), proven = false;
INSERT INTO policies AS p (name, changed_at, halted) SELECT unnest(%(approving)s::text[]), ledger_now(), %(why)s
ON CONFLICT (name) DO UPDATE SET halted = coalesce(p.halted, excluded.halted);

-- name: note_configuration
-- Gives the seconds for which another configuration has been in use beside this one. Another counts if it has been
-- seen since this one last was, so runs from cron that take turns are noticed too. If somebody has deleted the row of
-- `status`, it is put back.
SET LOCAL synchronous_commit = off;
INSERT INTO status (singleton) SELECT true WHERE NOT EXISTS (SELECT FROM status) ON CONFLICT DO NOTHING;
DELETE FROM configurations WHERE stamp IN (
    SELECT stamp FROM configurations
    WHERE seen_at < (SELECT seen_at - interval '1 minute' FROM configurations WHERE stamp = %(stamp)s)
    FOR UPDATE SKIP LOCKED);
INSERT INTO configurations AS c (stamp, seen_at) VALUES (%(stamp)s, ledger_now())
ON CONFLICT (stamp) DO UPDATE
SET seen_at = ledger_now(),
    shared_since = CASE WHEN EXISTS (SELECT FROM configurations WHERE stamp <> c.stamp)
                        THEN coalesce(c.shared_since, ledger_now()) END
RETURNING ledger_now(), shared_since;
