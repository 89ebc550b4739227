-- name: claim_notices
-- Lease due notices. Raising `attempts` stops a replica whose lease ran out from ending them. Each batch has to read
-- its threads, so up to `most` notices of the same threads come along.
WITH due AS (
    SELECT id, thread_id, next_at FROM notices WHERE receiver = %(receiver)s AND next_at <= ledger_now()
    ORDER BY next_at LIMIT %(most)s)
UPDATE notices n SET attempts = attempts + 1, next_at = ledger_now() + %(lease)s
WHERE id = ANY (ARRAY(
    SELECT id FROM notices
    WHERE next_at <= ledger_now() AND id = ANY (ARRAY(
        SELECT id FROM due WHERE thread_id IN (SELECT thread_id FROM due ORDER BY next_at LIMIT %(limit)s)))
    FOR UPDATE SKIP LOCKED))
RETURNING to_json(n)::text;

-- name: claim_digest
-- Lease one digest: an earlier one that is to be tried again, or all that has collected since.
SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' digest ' || %(receiver)s, 0));
WITH first AS (
    SELECT batch FROM notices
    WHERE receiver = %(receiver)s AND next_at <= ledger_now()
    ORDER BY next_at LIMIT 1)
UPDATE notices n SET attempts = attempts + 1, next_at = ledger_now() + %(lease)s, batch = coalesce(batch, %(batch)s)
WHERE id = ANY (ARRAY(
    SELECT id FROM notices m, first
    WHERE receiver = %(receiver)s AND next_at IS NOT NULL AND m.batch IS NOT DISTINCT FROM first.batch
      AND (m.batch IS NULL OR next_at <= ledger_now())
    ORDER BY next_at LIMIT %(limit)s))
RETURNING to_json(n)::text;

-- name: flush_digests
-- Makes what has collected for these receivers due now.
UPDATE notices SET next_at = ledger_now()
WHERE receiver = ANY (%(receivers)s::text[]) AND batch IS NULL AND attempts = 0 AND detail IS NULL
  AND next_at > ledger_now()
RETURNING 1;

-- name: is_leased
-- Of a notice: it is one of those given, and nobody has leased it since.
(id, attempts) IN (SELECT * FROM unnest(%(ids)s::text[], %(attempts)s::int[])) AND id = ANY (%(ids)s::text[]);

-- name: give_back
-- Ends the lease of notices that were not tried, without counting an attempt.
UPDATE notices SET attempts = attempts - 1, next_at = ledger_now() WHERE {is_leased};

-- name: fail_damaged
-- Gives up notices that cannot be read, so that the others of their receiver go on.
UPDATE notices SET next_at = NULL, failed_at = ledger_now(), detail = 'its row in the ledger is damaged' WHERE {is_leased};

-- name: end_attempt
-- Without a failure the notices go. With one they stay: to be tried again after the delay or, with none, to be seen.
-- A wait's first delivered notice starts its `min_notice`, so its thread is assessed again.
{touch_in_a_batch};
WITH kept AS (
    UPDATE notices
    SET next_at = ledger_now() + %(delay)s::interval, failed_at = CASE WHEN %(delay)s::interval IS NULL THEN ledger_now() END,
        detail = %(failure)s, finished = %(finished)s::text[]
    WHERE %(failure)s::text IS NOT NULL AND {is_leased} RETURNING thread_id, interrupt_id, ordinal, action
), gone AS (
    DELETE FROM notices WHERE %(failure)s::text IS NULL AND {is_leased} RETURNING thread_id, interrupt_id, ordinal, action
), mine AS (
    SELECT * FROM kept UNION SELECT * FROM gone
), notified AS (
    UPDATE waits w SET notified_at = ledger_now() FROM mine
    WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (mine.thread_id, mine.interrupt_id, mine.ordinal)
      AND w.thread_id = ANY (%(threads)s::text[]) AND w.notified_at IS NULL AND mine.action IN ('remind', 'escalate')
), entries AS (
    {given_entries} k WHERE (thread_id, interrupt_id, ordinal) IN (SELECT thread_id, interrupt_id, ordinal FROM mine)
      AND (action <> 'tell' OR EXISTS (SELECT FROM threads WHERE thread_id = k.thread_id))  -- or it has been erased
)
{add_audit};

-- name: address
-- Replaces a notice with those for its people, and notes whom an escalation is addressed to. If somebody could not
-- be reached, the first notice stays for a day as a failed one, to say why.
{touch_in_a_batch};
WITH kept AS (
    UPDATE notices SET action = 'address', next_at = NULL, failed_at = ledger_now(), detail = %(problem)s
    WHERE %(problem)s::text IS NOT NULL AND {is_leased} RETURNING thread_id, interrupt_id, ordinal
), gone AS (
    DELETE FROM notices WHERE %(problem)s::text IS NULL AND {is_leased} RETURNING thread_id, interrupt_id, ordinal
), mine AS (
    SELECT * FROM kept UNION SELECT * FROM gone
), escalated AS (
    UPDATE waits SET escalated = nullif(coalesce(escalated, '{}') || %(escalated)s::jsonb, '{}'),
                     staffing = coalesce(%(staffing)s::jsonb || jsonb_strip_nulls(coalesce(staffing, '{}')), staffing)
    WHERE thread_id = ANY (%(threads)s::text[]) AND (thread_id, interrupt_id, ordinal) IN (SELECT * FROM mine)
)
INSERT INTO notices (id, thread_id, interrupt_id, ordinal, receiver, action, policy, title, data, due, queued_at,
                     may_decide, is_listed, series, attempts, next_at)
SELECT id, thread_id, interrupt_id, ordinal, receiver, action, policy, title, data, due, queued_at, may_decide,
       is_listed, series, 0, least(queued_at, ledger_now())
FROM jsonb_populate_recordset(NULL::notices, %(copies)s::jsonb) WHERE EXISTS (SELECT FROM mine)
{in_place_of_a_repeat};
