-- A ledger of format 3 with its threads, as release 2.0 left them under format-3.yaml. Never edit this file.
CREATE SCHEMA sweeper;
CREATE FUNCTION sweeper.clock() RETURNS timestamp with time zone
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN RAISE 'the ledger has a newer format than this release knows; upgrade langgraph-sla-sweeper in this process'; END
$$;
CREATE FUNCTION sweeper.ledger_now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$SELECT statement_timestamp()$$;
CREATE TABLE sweeper.audit (
    id bigint NOT NULL,
    at timestamp with time zone NOT NULL,
    thread_id text,
    interrupt_id text,
    ordinal integer,
    policy text,
    policy_version text,
    action text NOT NULL,
    outcome text NOT NULL,
    actor text,
    answer jsonb,
    waited_seconds double precision,
    fields jsonb,
    detail text,
    via text,
    choice text,
    comment text,
    on_behalf_of text,
    shown jsonb,
    run_id text,
    sealed text
);
ALTER TABLE sweeper.audit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME sweeper.audit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE sweeper.claims (
    thread_id text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal integer NOT NULL,
    actor text,
    head text NOT NULL,
    claimed_at timestamp with time zone NOT NULL
);
CREATE TABLE sweeper.configurations (
    stamp text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    shared_since timestamp with time zone
);
CREATE TABLE sweeper.decisions (
    id text NOT NULL,
    thread_id text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal integer NOT NULL,
    author text NOT NULL,
    via text,
    actor text,
    choice text,
    means text NOT NULL,
    closes boolean NOT NULL,
    policy text,
    packed_order text,
    digest text,
    place jsonb NOT NULL,
    head text NOT NULL,
    state text NOT NULL,
    attempts integer NOT NULL,
    decided_at timestamp with time zone NOT NULL,
    moved_at timestamp with time zone NOT NULL,
    binding boolean NOT NULL,
    settled boolean NOT NULL,
    paused boolean NOT NULL,
    released_by text,
    detail text,
    check_at timestamp with time zone,
    alarm text,
    question text,
    approvers jsonb NOT NULL,
    principals jsonb NOT NULL,
    run_id text
);
CREATE TABLE sweeper.endings (
    ended_at timestamp with time zone NOT NULL,
    seconds double precision,
    outcome text NOT NULL,
    ending text NOT NULL,
    policy text,
    type text,
    assignee text,
    thread_id text,
    interrupt_id text,
    ordinal integer,
    since timestamp with time zone,
    target_at timestamp with time zone,
    actor text,
    fields jsonb,
    requester text,
    approvers text[],
    searched text GENERATED ALWAYS AS (lower((thread_id || COALESCE((fields)::text, ''::text)))) STORED COLLATE pg_catalog."C"
);
CREATE TABLE sweeper.guards (
    id text NOT NULL,
    name text NOT NULL,
    nodes jsonb NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE TABLE sweeper.incidents (
    thread_id text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal integer NOT NULL,
    receiver text NOT NULL,
    notice jsonb NOT NULL,
    is_taken boolean DEFAULT false NOT NULL
);
CREATE TABLE sweeper.ledger_migrations (
    version integer NOT NULL
);
CREATE TABLE sweeper.notices (
    id text NOT NULL,
    thread_id text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal integer NOT NULL,
    receiver text NOT NULL,
    action text NOT NULL,
    policy text NOT NULL,
    title text NOT NULL,
    data jsonb NOT NULL,
    due timestamp with time zone NOT NULL,
    queued_at timestamp with time zone NOT NULL,
    attempts integer NOT NULL,
    batch text,
    next_at timestamp with time zone,
    failed_at timestamp with time zone,
    detail text,
    finished text[],
    audience jsonb,
    may_decide boolean,
    is_listed boolean,
    series text
);
CREATE TABLE sweeper.permits (
    second timestamp with time zone NOT NULL,
    at timestamp with time zone NOT NULL,
    count integer NOT NULL
);
CREATE TABLE sweeper.policies (
    name text NOT NULL,
    version text,
    changed_at timestamp with time zone NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    halted text,
    failures integer DEFAULT 0 NOT NULL,
    proven boolean DEFAULT false NOT NULL,
    probe_until timestamp with time zone,
    text_version text
);
CREATE TABLE sweeper.policy_texts (
    version text NOT NULL,
    text text NOT NULL
);
CREATE TABLE sweeper.receivers (
    name text NOT NULL,
    free_at timestamp with time zone NOT NULL,
    resting text
);
CREATE TABLE sweeper.sources (
    address text NOT NULL,
    database text NOT NULL,
    schema text NOT NULL,
    table_id text NOT NULL,
    ledger text NOT NULL
);
CREATE TABLE sweeper.status (
    singleton boolean DEFAULT true NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    scanner text,
    scanner_until timestamp with time zone,
    scanned_at timestamp with time zone,
    next_scan_at timestamp with time zone,
    complete_at timestamp with time zone,
    breakpoint_nodes text[] DEFAULT '{}'::text[] NOT NULL,
    guard_seen_at timestamp with time zone,
    endings_since timestamp with time zone DEFAULT sweeper.ledger_now(),
    pruned_at timestamp with time zone,
    approver_policies jsonb,
    scan_progress jsonb,
    CONSTRAINT status_singleton_check CHECK (singleton)
);
CREATE TABLE sweeper.threads (
    thread_id text NOT NULL,
    revision bigint DEFAULT 1 NOT NULL,
    head text DEFAULT ''::text NOT NULL,
    fingerprint text DEFAULT ''::text NOT NULL,
    stamp text DEFAULT ''::text NOT NULL,
    watched boolean DEFAULT false NOT NULL,
    due timestamp with time zone,
    leased_by text,
    leased_until timestamp with time zone,
    hold_until timestamp with time zone,
    hold_reason text,
    updated_at timestamp with time zone DEFAULT sweeper.ledger_now() NOT NULL,
    hold_covers text[]
);
CREATE TABLE sweeper.trash (
    thread_id text NOT NULL,
    head text NOT NULL,
    removed_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    content bytea NOT NULL
);
ALTER TABLE ONLY sweeper.trash ALTER COLUMN content SET STORAGE EXTERNAL;
CREATE TABLE sweeper.waits (
    thread_id text NOT NULL,
    interrupt_id text NOT NULL,
    ordinal integer NOT NULL,
    place jsonb NOT NULL,
    state text NOT NULL,
    type text,
    node text,
    since timestamp with time zone NOT NULL,
    chain integer NOT NULL,
    policy text,
    policy_version text,
    assigned_at timestamp with time zone,
    fields jsonb NOT NULL,
    own_deadline timestamp with time zone,
    sent jsonb NOT NULL,
    notified_at timestamp with time zone,
    released_at timestamp with time zone,
    overdue_at timestamp with time zone,
    deadline timestamp with time zone,
    next_action text,
    next_at timestamp with time zone,
    final_due timestamp with time zone,
    recovering boolean NOT NULL,
    muted boolean NOT NULL,
    attempt jsonb,
    setback jsonb,
    cause text,
    detail text,
    advice text,
    assignees text[] DEFAULT '{}'::text[] NOT NULL,
    requester text,
    reassigned_at timestamp with time zone,
    escalated jsonb,
    extended_to timestamp with time zone,
    target_at timestamp with time zone,
    answer_due timestamp with time zone,
    asked jsonb DEFAULT '{}'::jsonb NOT NULL,
    is_revised boolean DEFAULT false NOT NULL,
    approvals jsonb DEFAULT '[]'::jsonb NOT NULL,
    staffing jsonb,
    reached jsonb DEFAULT '[]'::jsonb NOT NULL,
    told jsonb
);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-31 14:04:06.897187+00', 'pruned', '8b30692058e1f7ad8070ae834a6cceb4', 0, 'at-once', '2db77c3afc8f', 'reject', 'done', 'sweeper', '{"ok": false, "type": "transfer_approval", "timeout": true}', 1.985, '{"payload.amount": 5}', NULL, NULL, NULL, NULL, NULL, NULL, 'e855e4af-0390-4f05-96e1-259c192c622f', NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-31 14:04:06.968963+00', 'pruned', '8b30692058e1f7ad8070ae834a6cceb4', 0, 'at-once', '2db77c3afc8f', 'notify', 'sent', 'sweeper', NULL, 2.161, '{"payload.amount": 5}', 'to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-31 14:04:07.09249+00', NULL, NULL, NULL, NULL, NULL, 'prune', 'done', 'operator', NULL, NULL, NULL, '1 thread (6,415 bytes) moved to the trash, after 3000d without a run', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-31 14:04:07.174075+00', 'rejected', 'b6ed9de10f83e82550cb71ee5d3f3762', 0, 'at-once', '2db77c3afc8f', 'reject', 'done', 'sweeper', '{"ok": false, "type": "transfer_approval", "timeout": true}', 0.049, '{"payload.amount": 5}', NULL, NULL, NULL, NULL, NULL, NULL, '37709e41-47cb-438c-9eb1-2b0ae8220136', NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-31 14:04:07.188487+00', 'rejected', 'b6ed9de10f83e82550cb71ee5d3f3762', 0, 'at-once', '2db77c3afc8f', 'notify', 'sent', 'sweeper', NULL, 0.083, '{"payload.amount": 5}', 'to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-31 14:04:07.26886+00', 'answered', '9dc38ee8d82a0adb9774ac8053b9da94', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.066, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-31 14:04:07.346222+00', 'extended', 'cc384492bf4aff34f690d2a9b975b828', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.054, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-31 14:04:07.415553+00', 'replaced', '187da555340a2c513570a8d7013e2e53', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.05, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-31 14:04:07.485463+00', 'held', '9a57f482eb916f578b42fde3b6b22cc7', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.049, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-31 14:04:07.555189+00', 'reassigned', '0d14b0875252a63a3e5ccc7400371cc8', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.049, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (11, '2026-12-31 14:04:07.6238+00', 'queued', '282677605954ca174439e8acafeebf66', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.049, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (12, '2026-12-31 14:04:07.647488+00', 'answered', '9dc38ee8d82a0adb9774ac8053b9da94', 0, 'assigned', '159dfe9b8024', 'answer', 'answered', 'buyer-lead', '{"ok": true, "type": "transfer_approval"}', 0.445, '{"payload.amount": 500}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (13, '2026-12-31 14:04:07.766396+00', 'extended', 'cc384492bf4aff34f690d2a9b975b828', 0, 'assigned', '159dfe9b8024', 'extend', 'done', 'operator', NULL, 0.475, '{"payload.amount": 500}', 'by 1d, to 2036-11-09T14:04:07+00:00: a holiday', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (14, '2026-12-31 14:04:07.873358+00', 'held', NULL, NULL, NULL, NULL, 'hold', 'done', 'operator', NULL, NULL, NULL, 'a dispute', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (15, '2026-12-31 14:04:07.912212+00', 'replaced', '187da555340a2c513570a8d7013e2e53', 0, 'assigned', '159dfe9b8024', 'close', 'superseded', 'customer', NULL, 0.514, '{"payload.amount": 500}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (16, '2026-12-31 14:04:07.956321+00', 'replaced', '187da555340a2c513570a8d7013e2e53', 0, 'assigned', '159dfe9b8024', 'notify', 'sent', 'sweeper', NULL, 0.591, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (17, '2026-12-31 14:04:07.976151+00', 'counted', 'bf8cd0cf999a887550138a86f5f0f7c8', 0, 'large', 'b97d95e0a783', 'tell', 'sent', 'sweeper', NULL, 0.082, '{"payload.amount": 20000}', 'opened to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (18, '2026-12-31 14:04:07.98198+00', 'counted', 'bf8cd0cf999a887550138a86f5f0f7c8', 0, 'large', 'b97d95e0a783', 'answer', 'counted', 'deputy', NULL, 0.087, '{"payload.amount": 20000}', '1 of the 2 approvals that are needed', 'link', 'approve', 'as agreed', NULL, '{"payload.amount": 20000}', NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (19, '2026-12-31 14:04:08.036008+00', 'counted', 'bf8cd0cf999a887550138a86f5f0f7c8', 0, 'large', 'b97d95e0a783', 'tell', 'sent', 'sweeper', NULL, 0.141, '{"payload.amount": 20000}', 'changed to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (20, '2026-12-31 14:04:08.119751+00', 'reassigned', '0d14b0875252a63a3e5ccc7400371cc8', 0, 'assigned', '159dfe9b8024', 'reassign', 'done', 'operator', NULL, 0.614, '{"payload.amount": 500}', 'from buyer-lead to deputy: a holiday', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (21, '2026-12-31 14:04:08.15373+00', 'queued', '282677605954ca174439e8acafeebf66', 0, 'assigned', '159dfe9b8024', 'answer', 'answered', 'buyer-lead', '{"ok": true, "type": "transfer_approval"}', 0.579, '{"payload.amount": 500}', NULL, 'link', 'approve', 'as agreed', NULL, '{"link": "https://example.com/queued", "requester": "supplier", "payload.amount": 500}', NULL, NULL);
INSERT INTO sweeper.claims VALUES ('replaced', '187da555340a2c513570a8d7013e2e53', 0, 'customer', '1f205230-b4f6-61e7-8000-ca1c82f585db', '2026-12-31 14:04:07.879001+00');
INSERT INTO sweeper.configurations VALUES ('67f1e4a7998b', '2026-12-31 14:04:08.007374+00', NULL);
INSERT INTO sweeper.decisions VALUES ('20cf65450c9a4a0e8a05f2302fbab11f', 'answered', '9dc38ee8d82a0adb9774ac8053b9da94', 0, 'person', 'guard', 'buyer-lead', NULL, 'other', false, NULL, NULL, '3990dd5b1d9c216bc0124e78811b32db2fd77d68c98f304461b610426553fb52', '["", "1f205230-b369-665f-8000-39cba74c8485", "9b9b7d8e-4041-139a-cea9-f0d98679202a"]', '1f205230-b369-665f-8000-39cba74c8485', 'taken', 1, '2026-12-31 14:04:07.647488+00', '2026-12-31 14:04:07.680365+00', false, true, false, NULL, NULL, NULL, NULL, NULL, '[]', '[]', NULL);
INSERT INTO sweeper.decisions VALUES ('baa90bd0199443a38a365750d833eea3', 'pruned', '8b30692058e1f7ad8070ae834a6cceb4', 0, 'timeout', NULL, 'sweeper', NULL, 'reject', false, 'at-once', '{"thread_id": "pruned", "interrupt_id": "8b30692058e1f7ad8070ae834a6cceb4", "ordinal": 0, "means": "reject", "policy": "at-once", "graph": "transfer", "answer": {"type": "transfer_approval", "ok": false, "timeout": true}, "update": {"initiator": "sweeper"}, "never_run": ["pay"], "interrupt_before": ["tools"], "interrupt_after": [], "close": false, "max_attempts": 5, "repeatable": ["cancel"], "context": {"payee": "supplier"}, "tool_replies": null, "otherwise": null, "must_fit": false, "agent": "transfer", "identify_by": {"approve": ["payload.amount"]}, "shown": [], "tools": [], "run_id": "e855e4af-0390-4f05-96e1-259c192c622f", "closed_by": null, "reason": null, "person": null, "choice": null, "given_at": null, "shown_digest": null, "sealed": null}', NULL, '["", "1f205230-9c91-6d12-8000-0708cafa51a2", "5f9e1a3c-afa8-4af3-ef13-2b94fa6b1344"]', '1f205230-9c91-6d12-8000-0708cafa51a2', 'taken', 1, '2026-12-31 14:04:06.792151+00', '2026-12-31 14:04:06.886642+00', true, true, false, NULL, NULL, '2026-12-31 14:04:08.979858+00', NULL, NULL, '[]', '[]', 'e855e4af-0390-4f05-96e1-259c192c622f');
INSERT INTO sweeper.decisions VALUES ('d473cb51ead64288a2a335e9355bd249', 'rejected', 'b6ed9de10f83e82550cb71ee5d3f3762', 0, 'timeout', NULL, 'sweeper', NULL, 'reject', false, 'at-once', '{"thread_id": "rejected", "interrupt_id": "b6ed9de10f83e82550cb71ee5d3f3762", "ordinal": 0, "means": "reject", "policy": "at-once", "graph": "transfer", "answer": {"type": "transfer_approval", "ok": false, "timeout": true}, "update": {"initiator": "sweeper"}, "never_run": ["pay"], "interrupt_before": ["tools"], "interrupt_after": [], "close": false, "max_attempts": 5, "repeatable": ["cancel"], "context": {"payee": "supplier"}, "tool_replies": null, "otherwise": null, "must_fit": false, "agent": "transfer", "identify_by": {"approve": ["payload.amount"]}, "shown": [], "tools": [], "run_id": "37709e41-47cb-438c-9eb1-2b0ae8220136", "closed_by": null, "reason": null, "person": null, "choice": null, "given_at": null, "shown_digest": null, "sealed": null}', NULL, '["", "1f205230-b27b-616c-8000-8c44f5721b1f", "8ec62a96-2c3f-dbb4-ae64-c65b0e07a89c"]', '1f205230-b27b-616c-8000-8c44f5721b1f', 'taken', 1, '2026-12-31 14:04:07.154028+00', '2026-12-31 14:04:07.1676+00', true, true, false, NULL, NULL, '2026-12-31 14:04:08.6989+00', NULL, NULL, '[]', '[]', '37709e41-47cb-438c-9eb1-2b0ae8220136');
INSERT INTO sweeper.decisions VALUES ('96466af9304e4423bfcd856bde118115', 'queued', '282677605954ca174439e8acafeebf66', 0, 'person', 'link', 'buyer-lead', 'approve', 'approve', false, 'assigned', '{"thread_id": "queued", "interrupt_id": "282677605954ca174439e8acafeebf66", "ordinal": 0, "means": "approve", "policy": "assigned", "graph": "transfer", "answer": {"type": "transfer_approval", "ok": true}, "update": null, "never_run": [], "interrupt_before": ["tools"], "interrupt_after": [], "close": false, "max_attempts": 5, "repeatable": ["cancel"], "context": {"payee": "supplier"}, "tool_replies": null, "otherwise": null, "must_fit": false, "agent": "transfer", "identify_by": null, "shown": ["payload.amount"], "tools": [], "run_id": null, "closed_by": null, "reason": null, "person": "buyer-lead", "choice": "approve", "given_at": "2026-12-31T14:04:08.153730+00:00", "shown_digest": "b3000b627b85", "sealed": null}', NULL, '["", "1f205230-b6f4-6f3a-8000-388b403725a8", "0d4c07cc-f2e9-dc92-24fd-d7e32249da65"]', '1f205230-b6f4-6f3a-8000-388b403725a8', 'queued', 0, '2026-12-31 14:04:08.15373+00', '2026-12-31 14:04:08.15373+00', true, false, false, NULL, NULL, NULL, NULL, NULL, '["buyer-lead"]', '[]', NULL);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:04:06.792151+00', 1.985, 'timed_out', 'rejected', 'at-once', 'transfer_approval', NULL, 'pruned', '8b30692058e1f7ad8070ae834a6cceb4', 0, '2026-12-31 14:04:04.80759+00', '2026-12-31 14:04:04.80759+00', 'sweeper', '{"payload.amount": 5}', NULL, NULL, DEFAULT);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:04:07.154028+00', 0.049, 'timed_out', 'rejected', 'at-once', 'transfer_approval', NULL, 'rejected', 'b6ed9de10f83e82550cb71ee5d3f3762', 0, '2026-12-31 14:04:07.105149+00', '2026-12-31 14:04:07.105149+00', 'sweeper', '{"payload.amount": 5}', NULL, NULL, DEFAULT);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:04:07.647488+00', 0.445, 'met', 'answered', 'assigned', 'transfer_approval', 'buyer-lead', 'answered', '9dc38ee8d82a0adb9774ac8053b9da94', 0, '2026-12-31 14:04:07.202752+00', '2035-03-19 14:04:07.202752+00', 'buyer-lead', '{"payload.amount": 500}', 'supplier', NULL, DEFAULT);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:04:07.879001+00', 0.514, 'other', 'superseded', 'assigned', 'transfer_approval', 'buyer-lead', 'replaced', '187da555340a2c513570a8d7013e2e53', 0, '2026-12-31 14:04:07.365257+00', '2035-03-19 14:04:07.365257+00', 'customer', '{"payload.amount": 500}', 'supplier', NULL, DEFAULT);
INSERT INTO sweeper.guards VALUES ('56be7867d95920d7b61c2885960f11e1', 'LangGraph', '["__start__", "approve", "cancel", "pay"]', '2026-12-31 14:04:04.801026+00');
INSERT INTO sweeper.ledger_migrations VALUES (1);
INSERT INTO sweeper.ledger_migrations VALUES (2);
INSERT INTO sweeper.ledger_migrations VALUES (3);
INSERT INTO sweeper.notices VALUES ('msg_0a0e5452fe914047941e6c5540e5d69b', 'reassigned', '0d14b0875252a63a3e5ccc7400371cc8', 0, 'hook', 'remind', 'assigned', 'Assigned to you: transfer_approval', '{"to": null, "text": "Assigned to you: transfer_approval on thread reassigned has waited 1s for an answer.\nIf nobody answers, it will be approved in 3599d 23h, on Sat 2036-11-08 14:04 UTC.\namount: 500\nhttps://example.com/reassigned", "since": "2026-12-31T14:04:07.506210+00:00", "fields": {"payload.amount": 500}, "policy": "assigned", "wait_id": "0d14b0875252a63a3e5ccc7400371cc8-0", "deadline": "2036-11-08T14:04:07.506210+00:00", "thread_id": "reassigned", "interrupt_id": "0d14b0875252a63a3e5ccc7400371cc8", "translations": {"zh": ["已分配给你: transfer_approval", "已分配给你：transfer_approval（编号 reassigned） 已等待1秒钟，尚未处理。\n如果无人处理，将在10年后（周六 2036-11-08 14:04 UTC）自动批准。\namount: 500\nhttps://example.com/reassigned"]}, "interrupt_type": "transfer_approval"}', '2026-12-31 14:04:08.138123+00', '2026-12-31 14:04:08.138123+00', 0, NULL, '2026-12-31 14:04:08.138123+00', NULL, NULL, NULL, '{"but": [], "named": [], "roles": ["assignee"], "assignee": ["deputy"], "requester": "supplier"}', NULL, NULL, NULL);
INSERT INTO sweeper.permits VALUES ('2026-12-31 14:04:06+00', '2026-12-31 14:04:06.782344+00', 1);
INSERT INTO sweeper.permits VALUES ('2026-12-31 14:04:07+00', '2026-12-31 14:04:07.152529+00', 1);
INSERT INTO sweeper.policies VALUES ('assigned', '63fd7f8c991a', '2026-12-31 14:04:06.683095+00', false, NULL, 0, false, NULL, '159dfe9b8024');
INSERT INTO sweeper.policies VALUES ('breakpoints', '6cd75faf619d', '2026-12-31 14:04:06.683095+00', false, NULL, 0, false, NULL, '3284325cd4ba');
INSERT INTO sweeper.policies VALUES ('large', '500b1f26bfa3', '2026-12-31 14:04:06.683095+00', false, NULL, 0, false, NULL, 'b97d95e0a783');
INSERT INTO sweeper.policies VALUES ('at-once', '67be73500e02', '2026-12-31 14:04:06.683095+00', false, NULL, 0, true, NULL, '2db77c3afc8f');
INSERT INTO sweeper.policy_texts VALUES ('159dfe9b8024', 'policies:
- name: assigned
  match:
    type:
    - transfer_approval
    node: approve
    state.payee:
      exists: true
    metadata.tenant:
      not: other
  graph: transfer
  show:
  - payload.amount
  link: https://example.com/{{ thread_id }}
  assignee: buyer-lead
  requester: ''{{ state.payee }}''
  target: 3000d
  choices:
    approve:
      answer:
        type: ''{{ type }}''
        ok: true
      label: Pay
    decline:
      means: reject
      answer:
        type: ''{{ type }}''
        ok: false
      never_run:
      - pay
    change:
      means: approve
      ask:
        amount:
          kind: number
          min: 0
          max: ''{{ payload.amount }}''
        why: text
      answer:
        ok: true
        amount: ''{{ input.amount }}''
        why: ''{{ input.why }}''
  steps:
  - after: 0s
    action: remind
    notify: hook
    to: assignee
    title: ''{{ type }}''
    message: ''{{ age }}''
  - after: 100%
    action: escalate
    notify:
    - chat
    to:
    - assignee
    - manager
    every: 1d
    times: 2
  - after: 3600d
    action: approve
    answer:
      ok: true
    min_notice: 1h
');
INSERT INTO sweeper.policy_texts VALUES ('2db77c3afc8f', 'policies:
- name: at-once
  match:
    type: transfer_*
    payload.amount:
      gt: 0
      lte: 10
  graph:
  - transfer
  - remote
  show:
  - payload.amount
  identify_by:
  - payload.amount
  steps:
  - after: 0s
    action: reject
    preset: timeout
    never_run:
    - pay
    otherwise: close
    update:
      initiator: sweeper
    notify: hook
');
INSERT INTO sweeper.policy_texts VALUES ('3284325cd4ba', 'policies:
- name: breakpoints
  match:
    type: breakpoint
    node: tools
    tool: refund
    tool_calls.*.args.amount:
      gte: 1
      lt: 2
    tool_calls.any.name: refund
  graph: remote
  calendar: office
  deadline_from: state.expires_at
  steps:
  - after: 8h
    action: expire
    close: true
    min_notice: none
    update:
      messages: ''{{ tool_calls | tool_messages }}''
calendars:
  office:
    timezone: Europe/Berlin
    hours:
    - 09:00-12:00
    - 13:00-17:00
    days:
    - mon-thu
    - fri
    holidays: DE-BE
    days_on:
    - ''2030-01-05''
    days_off:
    - ''2030-01-07''
');
INSERT INTO sweeper.policy_texts VALUES ('b97d95e0a783', 'policies:
- name: large
  match:
    type: transfer_approval
    payload.amount:
      gte: 10000
  graph: transfer
  show:
  - payload.amount
  assignee:
  - finance
  needs: 2
  distinct: true
  help: Ask the director for more time.
  never_run:
  - pay
  choices:
    approve:
      answer:
        type: ''{{ type }}''
        ok: true
    reject:
      answer:
        type: ''{{ type }}''
        ok: false
  tell:
  - when:
    - opened
    - changed
    - decided
    - failed
    - ended
    notify: hook
');
INSERT INTO sweeper.receivers VALUES ('hook', '2026-12-31 14:04:08.049011+00', NULL);
INSERT INTO sweeper.sources VALUES ('db.example.com:5432/agent', '7725465922015724982/20281', 'public', '20287', '7725465922015724982/20281/20323');
INSERT INTO sweeper.status VALUES (true, false, NULL, NULL, '2026-12-31 14:04:08.018833+00', '2026-12-31 14:04:38.018833+00', '2026-12-31 14:04:08.01011+00', '{tools}', '2026-12-31 14:04:04.801026+00', '2026-12-31 14:04:04.67335+00', NULL, '[["large"], "67f1e4a7998b"]', NULL);
INSERT INTO sweeper.threads VALUES ('pruned', 8, '1f205230-b060-61cc-8002-8fa184f11db7', '0:0:1:1f205230-b060-61cc-8002-8fa184f11db7', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:04:06.905111+00', NULL);
INSERT INTO sweeper.threads VALUES ('rejected', 8, '1f205230-b30e-6329-8002-05a193fabb77', '0:0:1:1f205230-b30e-6329-8002-05a193fabb77', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:04:07.179033+00', NULL);
INSERT INTO sweeper.threads VALUES ('extended', 6, '1f205230-b442-6adc-8000-51958f0341fa', '1:63161:1:1f205230-b442-6adc-8000-51958f0341fa', '67f1e4a7998bb6b67a56aa9c', true, '2035-03-19 14:04:07.291758+00', NULL, NULL, NULL, NULL, '2026-12-31 14:04:07.791019+00', NULL);
INSERT INTO sweeper.threads VALUES ('answered', 7, '1f205230-b7ee-6b42-8002-24e4643bb109', '0:0:1:1f205230-b7ee-6b42-8002-24e4643bb109', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:04:07.918069+00', NULL);
INSERT INTO sweeper.threads VALUES ('replaced', 6, '1f205230-b9f1-6c64-8000-ab8d47891052', '0:0:1:1f205230-b9f1-6c64-8000-ab8d47891052', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:04:07.918069+00', NULL);
INSERT INTO sweeper.threads VALUES ('held', 6, '1f205230-b5a4-64c8-8000-3f1eb03ae6ed', '1:63203:1:1f205230-b5a4-64c8-8000-3f1eb03ae6ed', '67f1e4a7998bb6b67a56aa9c', true, '2035-03-19 14:04:07.873358+00', NULL, NULL, '2035-03-19 14:04:07.873358+00', 'a dispute', '2026-12-31 14:04:07.94883+00', '{9a57f482eb916f578b42fde3b6b22cc7/0}');
INSERT INTO sweeper.threads VALUES ('counted', 4, '1f205230-ba02-6635-8000-3e08accf0604', '1:63276:1:1f205230-ba02-6635-8000-3e08accf0604', '67f1e4a7998bb6b67a56aa9c', true, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:04:08.027954+00', NULL);
INSERT INTO sweeper.threads VALUES ('reassigned', 6, '1f205230-b64e-63d0-8000-78f1566787ac', '1:63224:1:1f205230-b64e-63d0-8000-78f1566787ac', '67f1e4a7998bb6b67a56aa9c', true, '2035-03-19 14:04:07.50621+00', NULL, NULL, NULL, NULL, '2026-12-31 14:04:08.144619+00', NULL);
INSERT INTO sweeper.threads VALUES ('queued', 6, '1f205230-b6f4-6f3a-8000-388b403725a8', '1:63244:1:1f205230-b6f4-6f3a-8000-388b403725a8', '67f1e4a7998bb6b67a56aa9c', true, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:04:08.190828+00', NULL);
INSERT INTO sweeper.trash VALUES ('pruned', '1f205230-b060-61cc-8002-8fa184f11db7', '2026-12-31 14:04:07.090182+00', '2036-12-28 14:04:07.090182+00', '\x7801ed59db6edb3810fd1543af6b767997e8efd8b73830288a6adcda9220cbd90641f6dbf750b62cabf53dc6362d3609029926879c99337386a3073a7e8d9aa7dadb6c36cfa24954d5ebc267d138724fde7dadca79d1cc8a15be180eb57359cea9e28212e3124fb4e08ea4799e9354384953cd599a5b2cab6ced21654f60585dac178b71d4bc54be7bee274493d7e8399a8ce4781485b9a3e8b2ad465183a38e224e594218254cfcc5e484e24f7f3289949cff41e984d208729f7dbd9a97c56ab6f2bec0a2d768369b17d5ba99cdc2a7b737cc714fb628fc62f66c176b1f24bf0e46b712b68b578dad378b237afa877da29f62a394d22cd152282a651404afabcc363e83a5da6dc3860f385527f8f16d1c2d7d6331c9060bad1a5f610a6158ba2ad7b5832561afa04350b0f1852d9a30549475f31486369ed828f2f6f6387eb893f70d233a639c24d09bd09826cee65631cb8f7aff4287de828f1387b9273e60cede351bf8748e82c94f03801e44c0005b3bc4c1692fbef5ec6a5d558bb9af8327edb25cb7ce55f890d6b6704f93a69cd8aaaacbe7303b84d740e03e587722cf1c9303a822014ee35889840b80351eec7e4ecf6302f62d77ab8c435adf24eb68e86d8d7cd0c218dc58f14854524ce883725196d57f1a93295509d1ceb910938cf8cc3ba99594397317c5e48920ba3e264f1ee67d31d903fef56018dc0c882119c099fb900d5cf1ce606f25825c7d5dafab2de7f4a1fe2bc7e5bc983773db9475a09e338a88c0844cc44a734d19e7b169f3cbfd427b9002afc9a9e5ba71e5b2cdbbcd7c0952c64088e08176abbfbdaf3609b93fb24332f68b0f9f82f7143ce324092725428a441b147b8c696e4430c53531708c0806e63c738eb360d959fe1cec8e69d43bb1cf2b37c93a4a29fd0edbc3c28e9d278e304928ef5094b7e5f928f2a0632f6d4ea83094c89c2a62b467842be398e14e739e07e75ccd3d61cd06ceb31b76dbae0ca112020591ff3a8dac076c2c58c8a7f24f3ac5e8c334aafd17ef9a29ce88090d29112cd3e8f12dba5f3d9a524d89661bee43519a5b9680f8589622b96c6be0ef6f237d3d7a92ac6ee1be1387791ff7ede0be4f7dbbc19b71db437f5f6e3f7a4ef0c1500f01f13fa5de643a58eeae59f2bd9ebc3ba5aed6cba5ad5f42d228ca6654d97986fb4b9996d9cbc816484ab5cf46f3621492cb510a1e9cea43dd75baf47ebe1a3a464b7b063a43912a50b531261149cc9588058de5af4dd5c734ea89f4723c1fb4ef51aaeeac7e849639e2f206a2dcf5692ebc127e085a66573509dbe6153a867d7d38eeba6d183d83e0439d91ae4d182d579f2bebbe82c5d3459942d874fa2de1566ba6339de316e16349955531d52c365a69659318b78b183d29ed3446621e85be17bf4aa15d23f49aae6763575f372dd584a61cf71b5cc5636748cea52068966544598e52c53969686893ceb36fd18486c66b67c0aeffb0ad3a0eaa4f1596b67b55164dbe49f4cf6c56d5fe33ba9655e8b08e7a2f7c68c5d9bee29bceca49b71f70ec6f6107be6f871f93dcce26a1bf3788839f0183935da21dfe556e3cb3c21134851382bb8b203e6782f0d4c8dcea9409f4bfb7f827625fff5031f61d929dee87d280612e3682e26a6a73843ad35ec7685b722402aa138ec480de02450210d648dc9862b4c3628edf901c64229034421a7148222a915676f353862748c10aa17558a3f22013bf1c29a75d735d02b2162b0da4a590e42011529105a8c5a89699e114376d2e84a0420b2370e51668be6a2598d622c6497013c718b81dcff80633a566381ca64312c7952bc70ed014fae6edb995cab19fd0908244c91c5e809ccc191da5de31635c06958e1c4878f8ee5ff75d079541aaec2be49328b131ac12076268b110de4fece7ce7b72c3650a5f151b72181bb54789e2f1baeaa4ca8601dcd7c119c0d6a9e33096042433980bdc1a4b87aecfc05cdf53cd4f83cd35561c104d579b9fb4a0353b3b48846c6b8bdfc11247a8a66b4c7555c7b54c7377149ce9c8ec7806b71ecd985224515ce3bd871624572623e88bf938668a191b10fc639dd555fa275180c41c48258f250fd5240bc95a584ec318aabb5c8360f0a9258a9062420ad6988b791e2bb6917406375bdbbf3dfe0b0553b101');
INSERT INTO sweeper.waits VALUES ('extended', 'cc384492bf4aff34f690d2a9b975b828', 0, '["", "1f205230-b442-6adc-8000-51958f0341fa", "f90e3940-968e-f990-f847-687afca91b7a"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:04:07.291758+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:04:07.311282Z", "count": 1}}', '2026-12-31 14:04:07.34762+00', NULL, '2026-12-31 14:04:07.291758+00', '2036-11-09 14:04:07.291758+00', 'escalate', '2035-03-19 14:04:07.291758+00', '2036-11-09 14:04:07.291758+00', false, false, NULL, NULL, NULL, NULL, NULL, '{buyer-lead}', 'supplier', NULL, NULL, '2036-11-09 14:04:07.291758+00', '2035-03-19 14:04:07.291758+00', NULL, '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": ["buyer-lead"], "former": null, "present": ["buyer-lead"], "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "extended"}, "state": "b1360e578e15", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('held', '9a57f482eb916f578b42fde3b6b22cc7', 0, '["", "1f205230-b5a4-64c8-8000-3f1eb03ae6ed", "24e152cf-cac3-5b01-a234-a5c4a5305ba9"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:04:07.436603+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:04:07.454509Z", "count": 1}}', '2026-12-31 14:04:07.486823+00', NULL, '2026-12-31 14:04:07.436603+00', '2036-11-08 14:04:07.436603+00', 'escalate', '2035-03-19 14:04:07.873358+00', '2036-11-08 14:04:07.436603+00', false, false, NULL, NULL, NULL, NULL, NULL, '{buyer-lead}', 'supplier', NULL, NULL, NULL, '2035-03-19 14:04:07.436603+00', NULL, '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": ["buyer-lead"], "former": null, "present": ["buyer-lead"], "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "held"}, "state": "e32e67c39d74", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('reassigned', '0d14b0875252a63a3e5ccc7400371cc8', 0, '["", "1f205230-b64e-63d0-8000-78f1566787ac", "34971c90-6276-147b-ad9e-66024b350c7f"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:04:07.50621+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:04:07.523984Z", "count": 1}}', '2026-12-31 14:04:07.556522+00', NULL, '2026-12-31 14:04:07.50621+00', '2036-11-08 14:04:07.50621+00', 'escalate', '2035-03-19 14:04:07.50621+00', '2036-11-08 14:04:07.50621+00', false, false, NULL, NULL, NULL, NULL, NULL, '{deputy}', 'supplier', '2026-12-31 14:04:08.119751+00', NULL, NULL, '2035-03-19 14:04:07.50621+00', NULL, '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": null, "former": null, "present": null, "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead", "deputy"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "reassigned"}, "state": "91f9d65e8604", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('queued', '282677605954ca174439e8acafeebf66', 0, '["", "1f205230-b6f4-6f3a-8000-388b403725a8", "0d4c07cc-f2e9-dc92-24fd-d7e32249da65"]', 'in_flight', 'transfer_approval', 'approve', '2026-12-31 14:04:07.574495+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:04:07.592030Z", "count": 1}}', '2026-12-31 14:04:07.625271+00', NULL, '2026-12-31 14:04:07.574495+00', '2036-11-08 14:04:07.574495+00', NULL, NULL, NULL, true, false, NULL, NULL, NULL, NULL, NULL, '{buyer-lead}', 'supplier', NULL, NULL, NULL, '2035-03-19 14:04:07.574495+00', '2026-12-31 14:04:08.15373+00', '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": ["buyer-lead"], "former": null, "present": ["buyer-lead"], "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "queued"}, "state": "f817212fc525", "choice": null, "decision": "96466af9304e4423bfcd856bde118115", "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('counted', 'bf8cd0cf999a887550138a86f5f0f7c8', 0, '["", "1f205230-ba02-6635-8000-3e08accf0604", "5f1d2444-6522-9426-7d4b-39adbe5f1d72"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:04:07.894572+00', 0, 'large', 'b97d95e0a783', NULL, '{"payload.amount": 20000}', NULL, '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, NULL, NULL, '{finance}', NULL, NULL, NULL, NULL, NULL, NULL, '{"payload.amount": "36320a89a0ec"}', false, '[{"at": "2026-12-31T14:04:07.981980Z", "choice": "approve", "digest": "89845ee738a5", "needed": 2, "person": "deputy", "values": "{}", "is_listed": true, "is_sealed": false, "principal": "deputy", "by_operator": false}]', '{"team": ["buyer-lead", "deputy"], "former": null, "present": ["buyer-lead", "deputy"], "problem": null}', '[]', '{"actor": null, "facts": {"type": "transfer_approval"}, "state": "7d6248d948c4", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": ["hook"]}');
SELECT pg_catalog.setval('sweeper.audit_id_seq', 21, true);
ALTER TABLE ONLY sweeper.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sweeper.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (thread_id, interrupt_id, ordinal);
ALTER TABLE ONLY sweeper.configurations
    ADD CONSTRAINT configurations_pkey PRIMARY KEY (stamp);
ALTER TABLE ONLY sweeper.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sweeper.guards
    ADD CONSTRAINT guards_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sweeper.incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (thread_id, interrupt_id, ordinal, receiver);
ALTER TABLE ONLY sweeper.ledger_migrations
    ADD CONSTRAINT ledger_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY sweeper.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY sweeper.permits
    ADD CONSTRAINT permits_pkey PRIMARY KEY (second);
ALTER TABLE ONLY sweeper.policies
    ADD CONSTRAINT policies_pkey PRIMARY KEY (name);
ALTER TABLE ONLY sweeper.policy_texts
    ADD CONSTRAINT policy_texts_pkey PRIMARY KEY (version);
ALTER TABLE ONLY sweeper.receivers
    ADD CONSTRAINT receivers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY sweeper.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (address);
ALTER TABLE ONLY sweeper.status
    ADD CONSTRAINT status_pkey PRIMARY KEY (singleton);
ALTER TABLE ONLY sweeper.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (thread_id);
ALTER TABLE ONLY sweeper.trash
    ADD CONSTRAINT trash_pkey PRIMARY KEY (thread_id, head);
ALTER TABLE ONLY sweeper.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (thread_id, interrupt_id, ordinal);
CREATE INDEX audit_at ON sweeper.audit USING btree (at, id);
CREATE INDEX audit_thread ON sweeper.audit USING btree (thread_id);
CREATE INDEX closings_ended_at ON sweeper.endings USING btree (ended_at);
CREATE UNIQUE INDEX closings_wait ON sweeper.endings USING btree (thread_id, interrupt_id, ordinal) WHERE (thread_id IS NOT NULL);
CREATE INDEX decisions_check_at ON sweeper.decisions USING btree (check_at) WHERE (check_at IS NOT NULL);
CREATE INDEX decisions_open ON sweeper.decisions USING btree (thread_id) WHERE ((alarm IS NOT NULL) OR (NOT settled));
CREATE UNIQUE INDEX decisions_standing ON sweeper.decisions USING btree (thread_id, interrupt_id, ordinal) WHERE (state <> ALL (ARRAY['withdrawn'::text, 'superseded'::text]));
CREATE INDEX decisions_thread ON sweeper.decisions USING btree (thread_id);
CREATE INDEX notices_failed ON sweeper.notices USING btree (failed_at) WHERE (failed_at IS NOT NULL);
CREATE INDEX notices_next_at ON sweeper.notices USING btree (receiver, next_at) WHERE (next_at IS NOT NULL);
CREATE UNIQUE INDEX notices_series ON sweeper.notices USING btree (series) WHERE ((series IS NOT NULL) AND (next_at IS NOT NULL));
CREATE INDEX threads_due ON sweeper.threads USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX threads_held ON sweeper.threads USING btree (hold_until) WHERE (hold_until IS NOT NULL);
CREATE INDEX threads_watched ON sweeper.threads USING btree (thread_id) WHERE watched;
CREATE INDEX trash_removed_at ON sweeper.trash USING btree (removed_at);
CREATE INDEX waits_answer_due ON sweeper.waits USING btree (answer_due) WHERE (answer_due IS NOT NULL);
CREATE INDEX waits_deadline ON sweeper.waits USING btree (deadline, since);
CREATE INDEX waits_final_due ON sweeper.waits USING btree (policy, recovering, final_due) WHERE (final_due IS NOT NULL);
INSERT INTO public.checkpoint_blobs VALUES ('rejected', '', '__start__', '00000000000000000000000000000001.0.9972106493764965', 'msgpack', '\x82a6616d6f756e7405a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('answered', '', '__start__', '00000000000000000000000000000001.0.3622095015933069', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('extended', '', '__start__', '00000000000000000000000000000001.0.14444898323016175', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('replaced', '', '__start__', '00000000000000000000000000000001.0.44702544190951055', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('held', '', '__start__', '00000000000000000000000000000001.0.9161844694299169', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('reassigned', '', '__start__', '00000000000000000000000000000001.0.5494665687272214', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('queued', '', '__start__', '00000000000000000000000000000001.0.3488218403289962', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('counted', '', '__start__', '00000000000000000000000000000001.0.16229560388265474', 'msgpack', '\x82a6616d6f756e74cd4e20a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b278-63a9-bfff-780393ba74cf', '7b5b22fe-b353-3133-54dc-e365f1e7aaeb', 0, 'amount', 'msgpack', '\x05', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b278-63a9-bfff-780393ba74cf', '7b5b22fe-b353-3133-54dc-e365f1e7aaeb', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b278-63a9-bfff-780393ba74cf', '7b5b22fe-b353-3133-54dc-e365f1e7aaeb', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b27b-616c-8000-8c44f5721b1f', '8ec62a96-2c3f-dbb4-ae64-c65b0e07a89c', -3, '__interrupt__', 'msgpack', '\x91c7930293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e7405a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9206236656439646531306638336538323535306362373165653564336633373632af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b27b-616c-8000-8c44f5721b1f', '00000000-0000-0000-0000-000000000000', 0, 'initiator', 'msgpack', '\xa773776565706572', '');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b27b-616c-8000-8c44f5721b1f', '8ec62a96-2c3f-dbb4-ae64-c65b0e07a89c', -4, '__resume__', 'msgpack', '\x9183a474797065b17472616e736665725f617070726f76616ca26f6bc2a774696d656f7574c3', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b27b-616c-8000-8c44f5721b1f', '8ec62a96-2c3f-dbb4-ae64-c65b0e07a89c', 1, 'outcome', 'msgpack', '\xa974696d65645f6f7574', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b27b-616c-8000-8c44f5721b1f', '8ec62a96-2c3f-dbb4-ae64-c65b0e07a89c', 2, 'branch:to:cancel', 'null', '\x', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f205230-b308-648d-8001-41c570f5825d', '4e6cfc69-8ba6-edce-2ca9-dcc6eefde55e', 0, 'summary', 'msgpack', '\xd9216e6f7420706169643a206e6f626f647920616e73776572656420696e2074696d65', '~__pregel_pull, cancel');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b364-6a37-bfff-f4e48598b15e', '66f9bd31-ab42-aeee-e4fa-deb27991b002', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b364-6a37-bfff-f4e48598b15e', '66f9bd31-ab42-aeee-e4fa-deb27991b002', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b364-6a37-bfff-f4e48598b15e', '66f9bd31-ab42-aeee-e4fa-deb27991b002', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b369-665f-8000-39cba74c8485', '9b9b7d8e-4041-139a-cea9-f0d98679202a', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203964633338656538643832613061646239373734616338303533623964613934af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f205230-b43f-6e84-bfff-a38e8ee0f461', '6ca10572-12ab-0fc2-526d-55b15c43eba6', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f205230-b43f-6e84-bfff-a38e8ee0f461', '6ca10572-12ab-0fc2-526d-55b15c43eba6', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f205230-b43f-6e84-bfff-a38e8ee0f461', '6ca10572-12ab-0fc2-526d-55b15c43eba6', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f205230-b442-6adc-8000-51958f0341fa', 'f90e3940-968e-f990-f847-687afca91b7a', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9206363333834343932626634616666333466363930643261396239373562383238af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f205230-b4f3-6b50-bfff-1783d531503b', 'f549ef74-b4db-2aca-99b0-55626fcf566c', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f205230-b4f3-6b50-bfff-1783d531503b', 'f549ef74-b4db-2aca-99b0-55626fcf566c', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f205230-b4f3-6b50-bfff-1783d531503b', 'f549ef74-b4db-2aca-99b0-55626fcf566c', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f205230-b4f6-61e7-8000-ca1c82f585db', '30c03a31-e812-3a38-9260-59cc701c70cf', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203138376461353535333430613263353133353730613864373031336532653533af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f205230-b5a2-60c9-bfff-6de8cd7de1c9', '13cfa28c-282b-2bf7-1942-0fb4ca030a20', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f205230-b5a2-60c9-bfff-6de8cd7de1c9', '13cfa28c-282b-2bf7-1942-0fb4ca030a20', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f205230-b5a2-60c9-bfff-6de8cd7de1c9', '13cfa28c-282b-2bf7-1942-0fb4ca030a20', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f205230-b5a4-64c8-8000-3f1eb03ae6ed', '24e152cf-cac3-5b01-a234-a5c4a5305ba9', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203961353766343832656239313666353738623432666465336236623232636337af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f205230-b64b-65b9-bfff-b48f1491078a', '0cfad727-234e-a932-6a03-063e0b03fc73', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f205230-b64b-65b9-bfff-b48f1491078a', '0cfad727-234e-a932-6a03-063e0b03fc73', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f205230-b64b-65b9-bfff-b48f1491078a', '0cfad727-234e-a932-6a03-063e0b03fc73', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f205230-b64e-63d0-8000-78f1566787ac', '34971c90-6276-147b-ad9e-66024b350c7f', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203064313462303837353235326136336133653563636337343030333731636338af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f205230-b6f2-66f3-bfff-692ca6497b0d', 'cae3fe44-d386-a4ab-7558-c1394e0fe0ca', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f205230-b6f2-66f3-bfff-692ca6497b0d', 'cae3fe44-d386-a4ab-7558-c1394e0fe0ca', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f205230-b6f2-66f3-bfff-692ca6497b0d', 'cae3fe44-d386-a4ab-7558-c1394e0fe0ca', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f205230-b6f4-6f3a-8000-388b403725a8', '0d4c07cc-f2e9-dc92-24fd-d7e32249da65', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203238323637373630353935346361313734343339653861636166656562663636af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b369-665f-8000-39cba74c8485', '00000000-0000-0000-0000-000000000000', -4, '__resume__', 'msgpack', '\x82a474797065b17472616e736665725f617070726f76616ca26f6bc3', '');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b369-665f-8000-39cba74c8485', '9b9b7d8e-4041-139a-cea9-f0d98679202a', -4, '__resume__', 'msgpack', '\x9182a474797065b17472616e736665725f617070726f76616ca26f6bc3', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b369-665f-8000-39cba74c8485', '9b9b7d8e-4041-139a-cea9-f0d98679202a', 1, 'outcome', 'msgpack', '\xa8617070726f766564', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b369-665f-8000-39cba74c8485', '9b9b7d8e-4041-139a-cea9-f0d98679202a', 2, 'branch:to:pay', 'null', '\x', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f205230-b7eb-6e5f-8001-876951b5a40d', '83f74d16-e7b0-60ea-731d-e8615d4c617f', 0, 'summary', 'msgpack', '\xb4706169642035303020746f20737570706c696572', '~__pregel_pull, pay');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f205230-b9ff-6ae4-bfff-3af09b662378', '2df58f8e-171d-cf1f-cb90-f3feadfc169c', 0, 'amount', 'msgpack', '\xcd4e20', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f205230-b9ff-6ae4-bfff-3af09b662378', '2df58f8e-171d-cf1f-cb90-f3feadfc169c', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f205230-b9ff-6ae4-bfff-3af09b662378', '2df58f8e-171d-cf1f-cb90-f3feadfc169c', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f205230-ba02-6635-8000-3e08accf0604', '5f1d2444-6522-9426-7d4b-39adbe5f1d72', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd4e20a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9206266386364306366393939613838373535303133386138366635663066376338af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoints VALUES ('extended', '', '1f205230-b43f-6e84-bfff-a38e8ee0f461', NULL, NULL, '{"v": 4, "id": "1f205230-b43f-6e84-bfff-a38e8ee0f461", "ts": "2026-12-31T14:04:07.290626+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.14444898323016175"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('extended', '', '1f205230-b442-6adc-8000-51958f0341fa', '1f205230-b43f-6e84-bfff-a38e8ee0f461', NULL, '{"v": 4, "id": "1f205230-b442-6adc-8000-51958f0341fa", "ts": "2026-12-31T14:04:07.291758+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.14444898323016175"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.4562508166553354", "amount": "00000000000000000000000000000002.0.4562508166553354", "__start__": "00000000000000000000000000000002.0.4562508166553354", "branch:to:approve": "00000000000000000000000000000002.0.4562508166553354"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f205230-b278-63a9-bfff-780393ba74cf', NULL, NULL, '{"v": 4, "id": "1f205230-b278-63a9-bfff-780393ba74cf", "ts": "2026-12-31T14:04:07.103981+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.9972106493764965"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f205230-b27b-616c-8000-8c44f5721b1f', '1f205230-b278-63a9-bfff-780393ba74cf', NULL, '{"v": 4, "id": "1f205230-b27b-616c-8000-8c44f5721b1f", "ts": "2026-12-31T14:04:07.105149+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.9972106493764965"}}, "channel_values": {"payee": "supplier", "amount": 5, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.971311443880732", "amount": "00000000000000000000000000000002.0.971311443880732", "__start__": "00000000000000000000000000000002.0.971311443880732", "branch:to:approve": "00000000000000000000000000000002.0.971311443880732"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f205230-b308-648d-8001-41c570f5825d', '1f205230-b27b-616c-8000-8c44f5721b1f', NULL, '{"v": 4, "id": "1f205230-b308-648d-8001-41c570f5825d", "ts": "2026-12-31T14:04:07.162978+00:00", "versions_seen": {"approve": {"branch:to:approve": "00000000000000000000000000000002.0.971311443880732"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.9972106493764965"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.971311443880732", "amount": "00000000000000000000000000000002.0.971311443880732", "__start__": "00000000000000000000000000000002.0.971311443880732", "initiator": "00000000000000000000000000000003.0.8774132940439523", "branch:to:approve": "00000000000000000000000000000002.0.971311443880732"}}, "channel_values": {"payee": "supplier", "amount": 5, "outcome": "timed_out", "initiator": "sweeper", "branch:to:cancel": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.971311443880732", "amount": "00000000000000000000000000000002.0.971311443880732", "outcome": "00000000000000000000000000000004.0.42441026773181023", "__start__": "00000000000000000000000000000002.0.971311443880732", "initiator": "00000000000000000000000000000003.0.8774132940439523", "branch:to:cancel": "00000000000000000000000000000004.0.42441026773181023", "branch:to:approve": "00000000000000000000000000000004.0.42441026773181023"}, "updated_channels": ["branch:to:cancel", "outcome"]}', '{"step": 1, "run_id": "37709e41-47cb-438c-9eb1-2b0ae8220136", "source": "loop", "tenant": "north", "parents": {}, "sweeper_run_id": "37709e41-47cb-438c-9eb1-2b0ae8220136", "sweeper_timeout": "{\"71ee5d3f3762/0\": [\"reject\", \"at-once\"]}"}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f205230-b30e-6329-8002-05a193fabb77', '1f205230-b308-648d-8001-41c570f5825d', NULL, '{"v": 4, "id": "1f205230-b30e-6329-8002-05a193fabb77", "ts": "2026-12-31T14:04:07.165406+00:00", "versions_seen": {"cancel": {"branch:to:cancel": "00000000000000000000000000000004.0.42441026773181023"}, "approve": {"branch:to:approve": "00000000000000000000000000000002.0.971311443880732"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.9972106493764965"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.971311443880732", "amount": "00000000000000000000000000000002.0.971311443880732", "__start__": "00000000000000000000000000000002.0.971311443880732", "initiator": "00000000000000000000000000000003.0.8774132940439523", "branch:to:approve": "00000000000000000000000000000002.0.971311443880732"}}, "channel_values": {"payee": "supplier", "amount": 5, "outcome": "timed_out", "summary": "not paid: nobody answered in time", "initiator": "sweeper"}, "channel_versions": {"payee": "00000000000000000000000000000002.0.971311443880732", "amount": "00000000000000000000000000000002.0.971311443880732", "outcome": "00000000000000000000000000000004.0.42441026773181023", "summary": "00000000000000000000000000000005.0.36481742211078194", "__start__": "00000000000000000000000000000002.0.971311443880732", "initiator": "00000000000000000000000000000003.0.8774132940439523", "branch:to:cancel": "00000000000000000000000000000005.0.36481742211078194", "branch:to:approve": "00000000000000000000000000000004.0.42441026773181023"}, "updated_channels": ["summary"]}', '{"step": 2, "run_id": "37709e41-47cb-438c-9eb1-2b0ae8220136", "source": "loop", "tenant": "north", "parents": {}, "sweeper_run_id": "37709e41-47cb-438c-9eb1-2b0ae8220136", "sweeper_timeout": "{\"71ee5d3f3762/0\": [\"reject\", \"at-once\"]}"}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f205230-b364-6a37-bfff-f4e48598b15e', NULL, NULL, '{"v": 4, "id": "1f205230-b364-6a37-bfff-f4e48598b15e", "ts": "2026-12-31T14:04:07.200810+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.3622095015933069"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f205230-b369-665f-8000-39cba74c8485', '1f205230-b364-6a37-bfff-f4e48598b15e', NULL, '{"v": 4, "id": "1f205230-b369-665f-8000-39cba74c8485", "ts": "2026-12-31T14:04:07.202752+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.3622095015933069"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.9685647946832957", "amount": "00000000000000000000000000000002.0.9685647946832957", "__start__": "00000000000000000000000000000002.0.9685647946832957", "branch:to:approve": "00000000000000000000000000000002.0.9685647946832957"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('replaced', '', '1f205230-b4f3-6b50-bfff-1783d531503b', NULL, NULL, '{"v": 4, "id": "1f205230-b4f3-6b50-bfff-1783d531503b", "ts": "2026-12-31T14:04:07.364273+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.44702544190951055"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('replaced', '', '1f205230-b4f6-61e7-8000-ca1c82f585db', '1f205230-b4f3-6b50-bfff-1783d531503b', NULL, '{"v": 4, "id": "1f205230-b4f6-61e7-8000-ca1c82f585db", "ts": "2026-12-31T14:04:07.365257+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.44702544190951055"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.359257849117666", "amount": "00000000000000000000000000000002.0.359257849117666", "__start__": "00000000000000000000000000000002.0.359257849117666", "branch:to:approve": "00000000000000000000000000000002.0.359257849117666"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('held', '', '1f205230-b5a2-60c9-bfff-6de8cd7de1c9', NULL, NULL, '{"v": 4, "id": "1f205230-b5a2-60c9-bfff-6de8cd7de1c9", "ts": "2026-12-31T14:04:07.435683+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.9161844694299169"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('held', '', '1f205230-b5a4-64c8-8000-3f1eb03ae6ed', '1f205230-b5a2-60c9-bfff-6de8cd7de1c9', NULL, '{"v": 4, "id": "1f205230-b5a4-64c8-8000-3f1eb03ae6ed", "ts": "2026-12-31T14:04:07.436603+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.9161844694299169"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.5615206709430154", "amount": "00000000000000000000000000000002.0.5615206709430154", "__start__": "00000000000000000000000000000002.0.5615206709430154", "branch:to:approve": "00000000000000000000000000000002.0.5615206709430154"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('reassigned', '', '1f205230-b64b-65b9-bfff-b48f1491078a', NULL, NULL, '{"v": 4, "id": "1f205230-b64b-65b9-bfff-b48f1491078a", "ts": "2026-12-31T14:04:07.505033+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.5494665687272214"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('reassigned', '', '1f205230-b64e-63d0-8000-78f1566787ac', '1f205230-b64b-65b9-bfff-b48f1491078a', NULL, '{"v": 4, "id": "1f205230-b64e-63d0-8000-78f1566787ac", "ts": "2026-12-31T14:04:07.506210+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.5494665687272214"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.18216005995936524", "amount": "00000000000000000000000000000002.0.18216005995936524", "__start__": "00000000000000000000000000000002.0.18216005995936524", "branch:to:approve": "00000000000000000000000000000002.0.18216005995936524"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('queued', '', '1f205230-b6f2-66f3-bfff-692ca6497b0d', NULL, NULL, '{"v": 4, "id": "1f205230-b6f2-66f3-bfff-692ca6497b0d", "ts": "2026-12-31T14:04:07.573467+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.3488218403289962"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('queued', '', '1f205230-b6f4-6f3a-8000-388b403725a8', '1f205230-b6f2-66f3-bfff-692ca6497b0d', NULL, '{"v": 4, "id": "1f205230-b6f4-6f3a-8000-388b403725a8", "ts": "2026-12-31T14:04:07.574495+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.3488218403289962"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.864578408067741", "amount": "00000000000000000000000000000002.0.864578408067741", "__start__": "00000000000000000000000000000002.0.864578408067741", "branch:to:approve": "00000000000000000000000000000002.0.864578408067741"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f205230-b7eb-6e5f-8001-876951b5a40d', '1f205230-b369-665f-8000-39cba74c8485', NULL, '{"v": 4, "id": "1f205230-b7eb-6e5f-8001-876951b5a40d", "ts": "2026-12-31T14:04:07.675638+00:00", "versions_seen": {"approve": {"branch:to:approve": "00000000000000000000000000000002.0.9685647946832957"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.3622095015933069"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.9685647946832957", "amount": "00000000000000000000000000000002.0.9685647946832957", "__start__": "00000000000000000000000000000002.0.9685647946832957", "branch:to:approve": "00000000000000000000000000000002.0.9685647946832957"}}, "channel_values": {"payee": "supplier", "amount": 500, "outcome": "approved", "branch:to:pay": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.9685647946832957", "amount": "00000000000000000000000000000002.0.9685647946832957", "outcome": "00000000000000000000000000000003.0.9813218665619695", "__start__": "00000000000000000000000000000002.0.9685647946832957", "branch:to:pay": "00000000000000000000000000000003.0.9813218665619695", "branch:to:approve": "00000000000000000000000000000003.0.9813218665619695"}, "updated_channels": ["branch:to:pay", "outcome"]}', '{"step": 1, "actor": "buyer-lead", "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f205230-b7ee-6b42-8002-24e4643bb109', '1f205230-b7eb-6e5f-8001-876951b5a40d', NULL, '{"v": 4, "id": "1f205230-b7ee-6b42-8002-24e4643bb109", "ts": "2026-12-31T14:04:07.676794+00:00", "versions_seen": {"pay": {"branch:to:pay": "00000000000000000000000000000003.0.9813218665619695"}, "approve": {"branch:to:approve": "00000000000000000000000000000002.0.9685647946832957"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.3622095015933069"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.9685647946832957", "amount": "00000000000000000000000000000002.0.9685647946832957", "__start__": "00000000000000000000000000000002.0.9685647946832957", "branch:to:approve": "00000000000000000000000000000002.0.9685647946832957"}}, "channel_values": {"payee": "supplier", "amount": 500, "outcome": "approved", "summary": "paid 500 to supplier"}, "channel_versions": {"payee": "00000000000000000000000000000002.0.9685647946832957", "amount": "00000000000000000000000000000002.0.9685647946832957", "outcome": "00000000000000000000000000000003.0.9813218665619695", "summary": "00000000000000000000000000000004.0.5188640616419624", "__start__": "00000000000000000000000000000002.0.9685647946832957", "branch:to:pay": "00000000000000000000000000000004.0.5188640616419624", "branch:to:approve": "00000000000000000000000000000003.0.9813218665619695"}, "updated_channels": ["summary"]}', '{"step": 2, "actor": "buyer-lead", "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('replaced', '', '1f205230-b9f1-6c64-8000-ab8d47891052', '1f205230-b4f6-61e7-8000-ca1c82f585db', NULL, '{"v": 4, "id": "1f205230-b9f1-6c64-8000-ab8d47891052", "ts": "2026-12-31T14:04:07.887755+00:00", "versions_seen": {"approve": {"branch:to:approve": "00000000000000000000000000000002.0.359257849117666"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.44702544190951055"}}, "channel_values": {"payee": "supplier", "amount": 500}, "channel_versions": {"payee": "00000000000000000000000000000002.0.359257849117666", "amount": "00000000000000000000000000000002.0.359257849117666", "__start__": "00000000000000000000000000000002.0.359257849117666", "branch:to:approve": "00000000000000000000000000000003.0.9498119646617045"}, "updated_channels": null}', '{"step": 1, "actor": "customer", "source": "update", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('counted', '', '1f205230-b9ff-6ae4-bfff-3af09b662378', NULL, NULL, '{"v": 4, "id": "1f205230-b9ff-6ae4-bfff-3af09b662378", "ts": "2026-12-31T14:04:07.893465+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.16229560388265474"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('counted', '', '1f205230-ba02-6635-8000-3e08accf0604', '1f205230-b9ff-6ae4-bfff-3af09b662378', NULL, '{"v": 4, "id": "1f205230-ba02-6635-8000-3e08accf0604", "ts": "2026-12-31T14:04:07.894572+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.16229560388265474"}}, "channel_values": {"payee": "supplier", "amount": 20000, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.0796990001023663", "amount": "00000000000000000000000000000002.0.0796990001023663", "__start__": "00000000000000000000000000000002.0.0796990001023663", "branch:to:approve": "00000000000000000000000000000002.0.0796990001023663"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
