-- Ledger format 3. format_3.py then fills the new tables from the old ones, and drops those.

-- A guard or a daemon of an earlier release cannot read the new decisions, and would let a second answer through.
-- It calls clock() before it decides anything, so that function now stops it.
ALTER FUNCTION clock() RENAME TO ledger_now;
CREATE FUNCTION clock() RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN RAISE 'the ledger has a newer format than this release knows; upgrade langgraph-sla-sweeper in this process'; END
$$;

ALTER TABLE waits RENAME attention TO cause;
UPDATE waits SET setback = setback - 'attention' || jsonb_build_object('cause', setback -> 'attention')
WHERE jsonb_typeof(setback) = 'object';
ALTER TABLE waits
    ADD advice        text,         -- in place of its cause's usual advice
    ADD assignees     text[] NOT NULL DEFAULT '{}',  -- people or groups
    ADD requester     text,
    ADD reassigned_at timestamptz,  -- if set, an operator chose the assignee, and the policy's template no longer does
    ADD escalated     jsonb,        -- those whom an escalation reached, each with the name in its `to`, if it was no role
    ADD extended_to   timestamptz,  -- its final step runs no sooner
    ADD target_at     timestamptz,  -- when a person should have answered, if that is not its deadline
    ADD answer_due    timestamptz,  -- when to run a person's decision
    ADD asked         jsonb NOT NULL DEFAULT '{}',     -- a digest of each value that an approver is shown
    ADD is_revised    boolean NOT NULL DEFAULT false,  -- one of those has changed since the wait was first seen
    ADD approvals     jsonb NOT NULL DEFAULT '[]',     -- those so far, towards the policy's `needs`
    ADD staffing      jsonb,
    ADD reached       jsonb NOT NULL DEFAULT '[]',     -- where its reminders went
    ADD told          jsonb;
UPDATE waits w
SET (assignees, requester, reassigned_at, escalated, extended_to, target_at, answer_due)
    = (array_remove(ARRAY[d.assignee], NULL), d.requester, d.reassigned_at, d.escalated, d.extended_to, d.target_at,
       d.answer_due)
FROM wait_details d WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (d.thread_id, d.interrupt_id, d.ordinal);
CREATE INDEX waits_answer_due ON waits (answer_due) WHERE answer_due IS NOT NULL;

ALTER TABLE closings RENAME TO endings;
ALTER TABLE status RENAME closings_since TO endings_since;
ALTER TABLE endings ADD requester text, ADD approvers text[], ADD choice text,
    ADD searched text COLLATE "C" GENERATED ALWAYS AS (lower(thread_id || coalesce(fields::text, ''))) STORED;
ALTER TABLE audit
    ADD on_behalf_of text,
    ADD shown        jsonb,
    ADD run_id       text,
    ADD sealed       text;  -- what was shown, typed and answered, encrypted by the agent's serializer
-- The policies that have `needs` or `distinct`, with the stamp of the configuration that they are in. The guard reads it.
ALTER TABLE status ADD approver_policies jsonb;
ALTER TABLE status ADD scan_progress jsonb;  -- of a long scan: how many threads it has read, and how many it has to read
ALTER TABLE policies ADD text_version text;  -- `version` covers only what starts a grace
ALTER TABLE notices
    ADD is_listed boolean,  -- `people` had an entry for its person
    ADD series    text;     -- the same for all repeats of one reminder to one recipient
-- A repeat takes the place of one that is still queued, so a receiver's outage leaves no pile of reminders.
CREATE UNIQUE INDEX notices_series ON notices (series) WHERE series IS NOT NULL AND next_at IS NOT NULL;

ALTER TABLE decisions RENAME TO decisions_of_format_2;
ALTER TABLE decisions_of_format_2 RENAME CONSTRAINT decisions_pkey TO decisions_of_format_2_pkey;
DROP INDEX decisions_check_at, decisions_open;

-- Who has decided a wait. The docstring of `sweeper.decisions` explains the states and the flags.
CREATE TABLE decisions (
    id           text PRIMARY KEY,
    thread_id    text NOT NULL,     -- a hash of the id, once the row has been made anonymous
    interrupt_id text NOT NULL,
    ordinal      integer NOT NULL,
    author       text NOT NULL,     -- timeout or person
    via          text,              -- how a person decided: guard, link, page, api or command
    actor        text,
    choice       text,
    means        text NOT NULL,     -- approve, reject, expire or other
    closes       boolean NOT NULL,  -- it is an expiry that ends the thread's run
    policy       text,
    packed_order text,              -- what the sweeper is to run, as JSON; null if the agent runs it, through the guard
    digest       text,              -- of an answer through the guard, to tell a retry from another answer
    place        jsonb NOT NULL,
    head         text NOT NULL,     -- the root checkpoint when its last run began, or when it tripped
    state        text NOT NULL,     -- queued, running, taken, failed, tripped, withdrawn or superseded
    attempts     integer NOT NULL,  -- how many runs have begun with it
    decided_at   timestamptz NOT NULL,
    moved_at     timestamptz NOT NULL,  -- when its state was last set
    binding      boolean NOT NULL,
    settled      boolean NOT NULL,
    paused       boolean NOT NULL,  -- its run through the guard stopped at a breakpoint
    released_by  text,              -- the operator who gave it up
    detail       text,
    check_at     timestamptz,       -- when to look for a fork again
    alarm        text,              -- tripped or double_outcome, until an operator releases the thread
    question     text,              -- a payload that no scan saw and that the tables no longer hold, until it is settled
    approvers    jsonb NOT NULL,    -- all whose approvals it is made of
    principals   jsonb NOT NULL,    -- those for whom any of them stood in
    run_id       text               -- of the last run that began with it, if that had an id
);
-- This index is the promise: a wait has one decision that stands, and the first writer wins.
CREATE UNIQUE INDEX decisions_standing ON decisions (thread_id, interrupt_id, ordinal)
WHERE state NOT IN ('withdrawn', 'superseded');
CREATE INDEX decisions_thread ON decisions (thread_id);
CREATE INDEX decisions_check_at ON decisions (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX decisions_open ON decisions (thread_id) WHERE alarm IS NOT NULL OR NOT settled;

-- The waits that guarded new input, or a guarded edit, is replacing or has replaced. Nobody can decide those.
CREATE TABLE claims (
    thread_id    text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal      integer NOT NULL,
    actor        text,
    head         text NOT NULL,  -- the root checkpoint when it was made
    claimed_at   timestamptz NOT NULL,
    PRIMARY KEY (thread_id, interrupt_id, ordinal)
);
INSERT INTO claims SELECT thread_id, interrupt_id, ordinal, actor, head, decided_at
FROM decisions_of_format_2 WHERE action = 'input';

-- The daemons have been stopped for the upgrade, so timeouts may have fallen due that nobody was reminded of.
-- Without its version, a policy begins its grace when the first daemon starts.
UPDATE policies SET version = NULL, changed_at = ledger_now(), proven = false;

-- The graphs that guards are known to wrap. The sweeper runs a thread only if one of them can be that thread's.
CREATE TABLE guards (
    id      text PRIMARY KEY,  -- a digest of the next two
    name    text NOT NULL,
    nodes   jsonb NOT NULL,
    seen_at timestamptz NOT NULL
);

-- Each version of a policy, as the file had it.
CREATE TABLE policy_texts (
    version text PRIMARY KEY,
    text    text NOT NULL
);

-- Every page shows the holds.
CREATE INDEX threads_held ON threads (hold_until) WHERE hold_until IS NOT NULL;
