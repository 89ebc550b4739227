-- name: heads
-- The next threads after `after`, found by one probe each. Those that may be idle and finished come with their time,
-- and with what their channels that start nodes hold. Times are compared as text, so that a bad one fails no statement.
WITH RECURSIVE ids (thread_id, n) AS (
    SELECT (SELECT min(thread_id) FROM checkpoints WHERE %(after)s::text IS NULL OR thread_id > %(after)s), 1
    UNION ALL
    SELECT (SELECT min(thread_id) FROM checkpoints WHERE thread_id > ids.thread_id), n + 1
    FROM ids WHERE thread_id IS NOT NULL AND n < %(count)s)
SELECT t.thread_id, c.checkpoint_id, c.checkpoint ->> 'ts', triggers.types, triggers.blobs
FROM ids t
LEFT JOIN LATERAL (
    SELECT * FROM (SELECT checkpoint_id, checkpoint FROM checkpoints WHERE thread_id = t.thread_id AND checkpoint_ns = ''
                   ORDER BY checkpoint_id DESC LIMIT 1) c
    WHERE checkpoint ->> 'ts' < %(day)s COLLATE "C" AND checkpoint ->> 'v' = %(format)s
      AND jsonb_typeof(checkpoint -> 'channel_versions') = 'object'
      AND NOT EXISTS (SELECT FROM checkpoint_writes
                      WHERE thread_id = t.thread_id AND checkpoint_ns = '' AND checkpoint_id >= c.checkpoint_id OFFSET 0)
    OFFSET 0) c ON true
LEFT JOIN LATERAL (
    SELECT array_agg(coalesce(b.type, 'null')) AS types,
           array_agg(CASE WHEN octet_length(b.blob) < 1000 THEN b.blob END) AS blobs
    FROM jsonb_each_text(c.checkpoint -> 'channel_versions') v
    LEFT JOIN LATERAL (
        SELECT type, blob FROM checkpoint_blobs
        WHERE (thread_id, checkpoint_ns, channel, version) = (t.thread_id, '', v.key, v.value) AND type <> 'empty'
        OFFSET 0) b ON true
    WHERE v.key ~ '^(branch:|join:|__start__$|__pregel_tasks$)'
      AND (b.type IS NOT NULL OR c.checkpoint -> 'channel_values' ? v.key)) triggers ON true
WHERE t.thread_id IS NOT NULL;

-- name: sizes
-- Of the threads' values, and about 100 bytes for the keys of each row. No value is read for this.
SELECT id,
       coalesce((SELECT sum(100 + pg_column_size(checkpoint) + pg_column_size(metadata)) FROM checkpoints WHERE thread_id = id), 0)
       + coalesce((SELECT sum(100 + coalesce(octet_length(blob), 0)) FROM checkpoint_blobs WHERE thread_id = id), 0)
       + coalesce((SELECT sum(100 + octet_length(blob)) FROM checkpoint_writes WHERE thread_id = id), 0)
FROM unnest(%(threads)s::text[]) AS id;

-- name: given
-- Threads, each with one checkpoint of its root.
unnest(%(threads)s::text[], %(heads)s::text[]) AS t (id, head);

-- name: later_checkpoints
-- Of the given thread's root.
FROM checkpoints WHERE thread_id = t.id AND checkpoint_ns = '' AND checkpoint_id > t.head;

-- name: with_input_after
-- The threads that have had new input or an answer after their checkpoint.
SELECT id FROM {given} WHERE EXISTS (SELECT {later_checkpoints} AND metadata ->> 'source' = 'input' OFFSET 0) OR EXISTS (
    SELECT FROM checkpoint_writes WHERE thread_id = t.id AND checkpoint_ns = '' AND checkpoint_id > t.head AND idx = -4 OFFSET 0);

-- name: take_out
-- Deletes the threads that nothing has been added to, and gives exactly the rows that it deleted. The caller commits.
BEGIN;
SET LOCAL idle_in_transaction_session_timeout = '40s';
SET LOCAL work_mem = '32MB';
WITH unchanged AS (
    SELECT id FROM {given}
    WHERE NOT EXISTS (SELECT {later_checkpoints} OFFSET 0) AND NOT EXISTS (
        SELECT FROM checkpoint_writes WHERE thread_id = t.id AND checkpoint_ns = '' AND checkpoint_id >= t.head OFFSET 0)
), c AS (DELETE FROM checkpoints r WHERE thread_id = ANY (ARRAY(TABLE unchanged)) RETURNING thread_id, 0, to_json(r)
), b AS (DELETE FROM checkpoint_blobs r WHERE thread_id = ANY (ARRAY(TABLE unchanged)) RETURNING thread_id, 1, to_json(r)
), w AS (DELETE FROM checkpoint_writes r WHERE thread_id = ANY (ARRAY(TABLE unchanged)) RETURNING thread_id, 2, to_json(r))
SELECT thread_id, string_agg(concat('[', part, ',', content, ']'), ',')
FROM (TABLE c UNION ALL TABLE b UNION ALL TABLE w) AS deleted (thread_id, part, content) GROUP BY thread_id;

-- name: gone_on
-- A run that began afresh has no row that refers to a removed checkpoint.
SELECT id, head FROM {given}
WHERE EXISTS (SELECT {later_checkpoints} AND parent_checkpoint_id <= t.head OFFSET 0)
   OR (EXISTS (SELECT FROM checkpoint_writes WHERE thread_id = t.id AND checkpoint_ns = '' AND checkpoint_id <= t.head OFFSET 0)
       AND NOT EXISTS (SELECT FROM checkpoints WHERE (thread_id, checkpoint_ns, checkpoint_id) = (t.id, '', t.head) OFFSET 0));

-- name: put_back
-- The copy is dropped after this, so the commit must survive a crash of the server.
WITH given AS (SELECT item ->> 0 AS part, item -> 1 AS content FROM json_array_elements(%(rows)s::json) item
), c AS (
    INSERT INTO checkpoints SELECT r.* FROM given, json_populate_record(NULL::checkpoints, content) r
    WHERE part = '0' ON CONFLICT DO NOTHING
), b AS (
    INSERT INTO checkpoint_blobs SELECT r.* FROM given, json_populate_record(NULL::checkpoint_blobs, content) r
    WHERE part = '1' ON CONFLICT DO NOTHING
), w AS (
    INSERT INTO checkpoint_writes SELECT r.* FROM given, json_populate_record(NULL::checkpoint_writes, content) r
    WHERE part = '2' ON CONFLICT DO NOTHING)
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';

-- name: delete
-- As LangGraph's `delete_thread` does.
DELETE FROM checkpoints WHERE thread_id = %(thread)s;
DELETE FROM checkpoint_blobs WHERE thread_id = %(thread)s;
DELETE FROM checkpoint_writes WHERE thread_id = %(thread)s;

-- name: may_remove
-- Nothing is removed that could not be put back.
SELECT bool_and(has_table_privilege(name, 'DELETE') AND has_table_privilege(name, 'INSERT'))
FROM unnest(ARRAY['checkpoints', 'checkpoint_blobs', 'checkpoint_writes']) AS name;
