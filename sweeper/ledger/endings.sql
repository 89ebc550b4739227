-- name: is_past_target
-- Of a wait. `WaitRow.is_past_target` is the same rule, for a dry run's rows.
coalesce(coalesce(target_at, deadline) <= ledger_now() AND state = ANY (%(open)s::text[]), false);

-- name: deciders
-- Of an ending: all who approved, or else its one actor.
coalesce(array_to_string(approvers, ', '), actor);

-- name: group_keys
-- A key that the report is not grouped by is null.
CASE WHEN %(policy)s THEN policy END COLLATE "C", CASE WHEN %(type)s THEN type END COLLATE "C",
CASE WHEN %(assignee)s THEN assignee END COLLATE "C", CASE WHEN %(actor)s THEN {deciders} END COLLATE "C",
nullif(fields ->> %(field)s::text, '') COLLATE "C";

-- name: outcome_counts
-- Of endings.
count(*) FILTER (WHERE outcome = 'met'), count(*) FILTER (WHERE outcome = 'breached'),
count(*) FILTER (WHERE outcome = 'timed_out'), count(*) FILTER (WHERE outcome = 'other');

-- name: in_period
-- Of an ending.
ended_at >= %(since)s AND ended_at < %(until)s;

-- name: report_ended
-- The waits that ended in the period, by group.
SET LOCAL work_mem = '128MB';
SELECT {group_keys}, {outcome_counts}, percentile_cont(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY seconds)
                                       FILTER (WHERE outcome IN ('met', 'breached') AND seconds < 1e11)
FROM endings WHERE {in_period} GROUP BY 1, 2, 3, 4, 5;

-- name: report_open
-- The waits that are open and past their target now, by group.
SELECT {group_keys}, count(*)
FROM (SELECT *, nullif(array_to_string(assignees, ', '), '') AS assignee, NULL::text[] AS approvers, NULL AS actor FROM waits) w
WHERE {is_past_target} GROUP BY 1, 2, 3, 4, 5;

-- name: report_over_time
-- The same outcomes for each step of time from `start`.
SELECT floor((date_part('epoch', ended_at) - %(start)s) / %(step)s)::int, {outcome_counts}
FROM endings WHERE {in_period} GROUP BY 1;

-- name: count_unrecorded
-- The waits that the audit shows to have ended in a period.
SELECT count(DISTINCT (thread_id, interrupt_id, ordinal)) FROM audit
WHERE at >= %(since)s AND at < %(until)s
  AND (action = 'close' OR (action, outcome) = ('answer', 'answered')
       OR action IN ('reject', 'approve', 'expire') AND outcome IN ('done', 'tripped'));

-- name: is_found_by_id
-- The text is a part of the thread's id, in any case of letters. In the C locale, lower() knows only ASCII, so the
-- search brings the capitals of its own letters.
strpos(translate(lower(thread_id), %(capitals)s, %(smalls)s), %(search)s) > 0;

-- name: is_found
-- Of a wait or an ending: the text is found in the same way in its thread's id or in one of its `show` fields.
({is_found_by_id} OR EXISTS (
    SELECT FROM jsonb_each_text(CASE WHEN jsonb_typeof(fields) = 'object' THEN fields END)
    WHERE strpos(translate(lower(value), %(capitals)s, %(smalls)s), %(search)s) > 0));

-- name: is_exact
-- Of a wait or an ending that a search has found: the text is the whole of its thread's id or of a `show` field.
(%(search)s::text IS NOT NULL AND (translate(lower(thread_id), %(capitals)s, %(smalls)s) = %(search)s OR EXISTS (
    SELECT FROM jsonb_each_text(CASE WHEN jsonb_typeof(fields) = 'object' THEN fields END)
    WHERE translate(lower(value), %(capitals)s, %(smalls)s) = %(search)s)));

-- name: passes_filters
-- Of a wait or an ending. An empty text stands for none.
(%(policy)s::text IS NULL OR coalesce(policy, '') = %(policy)s)
AND (%(type)s::text IS NULL OR coalesce(type, '') = %(type)s)
AND (%(field)s::text IS NULL OR coalesce(fields ->> %(field)s, '') = %(value)s)
AND (%(search)s::text IS NULL OR {is_found});

