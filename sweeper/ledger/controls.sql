-- name: introduce_policies
-- Whoever may write a policy's version in the audit first keeps its text. The guard is told which policies need
-- approvers, but a command's file may be an old copy, so it does not overrule a daemon's.
INSERT INTO policy_texts SELECT * FROM jsonb_each_text(%(texts)s::jsonb) ORDER BY key ON CONFLICT DO NOTHING;
UPDATE status SET approver_policies = %(approvers)s::jsonb
WHERE approver_policies IS NULL OR %(overrules)s AND approver_policies <> %(approvers)s::jsonb;

-- name: register_policies
-- A policy whose way of ending waits is new starts its grace now. Nothing is written if nothing has changed. Any change
-- is audited, but not the policies that a ledger begins with.
SELECT pg_advisory_xact_lock(hashtextextended(current_schema() || ' policies', 0));
INSERT INTO audit (at, policy, policy_version, action, outcome, actor, detail)
SELECT ledger_now(), coalesce(key, name), value, 'policy',
       CASE WHEN value IS NULL THEN 'removed' WHEN text_version IS NULL THEN 'added' ELSE 'changed' END, 'sweeper',
       concat_ws(' ', 'from version ' || text_version, 'to version ' || value)
FROM jsonb_each_text(%(versions)s::jsonb) FULL JOIN policies ON name = key
WHERE value IS DISTINCT FROM text_version AND EXISTS (SELECT FROM policies WHERE text_version IS NOT NULL) ORDER BY 2;
INSERT INTO policies AS p (name, version, changed_at)
SELECT key, value, ledger_now() FROM jsonb_each_text(%(timings)s::jsonb)
WHERE NOT EXISTS (SELECT FROM policies WHERE (name, version) = (key, value)) ORDER BY key
ON CONFLICT (name) DO UPDATE SET version = excluded.version, changed_at = ledger_now(), proven = false
WHERE p.version IS DISTINCT FROM excluded.version;
UPDATE policies SET version = %(timings)s::jsonb ->> name, text_version = %(versions)s::jsonb ->> name
WHERE (version, text_version) IS DISTINCT FROM (%(timings)s::jsonb ->> name, %(versions)s::jsonb ->> name);

-- name: policy_text
-- As the file had it.
SELECT text FROM policy_texts WHERE version = %(version)s;

-- name: claim_scan
-- Makes this replica the one that scans, unless another has the lease.
SET LOCAL synchronous_commit = off;
UPDATE status SET scanner = %(replica)s, scanner_until = ledger_now() + %(lease)s, scan_progress = to_jsonb(%(progress)s::int[])
WHERE %(force)s OR scanner = %(replica)s OR coalesce(scanner_until <= ledger_now(), true)
RETURNING ledger_now();

-- name: finish_scan
-- Records a good scan, and when the next is due.
SET LOCAL synchronous_commit = off;
UPDATE status
SET scanned_at = ledger_now(), next_scan_at = ledger_now() + %(rest)s, scan_progress = NULL,
    scanner_until = CASE WHEN scanner = %(replica)s THEN ledger_now() + %(lease)s ELSE scanner_until END,
    complete_at = greatest(complete_at, %(complete_at)s::timestamptz),
    breakpoint_nodes = CASE WHEN %(complete_at)s::timestamptz IS NULL THEN breakpoint_nodes ELSE %(nodes)s END;

-- name: resign_scan
-- Lets another replica take over the scanning at once.
UPDATE status SET scanner = NULL, scanner_until = NULL, scan_progress = NULL WHERE scanner = %(replica)s;

-- name: troubled
-- Threads whose last attempt did not succeed, or that could not be read.
SELECT DISTINCT thread_id FROM waits WHERE setback IS NOT NULL OR cause IN ('unreadable', 'bad_value');

-- name: retry_now
-- Ends the back-off of these threads' final steps.
{touch};
UPDATE waits SET setback = setback || jsonb_build_object('retry_at', ledger_now())
WHERE thread_id = ANY (%(threads)s::text[]) AND jsonb_typeof(setback) = 'object';

-- name: unheard
-- Threads with a final step that waits for a notice, although none is on its way.
SELECT DISTINCT thread_id FROM waits w WHERE cause = 'not_notified' AND NOT EXISTS (
    SELECT FROM notices n WHERE n.thread_id = w.thread_id AND next_at IS NOT NULL AND action IN ('remind', 'escalate'));

-- name: notify_again
-- The next assessment queues the last notice that has fallen due.
{touch};
UPDATE waits SET sent = '{}' WHERE thread_id = ANY (%(threads)s::text[]) AND cause = 'not_notified' AND notified_at IS NULL;

-- name: note
-- An audit row that is about no one wait, such as that of an operator's command.
INSERT INTO audit (at, thread_id, policy, action, outcome, actor, detail)
VALUES (ledger_now(), %(thread)s, %(policy)s, %(action)s, %(outcome)s, %(actor)s, %(detail)s);

