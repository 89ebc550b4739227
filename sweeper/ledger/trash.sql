-- name: claim_pruning
-- Lets one replica apply retention, if none has begun to within the interval.
UPDATE status SET pruned_at = ledger_now()
WHERE pruned_at IS NULL OR pruned_at NOT BETWEEN ledger_now() - %(interval)s AND ledger_now() RETURNING 1;

-- name: protected
-- Of these threads, those that the ledger still has business with, and whether a new assessment might end that.
-- A restore by an operator, whose audit row has no detail, counts as a run of the thread.
SELECT id, EXISTS (SELECT FROM threads WHERE thread_id = id AND (watched OR due IS NOT NULL))
FROM unnest(%(threads)s::text[]) AS given (id)
WHERE EXISTS (SELECT FROM threads WHERE thread_id = id AND (watched OR due IS NOT NULL OR hold_until > ledger_now()) OFFSET 0)
   OR EXISTS (SELECT FROM waits WHERE thread_id = id OFFSET 0)
   OR EXISTS (SELECT FROM decisions WHERE thread_id = given.id AND ({is_unfinished} OR alarm IS NOT NULL) OFFSET 0)
   OR EXISTS (SELECT FROM audit WHERE thread_id = given.id AND action = 'restore' AND detail IS NULL
                                  AND at > ledger_now() - %(after)s::interval OFFSET 0);

-- name: make_room
-- Drops copies that a crash has left behind. The new ones must survive a crash of the server.
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
DELETE FROM trash WHERE thread_id = ANY (%(threads)s::text[])
  AND (thread_id, head) IN (SELECT * FROM unnest(%(threads)s::text[], %(heads)s::text[]));
SELECT ledger_now();

-- name: copy_to_trash
-- The caller sends the rows.
COPY trash (thread_id, head, removed_at, expires_at, content) FROM STDIN (FORMAT binary);

-- name: list_trash
-- One page of what is in the trash: of these threads, or of all that were removed within a span, or of all.
SELECT thread_id, head, removed_at, expires_at, expires_at <= ledger_now(), removed_at > ledger_now() - %(recent)s
FROM trash
WHERE (%(threads)s::text[] IS NULL OR thread_id = ANY (%(threads)s::text[]))
  AND (%(within)s::interval IS NULL OR removed_at > ledger_now() - %(within)s::interval)
  AND (thread_id, head) > (%(thread)s, %(head)s)
ORDER BY thread_id, head LIMIT %(limit)s;

-- name: read_trash
-- The content of one copy.
SELECT content FROM trash WHERE (thread_id, head) = (%(thread)s, %(head)s);

-- name: drop_trash
-- Only the copies that were read. A thread may have been restored and removed again since.
DELETE FROM trash WHERE thread_id = ANY (%(threads)s::text[]) AND (thread_id, head, removed_at) IN (
    SELECT * FROM unnest(%(threads)s::text[], %(heads)s::text[], %(times)s::timestamptz[]));

-- name: note_pruning
-- Writes the audit row of a pass, or brings it up to date. So a pass that is killed still leaves its row.
WITH known AS (UPDATE audit SET detail = %(detail)s WHERE id = %(id)s RETURNING id), added AS (
    INSERT INTO audit (at, action, outcome, actor, detail)
    SELECT ledger_now(), 'prune', 'done', %(actor)s, %(detail)s WHERE NOT EXISTS (TABLE known) RETURNING id)
TABLE known UNION ALL TABLE added;
