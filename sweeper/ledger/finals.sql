-- name: runnable
-- The policies whose final steps this replica may run. One that it knows in another version is not among them.
SELECT p.name, p.proven, p.proven OR coalesce(p.probe_until <= ledger_now(), true) AS free
FROM policies p, status s
WHERE NOT (s.paused OR p.paused) AND p.halted IS NULL
  AND coalesce(p.version = %(timings)s::jsonb ->> p.name, p.version IS NULL);

-- name: budget
-- How many more final steps the rate limit allows in this minute.
(SELECT %(per_minute)s - coalesce(sum(count), 0) FROM permits
 WHERE second > ledger_now() - interval '61 seconds' AND at > ledger_now() - interval '1 minute'
   AND at < ledger_now() + interval '1 minute');

-- name: peek
-- When each kind of work is next due.
SELECT ledger_now(),
       (SELECT min(due) FROM threads),
       least((SELECT min(answer_due) FROM waits),
             (SELECT min(w.at) FROM ({runnable}) p, unnest(ARRAY[true, false]) AS kind, LATERAL (
                  SELECT min(final_due) AS at FROM waits WHERE policy = p.name AND recovering = kind) w
              WHERE {budget} > 0)),
       (WITH RECURSIVE first AS (  -- each receiver's earliest, by hopping along the index
            (SELECT receiver, next_at FROM notices WHERE next_at IS NOT NULL ORDER BY receiver, next_at LIMIT 1)
            UNION ALL
            SELECT n.* FROM first, LATERAL (
                SELECT receiver, next_at FROM notices WHERE next_at IS NOT NULL AND receiver > first.receiver
                ORDER BY receiver, next_at LIMIT 1) n)
        SELECT json_object_agg(receiver, least(greatest(next_at, 'epoch'), '9000-01-01')) FROM first),
       (SELECT json_object_agg(name, free_at) FROM receivers r WHERE {is_unavailable} AND resting IS NULL);

-- name: due_answers
-- The threads on which a person's answer is to be run. No pause, halt, hold or rate limit applies to those.
SELECT thread_id FROM waits w
WHERE answer_due <= ledger_now() AND thread_id <> ALL (%(busy)s::text[]) AND coalesce(thread_id = %(only)s, true)
  AND (SELECT coalesce(leased_until <= ledger_now(), true) FROM threads WHERE thread_id = w.thread_id)
ORDER BY answer_due LIMIT %(limit)s;

-- name: claim_finals
-- Lease threads with an answer or a final step due. Unfinished decisions come before a backlog. With `only`, it leases
-- just that thread, for its answers.
SET LOCAL synchronous_commit = off;
UPDATE threads SET leased_by = %(replica)s, leased_until = ledger_now() + %(lease)s
WHERE thread_id = ANY (ARRAY(
    SELECT thread_id FROM threads
    WHERE coalesce(leased_until <= ledger_now(), true) AND thread_id = ANY (ARRAY({due_answers}) || ARRAY(
        SELECT w.thread_id FROM ({runnable}) p, unnest(ARRAY[true, false]) AS kind, LATERAL (
            SELECT thread_id, final_due FROM waits w
            WHERE policy = p.name AND recovering = kind AND final_due <= ledger_now()
              AND thread_id <> ALL (%(busy)s::text[])
              AND (SELECT coalesce(leased_until <= ledger_now(), true) FROM threads WHERE thread_id = w.thread_id)
            ORDER BY final_due LIMIT CASE WHEN p.proven THEN %(limit)s ELSE 1 END) w
        WHERE p.free AND %(only)s::text IS NULL
        ORDER BY kind DESC, w.final_due LIMIT greatest(0, least(%(limit)s, {budget}))))
    FOR UPDATE SKIP LOCKED))
RETURNING thread_id;

-- name: renew_leases
-- Keeps the leases of threads whose final steps are still running.
SET LOCAL synchronous_commit = off;
UPDATE threads SET leased_until = ledger_now() + %(lease)s
WHERE thread_id = ANY (ARRAY(
    SELECT thread_id FROM threads WHERE thread_id = ANY (%(threads)s::text[]) AND leased_by = %(replica)s
    FOR UPDATE SKIP LOCKED));

