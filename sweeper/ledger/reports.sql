-- name: undelivered
-- The queued notices that still matter, and that have failed or are due. A reminder of a wait that has ended does not.
SELECT thread_id, n.policy, n.action, receiver, n.detail, n.next_at, queued_at, w.deadline
FROM notices n LEFT JOIN waits w USING (thread_id, interrupt_id, ordinal)
WHERE n.next_at IS NOT NULL AND (n.detail IS NOT NULL OR n.next_at <= ledger_now())
  AND (n.action NOT IN ('remind', 'escalate') OR w.state = ANY (%(open)s::text[]) OR w.cause = 'detached');

-- name: alarms
-- What needs attention and is not an open wait. An undelivered notice does once two of these hold: it has failed, it is
-- five minutes old, and half of the time that its wait had left has passed.
SELECT alarm AS reason, thread_id, policy, detail FROM decisions WHERE alarm IS NOT NULL
UNION ALL
SELECT CASE action WHEN 'address' THEN 'unaddressed' ELSE 'notice_failed' END, thread_id, policy, detail
FROM notices WHERE failed_at > ledger_now() - interval '1 day'
UNION ALL
SELECT 'notice_retrying', thread_id, policy, 'to ' || receiver || ': ' || coalesce(detail, 'it has not had its turn yet')
FROM ({undelivered}) n
WHERE (detail IS NOT NULL)::int + (queued_at < ledger_now() - interval '5 minutes')::int + coalesce(
    2 * date_part('epoch', ledger_now()) > date_part('epoch', queued_at) + date_part('epoch', deadline), false)::int >= 2
UNION ALL
SELECT 'halted', NULL, name, halted FROM policies WHERE halted IS NOT NULL AND version IS NOT NULL;

-- name: is_overdue
-- Of a wait. `WaitRow.is_overdue` is the same rule, for a dry run's rows.
coalesce(overdue_at <= ledger_now() AND state = ANY (%(open)s::text[]), false);

-- name: backlog
-- Only the commonest types keep their names, so that payloads cannot make the answer large.
SET LOCAL work_mem = '32MB';
WITH groups AS (
    SELECT type, policy, state, cause, {is_overdue} AS overdue, {is_past_target} AS past_target,
           width_bucket(ledger_now() - began, %(ages)s::interval[]) AS age, count(*) AS count, min(began) AS since
    FROM (SELECT *, least(greatest(since, 'epoch'), ledger_now()) AS began FROM waits w) w
    GROUP BY 1, 2, 3, 4, 5, 6, 7
), named AS (
    SELECT type FROM groups WHERE length(type) <= %(type_length)s
    GROUP BY type ORDER BY type = ANY (%(types)s::text[]) DESC, sum(count) DESC, type LIMIT %(type_count)s
), capped AS (
    SELECT CASE WHEN type IS NULL OR type IN (SELECT type FROM named) THEN type ELSE 'other' END AS type,
           policy, state, cause, overdue, past_target, age, sum(count) AS count, min(since) AS since
    FROM groups GROUP BY 1, 2, 3, 4, 5, 6, 7
)
SELECT json_build_object(
    'status', ({status})::json,
    'groups', (SELECT coalesce(json_agg(capped), '[]') FROM capped),
    'alarms', (SELECT coalesce(json_object_agg(reason, count), '{}')
               FROM (SELECT reason, count(*) FROM ({alarms}) a GROUP BY reason) a))::text;

-- name: list_alarms
-- How many alarms are selected, and one page of them. An alarm has no type and no fields.
WITH selected AS (
    SELECT * FROM ({alarms}) a
    WHERE (%(id)s::text IS NULL OR thread_id = %(id)s) AND %(type)s::text IS NULL
      AND (%(policy)s::text IS NULL OR coalesce(policy, '') = %(policy)s)
      AND (%(thread)s::text IS NULL OR strpos(thread_id, %(thread)s) > 0)
      AND (%(search)s::text IS NULL OR {is_found_by_id}))
SELECT (SELECT count(*) FROM selected), (SELECT coalesce(json_agg(a), '[]')::text FROM (
    SELECT * FROM selected ORDER BY reason LIKE 'notice%%', reason, thread_id, policy LIMIT %(limit)s OFFSET %(offset)s) a);

