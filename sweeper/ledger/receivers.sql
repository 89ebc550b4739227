-- name: is_unavailable
-- Of the receiver `r`: nothing may be sent to it yet. A time further off than any rest is a damaged row.
r.free_at BETWEEN ledger_now() + interval '1 microsecond' AND ledger_now() + interval '1 day';

-- name: take_turn
-- Gives a row if the caller may send now, and keeps the other replicas away for as long as `lease`.
-- If the receiver is resting, what has fallen due is put off until the rest is over, and shows the reason.
SET LOCAL synchronous_commit = off;
UPDATE notices n SET next_at = r.free_at, detail = r.resting
FROM receivers r
WHERE r.name = %(receiver)s AND r.resting IS NOT NULL AND {is_unavailable} AND n.id = ANY (ARRAY(
    SELECT id FROM notices WHERE receiver = r.name AND next_at <= ledger_now() FOR UPDATE SKIP LOCKED));
INSERT INTO receivers AS r (name, free_at) VALUES (%(receiver)s, ledger_now() + %(lease)s)
ON CONFLICT (name) DO UPDATE SET free_at = excluded.free_at, resting = NULL WHERE NOT {is_unavailable}
RETURNING 1;

-- name: end_turn
-- Says when the next message may go. A longer rest that another replica has begun is not cut short.
UPDATE receivers r SET free_at = ledger_now() + %(pause)s, resting = %(resting)s
WHERE name = %(receiver)s AND NOT (resting IS NOT NULL AND {is_unavailable} AND free_at > ledger_now() + %(pause)s);

-- name: is_incident
-- Of an incident: it is the one of the given wait and receiver.
(thread_id, interrupt_id, ordinal, receiver) = (%(thread_id)s, %(interrupt_id)s, %(ordinal)s, %(receiver)s);

-- name: note_incident
-- Comes before the request, so that an incident is resolved even if we die before we hear that it was opened.
INSERT INTO incidents (thread_id, interrupt_id, ordinal, receiver, notice)
VALUES (%(thread_id)s, %(interrupt_id)s, %(ordinal)s, %(receiver)s, %(notice)s::jsonb) ON CONFLICT DO NOTHING;
SELECT is_taken FROM incidents WHERE {is_incident};

-- name: confirm_incident
-- The pager has accepted an event that opens it.
UPDATE incidents SET is_taken = true WHERE {is_incident};

-- name: forget_incident
-- It has been resolved, or its resolution has been given up.
DELETE FROM incidents WHERE {is_incident};

-- name: queue_resolutions
-- Queues a notice for each incident whose wait has ended. Any other notice about that wait goes first, or it would
-- open the incident again.
INSERT INTO notices (id, thread_id, interrupt_id, ordinal, receiver, action, policy, title, data, due, queued_at,
                     attempts, next_at)
SELECT concat(notice ->> 'id', '_resolve'), thread_id, interrupt_id, ordinal, receiver, 'resolve',
       concat(notice ->> 'policy'), concat(notice ->> 'title'), coalesce(notice -> 'data', '{}'), ledger_now(), ledger_now(), 0,
       ledger_now()
FROM incidents i
WHERE NOT EXISTS (
        SELECT FROM waits w WHERE w.state <> 'expired'
           AND (w.thread_id, w.interrupt_id, w.ordinal) = (i.thread_id, i.interrupt_id, i.ordinal))
  AND NOT EXISTS (
        SELECT FROM notices n WHERE n.receiver = i.receiver AND n.next_at IS NOT NULL
           AND (n.thread_id, n.interrupt_id, n.ordinal) = (i.thread_id, i.interrupt_id, i.ordinal))
ORDER BY 1
ON CONFLICT DO NOTHING;
