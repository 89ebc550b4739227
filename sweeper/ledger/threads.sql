-- Whoever writes a thread's waits or decisions first writes its row in `threads`, raising its revision.

-- name: status
-- What holds for every thread, as JSON.
SELECT (coalesce((SELECT to_jsonb(s) FROM status s), '{}') || jsonb_build_object(
           'now', ledger_now(),
           'guards', (SELECT coalesce(jsonb_agg(jsonb_build_array(name, nodes) ORDER BY id), '[]') FROM guards),
           'policies', (SELECT coalesce(jsonb_object_agg(name, p), '{}') FROM policies p)))::text;

-- name: stands
-- Of a decision: it is the one that counts for its wait.
state NOT IN ('withdrawn', 'superseded');

-- name: is_unfinished
-- Of a decision: the sweeper has yet to carry it out. `Decision.is_unfinished` is the same rule.
NOT settled AND via IS DISTINCT FROM 'guard' AND state IN ('queued', 'running', 'failed');

-- name: hash_of_wanted
-- What stands in for the id of the thread `wanted.id` in a decision that has been made anonymous.
'erased:' || encode(sha256(convert_to(wanted.id, 'UTF8')), 'hex');

-- name: is_of_wanted
-- Of a decision: it is one of that thread's, whether it is anonymous or not.
thread_id IN (wanted.id, {hash_of_wanted});

-- name: record
-- Of the thread `wanted.id`.
(SELECT json_build_object(
    'thread', coalesce((SELECT to_json(t) FROM threads t WHERE thread_id = wanted.id),
                       json_build_object('thread_id', wanted.id)),
    'waits', (SELECT coalesce(json_agg(w), '[]') FROM waits w WHERE thread_id = wanted.id),
    'claims', (SELECT coalesce(json_agg(c), '[]') FROM claims c WHERE thread_id = wanted.id),
    'decisions', coalesce(json_agg(named ORDER BY decided_at) FILTER (WHERE {stands}), '[]'),
    'dropped', coalesce(json_agg(named ORDER BY decided_at) FILTER (WHERE NOT {stands}), '[]'))
 FROM (SELECT state, decided_at, to_jsonb(d) || jsonb_build_object('thread_id', wanted.id) AS named
       FROM decisions d WHERE {is_of_wanted}) d);

-- name: read_records
-- The status and the records of these threads, from one snapshot.
SELECT ({status}), (SELECT coalesce(json_agg({record} ORDER BY n), '[]')::text
                    FROM unnest(%(threads)s::text[]) WITH ORDINALITY AS wanted (id, n));

-- name: audit_columns
-- All but its id.
at, thread_id, interrupt_id, ordinal, policy, policy_version, action, outcome, actor, answer, waited_seconds, fields,
detail, via, choice, comment, on_behalf_of, shown, run_id, sealed;

-- name: add_audit
-- From `entries`, which the statement defines.
INSERT INTO audit ({audit_columns}) SELECT {audit_columns} FROM entries;

-- name: given_entries
-- The audit rows that the caller has passed.
SELECT * FROM jsonb_populate_recordset(NULL::audit, %(audit)s::jsonb);

-- name: wait_columns
-- All but its key.
place, state, type, node, since, chain, policy, policy_version, assigned_at, fields, own_deadline, sent, notified_at,
released_at, overdue_at, deadline, next_action, next_at, final_due, recovering, muted, attempt, setback, cause, detail,
advice, assignees, requester, reassigned_at, escalated, extended_to, target_at, answer_due, asked, is_revised, approvals,
staffing, reached, told;

-- name: write_waits
-- The given waits, for the threads in `won`.
INSERT INTO waits SELECT k.* FROM jsonb_populate_recordset(NULL::waits, %(waits)s::jsonb) k JOIN won USING (thread_id)
ON CONFLICT (thread_id, interrupt_id, ordinal) DO UPDATE
SET ({wait_columns}) = (SELECT {wait_columns} FROM (SELECT excluded.*) AS given);

-- name: ending_columns
-- All of them.
ended_at, seconds, outcome, ending, policy, type, assignee, thread_id, interrupt_id, ordinal, since, target_at, actor, fields,
requester, approvers, choice;