-- name: list_endings
-- How many are selected, how many of those are anonymous, and one page of the others: exact matches first, and then the
-- newest. With `people`, only those that one of them has decided or asked for.
SET LOCAL work_mem = '64MB';
WITH selected AS (
    SELECT ctid AS place, ended_at, thread_id IS NULL AS is_anonymous, {is_exact} AS is_exact FROM endings
    WHERE (%(clue)s::text IS NULL OR strpos(searched, %(clue)s) > 0)  -- which rules nearly all out, in a tenth of the time
      AND (%(since)s::timestamptz IS NULL OR ended_at >= %(since)s) AND (%(until)s::timestamptz IS NULL OR ended_at < %(until)s)
      AND (%(people)s::text[] IS NULL OR (approvers || ARRAY[actor, requester]) && %(people)s::text[])
      AND (%(outcome)s::text IS NULL OR outcome = %(outcome)s)
      AND (%(assignee)s::text IS NULL OR coalesce(assignee, '') = %(assignee)s)
      AND (%(actor)s::text IS NULL OR coalesce({deciders}, '') = %(actor)s)
      AND {passes_filters}
), page AS (
    SELECT * FROM selected WHERE NOT is_anonymous ORDER BY is_exact DESC, ended_at DESC, place LIMIT %(limit)s OFFSET %(offset)s)
SELECT count(*) FILTER (WHERE NOT is_anonymous), count(*) FILTER (WHERE is_anonymous), (
    SELECT coalesce(json_agg(e ORDER BY is_exact DESC, page.ended_at DESC, place), '[]')::text
    FROM page JOIN endings e ON e.ctid = place)
FROM selected;

-- name: endings_of
-- Those of these threads, oldest first.
SELECT coalesce(json_agg(c ORDER BY ended_at), '[]')::text FROM endings c WHERE thread_id = ANY (%(threads)s::text[]);

-- name: make_anonymous
-- The caller adds which endings.
UPDATE endings SET thread_id = NULL, interrupt_id = NULL, ordinal = NULL, assignee = NULL, since = NULL,
                    target_at = NULL, actor = NULL, fields = NULL, requester = NULL, approvers = NULL, choice = NULL;

-- name: age_endings
-- At most `limit` of those that are older than the audit. Gives how many there were.
WITH aged AS (
    {make_anonymous} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM endings WHERE ended_at < ledger_now() - %(retention)s::interval AND thread_id IS NOT NULL
        LIMIT %(limit)s FOR UPDATE SKIP LOCKED))
    RETURNING 1)
SELECT count(*) FROM aged;

-- name: make_decisions_anonymous
-- What is left is enough for the guard to refuse a late answer. The caller adds which decisions, named `d`.
UPDATE decisions d
SET thread_id = (SELECT {hash_of_wanted} FROM (SELECT d.thread_id AS id) wanted), actor = NULL, choice = NULL,
    packed_order = NULL, digest = NULL, detail = NULL, question = NULL, alarm = NULL, check_at = NULL, settled = true,
    approvers = '[]', principals = '[]', run_id = NULL;

-- name: forget
-- Erases a thread from every table. While LangGraph still has the thread, its decisions stand, and are only made
-- anonymous. Gives how many rows knew of it, and how many notices were still to be sent.
DELETE FROM threads WHERE thread_id = %(thread)s;
DELETE FROM claims WHERE thread_id = %(thread)s;
-- A receiver that was told of a wait is still told that it has ended, with nothing but its ids.
UPDATE notices SET title = 'Ended', audience = NULL, data = (data - 'translations') || '{"text": "The request has ended.", "fields": {}, "to": null,
    "person": null, "actor": null, "approvers": [], "assignees": [], "requester": null, "digest": null}'
WHERE thread_id = %(thread)s AND action = 'ended';
{make_decisions_anonymous} WHERE thread_id = %(thread)s AND %(is_stored)s AND {stands};
WITH closed AS ({make_anonymous} WHERE thread_id = %(thread)s RETURNING 1),
     waiting AS (DELETE FROM waits WHERE thread_id = %(thread)s RETURNING 1),
     decided AS (DELETE FROM decisions USING (SELECT %(thread)s::text AS id) wanted
                 WHERE {is_of_wanted} AND (thread_id = wanted.id OR NOT %(is_stored)s) RETURNING 1),
     audited AS (DELETE FROM audit WHERE thread_id = %(thread)s RETURNING 1),
     removed AS (DELETE FROM trash WHERE thread_id = %(thread)s RETURNING 1),
     paged AS (DELETE FROM incidents WHERE thread_id = %(thread)s RETURNING 1),
     queued AS (DELETE FROM notices WHERE thread_id = %(thread)s AND (action <> 'ended' OR next_at IS NULL)
                RETURNING next_at)
SELECT (SELECT count(*) FROM (TABLE closed UNION ALL TABLE waiting UNION ALL TABLE decided UNION ALL TABLE audited
                              UNION ALL TABLE removed) AS erased),
       (SELECT count(next_at) FROM queued), (SELECT count(*) FROM paged);
