-- Ledger format 1. A released migration is never edited: a change is a new file, and it only adds, so that
-- the guards of older releases, inside agents that have not been upgraded yet, keep working.

-- The one clock.
CREATE FUNCTION clock() RETURNS timestamptz LANGUAGE sql STABLE AS 'SELECT statement_timestamp()';

CREATE TABLE status (
    singleton        boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    paused           boolean NOT NULL DEFAULT false,
    scanner          text,          -- the replica that scans; it keeps the job for as long as it does it
    scanner_until    timestamptz,
    scanned_at       timestamptz,   -- when the last good scan ended
    next_scan_at     timestamptz,
    complete_at      timestamptz,   -- when the last scan that could miss nothing began
    breakpoint_nodes text[] NOT NULL DEFAULT '{}',  -- the breakpoints that it looked for
    guard_seen_at    timestamptz
);
INSERT INTO status DEFAULT VALUES;

CREATE TABLE policies (
    name        text PRIMARY KEY,
    version     text,  -- null once it has left the configuration
    changed_at  timestamptz NOT NULL,
    paused      boolean NOT NULL DEFAULT false,
    halted      text,  -- why
    failures    integer NOT NULL DEFAULT 0,
    proven      boolean NOT NULL DEFAULT false,  -- until a final step has succeeded, they go one at a time
    probe_until timestamptz
);

CREATE TABLE threads (
    thread_id    text PRIMARY KEY,
    revision     bigint NOT NULL DEFAULT 1,  -- raised by whoever changes the thread's waits or decisions
    head         text NOT NULL DEFAULT '',
    fingerprint  text NOT NULL DEFAULT '',
    stamp        text NOT NULL DEFAULT '',   -- of the configuration that its waits were worked out with
    watched      boolean NOT NULL DEFAULT false,
    due          timestamptz,                -- when to assess it again, even if nothing changes
    leased_by    text,                       -- while a replica runs a final step on it
    leased_until timestamptz,
    hold_until   timestamptz,
    hold_reason  text,
    updated_at   timestamptz NOT NULL DEFAULT clock()
);
CREATE INDEX threads_watched ON threads (thread_id) WHERE watched;
CREATE INDEX threads_due ON threads (due) WHERE due IS NOT NULL;

-- The backlog. A row goes when its wait ends; the audit keeps the story.
CREATE TABLE waits (
    thread_id      text NOT NULL,
    interrupt_id   text NOT NULL,
    ordinal        integer NOT NULL,
    place          jsonb NOT NULL,
    state          text NOT NULL,
    type           text,
    node           text,
    since          timestamptz NOT NULL,
    chain          integer NOT NULL,  -- how many timeouts in a row led to it
    policy         text,
    policy_version text,
    assigned_at    timestamptz,       -- when it moved to this policy from another, or from none
    fields         jsonb NOT NULL,    -- the policy's `show`
    own_deadline   timestamptz,       -- from `deadline_from`
    sent           jsonb NOT NULL,
    notified_at    timestamptz,
    released_at    timestamptz,
    overdue_at     timestamptz,
    deadline       timestamptz,
    next_action    text,
    next_at        timestamptz,
    final_due      timestamptz,       -- when to try its final step; null while something forbids it
    recovering     boolean NOT NULL,  -- that step is decided and unfinished
    muted          boolean NOT NULL,  -- a notice is withheld because that step is about to run
    attempt        jsonb,
    setback        jsonb,
    attention      text,
    detail         text,
    PRIMARY KEY (thread_id, interrupt_id, ordinal)
);
CREATE INDEX waits_final_due ON waits (policy, recovering, final_due) WHERE final_due IS NOT NULL;
CREATE INDEX waits_deadline ON waits (deadline, since);

-- The primary key is the promise: one decision for each wait, and the first writer wins.
CREATE TABLE decisions (
    thread_id    text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal      integer NOT NULL,
    action       text NOT NULL,  -- reject, approve or expire; from a person, answer or input
    actor        text,
    policy       text,
    content      text,           -- a step's order as JSON; a digest of a person's answer
    place        jsonb NOT NULL,
    head         text NOT NULL,  -- the root checkpoint when it was made, or when it tripped
    state        text NOT NULL,  -- running, done, tripped or superseded; a person's, given or failed
    attempts     integer NOT NULL,
    binding      boolean NOT NULL,  -- the guard still has to hold later runs against it
    settled      boolean NOT NULL,  -- its audit row and notices are written
    decided_at   timestamptz NOT NULL,
    detail       text,
    check_at     timestamptz,    -- when to look for a fork again
    alarm        text,           -- tripped or double_outcome, until an operator releases the thread
    PRIMARY KEY (thread_id, interrupt_id, ordinal)
);
CREATE INDEX decisions_check_at ON decisions (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX decisions_open ON decisions (thread_id) WHERE alarm IS NOT NULL OR state = 'running';

-- The final steps of the last minute. A row for each second keeps their sum cheap at any rate.
CREATE TABLE permits (
    second timestamptz PRIMARY KEY,
    at     timestamptz NOT NULL,  -- the last of them
    count  integer NOT NULL
);

-- The outbox. A row goes when it is delivered or dropped; one that failed stays for a day, to be seen.
CREATE TABLE notices (
    id           text PRIMARY KEY,
    thread_id    text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal      integer NOT NULL,
    receiver     text NOT NULL,
    action       text NOT NULL,
    policy       text NOT NULL,
    title        text NOT NULL,
    data         jsonb NOT NULL,
    due          timestamptz NOT NULL,
    queued_at    timestamptz NOT NULL,
    attempts     integer NOT NULL,  -- fences a replica that finishes after its lease ran out
    batch        text,
    next_at      timestamptz,       -- the next attempt, or the end of a lease
    failed_at    timestamptz,
    detail       text
);
CREATE INDEX notices_next_at ON notices (receiver, next_at) WHERE next_at IS NOT NULL;
CREATE INDEX notices_failed ON notices (failed_at) WHERE failed_at IS NOT NULL;

CREATE TABLE audit (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at             timestamptz NOT NULL,
    thread_id      text,
    interrupt_id   text,
    ordinal        integer,
    policy         text,
    policy_version text,
    action         text NOT NULL,
    outcome        text NOT NULL,
    actor          text,
    answer         jsonb,
    waited_seconds double precision,
    fields         jsonb,
    detail         text
);
CREATE INDEX audit_at ON audit (at, id);
CREATE INDEX audit_thread ON audit (thread_id);