-- name: write_endings
-- For the threads in `won`. A wait whose decision was given up is open again, and so loses its ending. The guard
-- knows no policy, so the audit rows of an answer that no scan had seen get theirs here.
recorded AS (
    INSERT INTO endings ({ending_columns})
    SELECT {ending_columns} FROM jsonb_populate_recordset(NULL::endings, %(endings)s::jsonb) JOIN won USING (thread_id)
    ON CONFLICT (thread_id, interrupt_id, ordinal) WHERE thread_id IS NOT NULL DO UPDATE
    SET ({ending_columns}) = (SELECT {ending_columns} FROM (SELECT excluded.*) AS given)
    RETURNING *
), completed AS (
    UPDATE audit a SET policy = r.policy, fields = r.fields,
                       policy_version = (SELECT text_version FROM policies WHERE name = r.policy)
    FROM recorded r
    WHERE a.thread_id = ANY (ARRAY(SELECT thread_id FROM recorded WHERE ending = 'answered'))
      AND (a.thread_id, a.interrupt_id, a.ordinal) = (r.thread_id, r.interrupt_id, r.ordinal)
      AND a.action = 'answer' AND a.policy IS NULL AND r.policy IS NOT NULL
), reopened AS (
    DELETE FROM endings c USING jsonb_populate_recordset(NULL::waits, %(reopened)s::jsonb) k JOIN won USING (thread_id)
    WHERE (c.thread_id, c.interrupt_id, c.ordinal) = (k.thread_id, k.interrupt_id, k.ordinal));

-- name: in_place_of_a_repeat
-- Ends an INSERT of notices. A queued notice of the same series becomes the new one, which keeps its place in the
-- queue. With its id goes the lease of any replica that is sending it, so that replica cannot remove the new one.
ON CONFLICT (series) WHERE series IS NOT NULL AND next_at IS NOT NULL DO UPDATE
SET (id, title, data, due, audience, may_decide, is_listed, finished, batch) = (
    excluded.id, excluded.title, excluded.data, excluded.due, excluded.audience, excluded.may_decide, excluded.is_listed,
    NULL, NULL);

-- name: commit
-- Each thread's changes apply only if its revision is still the one that was read, and `forget` has not erased it since.
WITH won AS (
    INSERT INTO threads AS t (thread_id, revision, head, fingerprint, stamp, watched, due)
    SELECT thread_id, revision + 1, head, fingerprint, stamp, watched, due
    FROM jsonb_populate_recordset(NULL::threads, %(threads)s::jsonb) k
    WHERE revision = 0 OR (SELECT true FROM threads WHERE thread_id = k.thread_id) ORDER BY thread_id
    ON CONFLICT (thread_id) DO UPDATE
    SET (revision, head, fingerprint, stamp, watched, due, updated_at) = (excluded.revision, excluded.head,
         excluded.fingerprint, excluded.stamp, excluded.watched, excluded.due, ledger_now())
    WHERE t.revision + 1 = excluded.revision
    RETURNING thread_id
), closed AS (
    DELETE FROM waits w USING jsonb_populate_recordset(NULL::waits, %(closed)s::jsonb) k JOIN won USING (thread_id)
    WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (k.thread_id, k.interrupt_id, k.ordinal)
), written AS ({write_waits}), {write_endings}, settled AS (
    UPDATE decisions SET settled = true, question = NULL
    WHERE id = ANY (ARRAY(SELECT jsonb_array_elements_text(%(settled)s::jsonb))) AND thread_id IN (TABLE won)
), queued AS (
    INSERT INTO notices (id, thread_id, interrupt_id, ordinal, receiver, action, policy, title, data, due,
                         queued_at, audience, series, attempts, next_at)
    SELECT id, thread_id, interrupt_id, ordinal, receiver, action, policy, title, data, due, queued_at, audience, series, 0,
           queued_at + make_interval(secs => coalesce((%(digests)s::jsonb ->> receiver)::float, 0))
    FROM jsonb_populate_recordset(NULL::notices, %(notices)s::jsonb) JOIN won USING (thread_id)
    {in_place_of_a_repeat}
), entries AS (
    {given_entries} WHERE thread_id IN (SELECT thread_id FROM won)
), audited AS ({add_audit})
SELECT thread_id FROM won;

-- name: commit_durably
-- What a person is told has to survive a crash of the server, even if the role does not usually wait for its commits.
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';

-- name: win_if_idle
-- Defines `won`, which has the thread if it is still as it was read and no replica has leased it. Whoever leases it
-- later assesses it afresh, and so sees what the statement writes.
won AS (
    UPDATE threads SET revision = revision + 1, due = ledger_now(), updated_at = ledger_now()
    WHERE thread_id = %(thread)s AND revision = %(revision)s AND coalesce(leased_until <= ledger_now(), true)
    RETURNING thread_id);

