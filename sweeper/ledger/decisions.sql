-- name: overview
-- What the guard has to know before it trusts this ledger with a thread: its format, the checkpoint tables that it
-- belongs to, whether the trash has a copy of the thread, and which policies need approvers.
(SELECT max(version) FROM ledger_migrations),
(SELECT coalesce(json_agg(ARRAY[address, database, schema, table_id]), '[]') FROM sources),
EXISTS (SELECT FROM trash WHERE thread_id = %(thread)s),
(SELECT approver_policies FROM status);

-- name: lock
-- The lock belongs to the open transaction, so it holds behind PgBouncer and ends when its holder dies.
-- The server ends it too if the holder freezes. The record is read after the lock is taken.
BEGIN;
SET LOCAL idle_in_transaction_session_timeout = %(limit_ms)s;
SELECT set_config('transaction_timeout', '0', true) WHERE current_setting('transaction_timeout', true) <> '0';
SELECT set_config('sweeper.locked', pg_try_advisory_xact_lock(
    hashtextextended(current_schema() || ' thread ' || %(thread)s, 0))::text, true);
SELECT current_setting('sweeper.locked')::boolean, ledger_now(), {record}::text, {overview}
FROM (SELECT %(thread)s::text AS id) wanted;

-- name: is_contested
-- The one read of a run that answers nothing. A thread that is due may have a wait that no scan has seen yet.
SELECT EXISTS (SELECT FROM threads WHERE thread_id = wanted.id AND (watched OR due IS NOT NULL))
    OR EXISTS (SELECT FROM decisions WHERE {is_of_wanted} AND (binding OR NOT settled)), {overview}
FROM (SELECT %(thread)s::text AS id) wanted;

-- name: given_decisions
-- The decisions that the caller has passed, as rows.
jsonb_populate_recordset(NULL::decisions, %(decisions)s::jsonb);

-- name: is_as_read
-- Of a decision: it is one of those given, and has not moved since the caller read it. So a process that has lost
-- the thread's lock cannot change a decision that somebody has made in the meantime.
(id, state, moved_at) IN (SELECT id, state, moved_at FROM {given_decisions}) AND id = ANY (%(ids)s::text[]);

-- name: is_not_tried_again
-- Of a decision: no further run has begun with it since the caller read it. Such a run may yet store its answer.
(id, attempts) IN (SELECT id, attempts FROM {given_decisions});

-- name: audit_moved
-- Writes the given audit rows of the decisions in `moved`, which the statement defines.
entries AS (
    {given_entries} WHERE (thread_id, interrupt_id, ordinal) IN (SELECT thread_id, interrupt_id, ordinal FROM moved)
), audited AS ({add_audit});

-- name: add_decisions
-- Inserts those of the given decisions whose waits nobody has claimed. The caller has locked the thread's row.
INSERT INTO decisions SELECT * FROM {given_decisions} k WHERE NOT EXISTS (
    SELECT FROM claims c WHERE (c.thread_id, c.interrupt_id, c.ordinal) = (k.thread_id, k.interrupt_id, k.ordinal));

-- name: insert_decisions
-- The first writer wins.
{commit_durably};
{touch};
WITH moved AS ({add_decisions} ON CONFLICT DO NOTHING RETURNING *), {audit_moved}
SELECT to_json(moved)::text FROM moved;

-- name: queue_answer
-- A person's decision through the sweeper. The failures on its wait so far are not its own, so they are cleared.
-- It is due at once, so the replica that leases its thread is the first to assess it.
{commit_durably};
WITH {win_if_idle}, moved AS (
    {add_decisions} AND EXISTS (SELECT FROM won) ON CONFLICT DO NOTHING RETURNING *
), afresh AS (
    UPDATE waits SET setback = NULL, attempt = NULL, approvals = '[]', answer_due = ledger_now()
    WHERE (thread_id, interrupt_id, ordinal) IN (SELECT thread_id, interrupt_id, ordinal FROM moved)
), {audit_moved}
SELECT to_json(moved)::text FROM moved;

-- name: start_runs
-- A run is about to begin with these decisions, as they are given. Gives them as they now are.
{commit_durably};
{touch};
WITH moved AS (
    UPDATE decisions d
    SET state = 'running', moved_at = ledger_now(), attempts = attempts + 1,
        (head, packed_order, run_id) = (SELECT head, packed_order, run_id FROM {given_decisions} k WHERE k.id = d.id)
    WHERE {is_as_read}
    RETURNING *
), {audit_moved}
SELECT to_json(moved)::text FROM moved;

-- name: count_attempt
-- Gives the decisions as they now are.
UPDATE decisions d SET attempts = attempts + 1, run_id = (SELECT run_id FROM {given_decisions} k WHERE k.id = d.id)
WHERE {is_as_read} RETURNING to_json(d)::text;