-- name: take_permit
-- The last word before a final step runs: pauses, halts, holds and the rate, for all replicas in turn.
SET LOCAL synchronous_commit = off;
SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' permits', 0));
WITH granted AS (
    SELECT date_trunc('second', ledger_now()) AS second, least(%(wanted)s, budget.n) AS count FROM {budget} AS budget (n)
    WHERE budget.n > 0
      AND %(policies)s::text[] <@ ARRAY(SELECT name FROM ({runnable}) p WHERE free)
      AND EXISTS (SELECT FROM threads WHERE thread_id = %(thread)s AND leased_by = %(replica)s
                                        AND coalesce(hold_until <= ledger_now(), true))
), counted AS (
    INSERT INTO permits AS p (second, at, count) SELECT second, ledger_now(), count FROM granted
    ON CONFLICT (second) DO UPDATE SET at = greatest(p.at, excluded.at), count = p.count + excluded.count
), probing AS (
    UPDATE policies SET probe_until = ledger_now() + %(probe)s
    WHERE name = ANY (%(policies)s::text[]) AND NOT proven AND EXISTS (SELECT FROM granted)
)
SELECT second, count FROM granted;

-- name: refund
-- Gives back a permit that was not used.
UPDATE permits SET count = count - %(waits)s WHERE second = %(second)s;

-- name: mark_posted
-- A timeout's order is noted too, because it may be for any of the policy's graphs.
{touch};
UPDATE waits
SET attempt = coalesce(attempt, '{}') || jsonb_build_object('posted', %(posted)s::text, 'order', %(order)s::text)
WHERE (thread_id, interrupt_id, ordinal) = (%(thread_id)s, %(interrupt_id)s, %(ordinal)s);

-- name: note_attempt
-- Sets some fields of these waits' `attempt`. A node may start only when no crash can lose that.
SET LOCAL synchronous_commit = on;
{touch};
UPDATE waits SET attempt = coalesce(attempt, '{}') || %(fields)s::jsonb
WHERE thread_id = ANY (%(threads)s) AND interrupt_id || '/' || ordinal = ANY (%(waits)s);

-- name: conclude
-- Ends a lease. A replica that has lost it changes nothing. The next assessment sets what is due again.
-- If a crash loses this, the lease runs out instead.
SET LOCAL synchronous_commit = off;
WITH mine AS (
    UPDATE threads SET leased_by = NULL, leased_until = NULL, revision = revision + 1, due = ledger_now()
    WHERE thread_id = %(thread)s AND leased_by = %(replica)s
    RETURNING thread_id
), rested AS (
    UPDATE waits w SET final_due = NULL, answer_due = NULL, setback = coalesce(k.setback, w.setback)
    FROM jsonb_populate_recordset(NULL::waits, %(waits)s::jsonb) k JOIN mine USING (thread_id)
    WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (%(thread)s, k.interrupt_id, k.ordinal)
), judged AS (
    UPDATE policies
    SET probe_until = NULL,
        proven = coalesce(%(success)s, proven),
        failures = CASE %(success)s::boolean WHEN true THEN 0 WHEN false THEN failures + 1 ELSE failures END,
        halted = CASE WHEN %(halt)s::text IS NOT NULL THEN %(halt)s
                      WHEN NOT %(success)s::boolean AND failures + 1 >= %(halt_after)s
                      THEN (failures + 1) || ' final steps failed in a row' END
    WHERE name = ANY (%(policies)s::text[]) AND halted IS NULL AND EXISTS (SELECT FROM mine)
      AND (NOT proven OR NOT %(success)s::boolean)
    RETURNING name, halted
), entries AS (
    {given_entries} WHERE EXISTS (SELECT FROM mine)
), audited AS ({add_audit}), halts AS (
    INSERT INTO audit (at, policy, action, outcome, actor, detail)
    SELECT ledger_now(), name, 'halt', 'done', 'sweeper', halted FROM judged WHERE halted IS NOT NULL
)
SELECT name, halted FROM judged WHERE halted IS NOT NULL;