-- name: pause
-- Stops the final steps of one policy or, with none given, of all.
UPDATE status SET paused = true WHERE %(policy)s::text IS NULL;
INSERT INTO policies (name, changed_at, paused) SELECT %(policy)s, ledger_now(), true WHERE %(policy)s::text IS NOT NULL
ON CONFLICT (name) DO UPDATE SET paused = true;
{note};

-- name: unpause
-- Undoes the pause of all policies, or the pause and the halt of the one that is given.
UPDATE status SET paused = false WHERE %(policy)s::text IS NULL;
UPDATE policies SET paused = false, halted = NULL, failures = 0 WHERE name = %(policy)s;
{note};

-- name: hold
-- Suspends one thread's steps, and gives the time at which they go on.
{touch};
{note};
UPDATE threads SET hold_until = ledger_now() + %(span)s, hold_reason = %(detail)s, hold_covers = %(covers)s::text[]
WHERE thread_id = %(thread)s RETURNING hold_until;

-- name: end_hold
-- It changes nothing else.
{touch};
UPDATE threads SET hold_until = NULL, hold_reason = NULL WHERE thread_id = %(thread)s;
{note};

-- name: retry
-- Has the sweeper try again, at once, what has failed on a thread or has been given up.
{retry_now};
UPDATE waits SET attempt = attempt - 'not_taken', setback = setback - 'failures' - 'gave_up' || '{"count": 0}'
WHERE thread_id = %(thread)s;
-- Only a node that the operator has been shown as begun may be repeated, and not by a run that has begun.
UPDATE waits SET attempt = coalesce(attempt, '{}') - 'checkpoint' || '{"may_repeat": true}'
WHERE thread_id = %(thread)s AND setback ->> 'cause' IN ('unfinished', 'tripped')
  AND NOT EXISTS (SELECT FROM threads WHERE thread_id = %(thread)s AND leased_until > ledger_now());
UPDATE decisions SET attempts = 0 WHERE thread_id = %(thread)s AND {is_unfinished} AND state = 'running';
{note};

-- name: release
-- Clears what makes a thread wait for an operator, but changes no decision and runs none again. A damaged wait is
-- deleted, so that the next assessment makes its row anew.
{touch};
DELETE FROM waits WHERE thread_id = %(thread)s AND cause = 'damaged';
UPDATE waits w
SET chain = 0, attempt = attempt - 'not_taken', setback = NULL,
    released_at = CASE WHEN cause = 'answer_withdrawn' THEN ledger_now() ELSE released_at END
WHERE thread_id = %(thread)s AND NOT EXISTS (
    SELECT FROM decisions d
    WHERE (d.thread_id, d.interrupt_id, d.ordinal) = (w.thread_id, w.interrupt_id, w.ordinal) AND {stands});
UPDATE decisions SET alarm = NULL WHERE thread_id = %(thread)s;
DELETE FROM notices WHERE thread_id = %(thread)s AND failed_at IS NOT NULL;
{note};

-- name: prune
-- At most `limit` rows of each kind; gives the most that went. A decision that still binds is only made anonymous.
DELETE FROM permits WHERE at < ledger_now() - interval '1 minute';
DELETE FROM notices WHERE failed_at < ledger_now() - interval '1 day';
WITH old_audit AS (
    DELETE FROM audit WHERE id IN (
        SELECT id FROM audit WHERE at < ledger_now() - %(retention)s::interval LIMIT %(limit)s FOR UPDATE SKIP LOCKED)
    RETURNING 1
), old_decisions AS (
    SELECT id, binding OR state = 'tripped' AS is_needed FROM decisions d
    WHERE decided_at < ledger_now() - %(retention)s::interval AND alarm IS NULL AND NOT ({is_unfinished})
      AND NOT ((binding OR state = 'tripped') AND starts_with(thread_id, 'erased:') AND packed_order IS NULL)
      AND NOT EXISTS (SELECT FROM threads WHERE thread_id = d.thread_id AND watched)
    LIMIT %(limit)s FOR UPDATE SKIP LOCKED
), anonymous AS (
    {make_decisions_anonymous} WHERE id IN (SELECT id FROM old_decisions WHERE is_needed)
), deleted AS (
    DELETE FROM decisions WHERE id IN (SELECT id FROM old_decisions WHERE NOT is_needed)
), old_claims AS (
    DELETE FROM claims c WHERE claimed_at < ledger_now() - %(retention)s::interval AND NOT EXISTS (
        SELECT FROM waits w WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (c.thread_id, c.interrupt_id, c.ordinal))
), old_threads AS (
    DELETE FROM threads WHERE thread_id IN (
        SELECT thread_id FROM threads
        WHERE NOT watched AND due IS NULL AND updated_at < ledger_now() - interval '7 days'
          AND coalesce(hold_until < ledger_now(), true)
        LIMIT %(limit)s FOR UPDATE SKIP LOCKED)
    RETURNING 1
)
SELECT greatest((SELECT count(*) FROM old_audit), (SELECT count(*) FROM old_decisions),
                (SELECT count(*) FROM old_threads));