-- name: move_decisions
-- A timeout's trip halts its policy in the same transaction, so that no crash comes between the two.
-- `not_taken` is noted on the waits. After a release, they get their policies' whole time again.
{touch};
WITH moved AS (
    UPDATE decisions
    SET state = %(state)s, moved_at = ledger_now(), detail = coalesce(%(detail)s, detail),
        head = coalesce(%(head)s, head), paused = %(paused)s, released_by = %(released_by)s,
        binding = binding AND %(state)s NOT IN ('withdrawn', 'superseded'),
        alarm = CASE WHEN %(state)s = 'tripped' THEN 'tripped' END,
        check_at = CASE WHEN via IS DISTINCT FROM 'guard' AND means <> 'expire' AND %(state)s IN ('taken', 'tripped')
                        THEN ledger_now() END
    WHERE {is_as_read} AND (%(state)s NOT IN ('failed', 'withdrawn') OR {is_not_tried_again})
    RETURNING *
), noted AS (
    UPDATE waits
    SET attempt = CASE WHEN %(not_taken)s::text IS NULL THEN attempt
                       ELSE coalesce(attempt, '{}') || jsonb_build_object('not_taken', %(not_taken)s::text) END,
        released_at = CASE WHEN %(released_by)s::text IS NULL THEN released_at ELSE ledger_now() END
    WHERE num_nonnulls(%(not_taken)s::text, %(released_by)s::text) > 0
      AND (thread_id, interrupt_id, ordinal) IN (SELECT thread_id, interrupt_id, ordinal FROM moved)
), halted AS (
    UPDATE policies SET halted = %(detail)s, proven = false
    WHERE %(state)s = 'tripped' AND name IN (SELECT policy FROM moved WHERE author = 'timeout') AND halted IS NULL
    RETURNING name
), halts AS (
    INSERT INTO audit (at, policy, action, outcome, actor, detail)
    SELECT ledger_now(), name, 'halt', 'done', 'sweeper', %(detail)s FROM halted
), {audit_moved}
SELECT to_json(moved)::text FROM moved;

-- name: end_guarded_run
-- The agent waits for this write, so it is the least that `move_decisions` would do. If a crash of the server loses it,
-- the decision is as after a run that has died.
SET LOCAL synchronous_commit = off;
{touch};
UPDATE decisions d SET state = 'taken', moved_at = ledger_now(), paused = %(paused)s
WHERE {is_as_read} RETURNING to_json(d)::text;

-- name: delete_timeouts
-- A timeout whose run stored nothing leaves no row. `not_taken` is noted on the waits.
{touch};
WITH moved AS (
    DELETE FROM decisions WHERE author = 'timeout' AND {is_as_read} AND {is_not_tried_again}
    RETURNING thread_id, interrupt_id, ordinal)
UPDATE waits SET attempt = attempt || jsonb_strip_nulls(jsonb_build_object('not_taken', %(not_taken)s::text))
WHERE (thread_id, interrupt_id, ordinal) IN (TABLE moved);

-- name: unbind
-- The guard no longer holds later runs against these decisions.
UPDATE decisions SET binding = false, alarm = nullif(alarm, 'tripped') WHERE {is_as_read};

-- name: note_question
-- The payload of a question that no scan has seen.
UPDATE decisions SET question = %(question)s WHERE {is_as_read} AND NOT settled;

-- name: given_claims
-- The claims that the caller has passed, as rows.
jsonb_populate_recordset(NULL::claims, %(claims)s::jsonb);

-- name: add_claims
-- Claims those of the waits that nobody has decided. Gives a row for each.
{commit_durably};
{touch};
INSERT INTO claims SELECT * FROM {given_claims} k WHERE NOT EXISTS (
    SELECT FROM decisions d
    WHERE (d.thread_id, d.interrupt_id, d.ordinal) = (k.thread_id, k.interrupt_id, k.ordinal) AND {stands})
ON CONFLICT (thread_id, interrupt_id, ordinal) DO UPDATE
SET (actor, head, claimed_at) = (excluded.actor, excluded.head, excluded.claimed_at)
RETURNING to_json(claims)::text;

-- name: drop_claims
-- A claim that another call has renewed since the caller read it stays.
{touch};
DELETE FROM claims WHERE thread_id = ANY (%(threads)s::text[]) AND (interrupt_id, ordinal, claimed_at) IN (
    SELECT interrupt_id, ordinal, claimed_at FROM {given_claims});

-- name: audit_unseen
-- The daemon audits the end of each wait that it has seen. These rows are for the others.
{touch};
WITH entries AS (
    {given_entries} k WHERE NOT EXISTS (
        SELECT FROM waits w WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (k.thread_id, k.interrupt_id, k.ordinal)
        UNION ALL SELECT FROM endings e
        WHERE (e.thread_id, e.interrupt_id, e.ordinal) = (k.thread_id, k.interrupt_id, k.ordinal)))
{add_audit};

-- name: guard_seen
-- Notes that a graph is guarded on this ledger.
INSERT INTO guards VALUES (md5(%(name)s || %(nodes)s), %(name)s, %(nodes)s::jsonb, ledger_now())
ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at;
UPDATE status SET guard_seen_at = ledger_now();

-- name: claim_fork_checks
-- A person's run may end long after ours, so a decision is checked at doubling intervals for a day.
UPDATE decisions d
SET check_at = CASE WHEN moved_at BETWEEN ledger_now() - interval '1 day' AND ledger_now()
                    THEN ledger_now() + (ledger_now() - moved_at) END
WHERE id IN (SELECT id FROM decisions WHERE check_at <= ledger_now() ORDER BY check_at LIMIT %(limit)s FOR UPDATE SKIP LOCKED)
RETURNING to_json(d)::text;

-- name: flag_double_outcome
-- Raises the alarm, and writes its audit row, once for each decision.
WITH moved AS (
    UPDATE decisions SET alarm = 'double_outcome', check_at = NULL, detail = %(detail)s
    WHERE {is_as_read} AND alarm IS DISTINCT FROM 'double_outcome'
    RETURNING *
), {audit_moved}
SELECT to_json(moved)::text FROM moved;