-- name: list_retries
-- The notices that are to be tried again, of one thread or of all, counted by what is wrong.
SELECT to_json(r)::text FROM (
    SELECT receiver, detail, count(*), least(greatest(min(next_at), ledger_now()), '9000-01-01') AS next_at
    FROM ({undelivered}) n WHERE detail IS NOT NULL AND (%(thread)s::text IS NULL OR thread_id = %(thread)s)
    GROUP BY receiver, detail ORDER BY receiver, count(*) DESC LIMIT %(limit)s) r;

-- name: is_selected
-- Of a wait: it passes the page's filters.
{passes_filters}
AND (%(assignee)s::text IS NULL OR coalesce(array_to_string(assignees, ', '), '') = %(assignee)s)
AND (%(thread)s::text IS NULL OR strpos(thread_id, %(thread)s) > 0)
AND CASE %(only)s::text WHEN 'open' THEN state = ANY (%(open)s::text[]) WHEN 'overdue' THEN {is_overdue}
    WHEN 'past_target' THEN {is_past_target} WHEN 'attention' THEN cause IS NOT NULL
    WHEN 'held' THEN thread_id IN (SELECT thread_id FROM threads WHERE hold_until > ledger_now()) ELSE true END;

-- name: list_waits
-- How many waits are selected, and one page of them.
SELECT (SELECT count(*) FROM waits w WHERE {is_selected}),
       (SELECT coalesce(json_agg(w), '[]')::text FROM (
            SELECT * FROM waits w WHERE {is_selected}
            ORDER BY {is_exact} DESC, CASE WHEN NOT %(by_age)s THEN deadline END, since, thread_id, interrupt_id
            LIMIT %(limit)s OFFSET %(offset)s) w);

-- name: list_holds
-- The threads that are on hold, with the one whose hold ends first at the top.
SELECT coalesce(json_agg(t ORDER BY hold_until), '[]')::text FROM threads t WHERE hold_until > ledger_now();

-- name: list_named
-- Everybody who is named on a wait, each with the policy of which they are an assignee, if they are.
SELECT unnest(assignees), policy FROM waits
UNION SELECT jsonb_object_keys(escalated), NULL FROM waits WHERE jsonb_typeof(escalated) = 'object'
UNION SELECT jsonb_array_elements_text(staffing -> 'present'), NULL FROM waits WHERE jsonb_typeof(staffing -> 'present') = 'array'
UNION SELECT requester, NULL FROM waits WHERE requester IS NOT NULL AND NOT %(to_decide)s;

-- name: list_waits_naming
-- The waits that name one of these people, or that one of them has decided, each with those who have decided it.
SELECT to_json(w)::text, coalesce(d.approvers || to_jsonb(d.actor), '[]') FROM waits w LEFT JOIN LATERAL (
    SELECT actor, approvers FROM decisions
    WHERE (thread_id, interrupt_id, ordinal) = (w.thread_id, w.interrupt_id, w.ordinal) AND {stands}
      AND w.state <> ALL (%(open)s::text[])) d ON true
WHERE assignees && %(people)s::text[] OR escalated ?| %(people)s::text[] OR staffing -> 'present' ?| %(people)s::text[]
   OR NOT %(to_decide)s AND (jsonb_path_query_array(approvals, '$[*].person') ?| %(people)s::text[]
                             OR ARRAY[requester, d.actor] && %(people)s::text[] OR d.approvers ?| %(people)s::text[])
ORDER BY deadline, since, thread_id, interrupt_id LIMIT %(limit)s;

-- name: unfinished
-- Threads that a scan of LangGraph's tables may no longer find.
SELECT thread_id FROM decisions WHERE {is_unfinished} OR alarm = 'tripped'
UNION SELECT thread_id FROM waits WHERE cause = 'detached';

-- name: read_audit
-- One page of the audit, after the given row. A span that no clock could show is left out.
SELECT at::text, id, (to_jsonb(a) - CASE WHEN abs(waited_seconds) < 1e11 THEN '' ELSE 'waited_seconds' END)::text
FROM audit a
WHERE (%(thread)s::text IS NULL OR thread_id = %(thread)s) AND (at, id) > (%(at)s::timestamptz, %(id)s)
  AND (%(until)s::timestamptz IS NULL OR at < %(until)s) AND (%(policy)s::text IS NULL OR policy = %(policy)s)
ORDER BY a.at, id LIMIT %(limit)s;