-- name: amend
-- An operator's change to one wait, or one of several approvals, with its audit row.
{commit_durably};
WITH {win_if_idle}, written AS ({write_waits}), entries AS (
    {given_entries} WHERE EXISTS (SELECT FROM won)
), audited AS ({add_audit})
SELECT thread_id FROM won;

-- name: touch
-- Raises the revision of these threads, so that an assessment that is under way is discarded, and asks for a new one.
INSERT INTO threads AS t (thread_id, due)
SELECT DISTINCT id, ledger_now() FROM unnest(%(threads)s::text[]) AS id ORDER BY id
ON CONFLICT (thread_id) DO UPDATE SET revision = t.revision + 1, due = ledger_now(), updated_at = ledger_now();

-- name: touch_in_a_batch
-- As `touch`. A thread with more notices to come in this batch is assessed a little later, and so once for them all.
INSERT INTO threads AS t (thread_id, due)
SELECT DISTINCT id, ledger_now() + CASE WHEN id = ANY (%(busy)s::text[]) THEN interval '5 s' ELSE '0' END
FROM unnest(%(threads)s::text[]) AS id ORDER BY id
ON CONFLICT (thread_id) DO UPDATE SET revision = t.revision + 1, due = least(t.due, excluded.due), updated_at = ledger_now();

-- name: announce
-- The guard's word that a run has stopped. If a crash of the server loses it, the next scan finds the wait.
SET LOCAL synchronous_commit = off;
{touch};

-- name: flag_damaged
-- Takes a thread that cannot be assessed out of every queue, and shows it. Only a scan or a `release` tries it again.
UPDATE threads SET due = NULL, revision = revision %% 1000000000000 + 1 WHERE thread_id = %(thread)s;
UPDATE waits
SET cause = 'damaged', detail = %(detail)s, advice = NULL,
    final_due = NULL, answer_due = NULL, next_action = NULL, next_at = NULL
WHERE thread_id = %(thread)s;

-- name: watched
-- One page of the threads that each scan checks for changes.
SELECT thread_id, head, CASE WHEN stamp = %(stamp)s THEN fingerprint ELSE '' END
FROM threads WHERE watched AND (%(after)s::text IS NULL OR thread_id > %(after)s)
ORDER BY thread_id LIMIT %(limit)s;

-- name: muted
-- Threads that withhold a notice for a final step which a pause or a halt has since stopped.
SELECT DISTINCT w.thread_id
FROM status s, policies p, LATERAL (
    SELECT thread_id FROM waits WHERE policy = p.name AND final_due IS NOT NULL AND muted
      AND (s.paused OR p.paused OR p.halted IS NOT NULL) OFFSET 0) w;

-- name: claim_due
-- Putting `due` off is the lease: if the claimant dies, the thread falls due again.
SET LOCAL synchronous_commit = off;
UPDATE threads SET due = ledger_now() + %(lease)s
WHERE thread_id = ANY (ARRAY(
    SELECT thread_id FROM threads WHERE due <= ledger_now() ORDER BY due LIMIT %(limit)s FOR UPDATE SKIP LOCKED))
RETURNING thread_id;

-- name: list_teams
-- Each set of assignees that has an open wait, with its policy.
SELECT DISTINCT assignees, policy FROM waits WHERE assignees <> '{}' AND state IN ('waiting', 'paused');

-- name: list_restaffed
-- One page of the open waits for whose assignees other people are present than before, or that had too few.
SELECT coalesce(json_agg(w), '[]')::text FROM (
    SELECT w.* FROM waits w
    JOIN jsonb_to_recordset(%(teams)s::jsonb) AS k (assignees text[], policy text, present jsonb) USING (assignees, policy)
    WHERE state IN ('waiting', 'paused') AND (staffing -> 'team' IS DISTINCT FROM k.present OR staffing ->> 'problem' IS NOT NULL
                                 OR %(all)s)
      AND (thread_id, interrupt_id, ordinal) > (%(thread_id)s, %(interrupt_id)s, %(ordinal)s)
    ORDER BY thread_id, interrupt_id, ordinal LIMIT %(limit)s) w;

-- name: set_staffing
-- Only the threads that have somebody to tell or a problem to show are assessed. If an assessment that is under way
-- writes the old staffing back, the next scan finds the same difference again.
{touch};
UPDATE waits w SET staffing = k.staffing FROM (
    SELECT w.ctid AS place, k.staffing FROM waits w
    JOIN jsonb_populate_recordset(NULL::waits, %(waits)s::jsonb) k USING (thread_id, interrupt_id, ordinal, assignees)
    FOR UPDATE OF w SKIP LOCKED) k
WHERE w.ctid = k.place;
