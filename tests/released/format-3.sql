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
    choice text,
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
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-31 14:24:30.552435+00', 'pruned', 'a8f53608ab280b83d4bc4574eafcbc6b', 0, 'at-once', '2db77c3afc8f', 'reject', 'done', 'sweeper', '{"ok": false, "type": "transfer_approval", "timeout": true}', 2.057, '{"payload.amount": 5}', NULL, NULL, NULL, NULL, NULL, NULL, '0df7268c-e5a1-4456-a850-4503d61ce7d0', NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-31 14:24:30.625072+00', 'pruned', 'a8f53608ab280b83d4bc4574eafcbc6b', 0, 'at-once', '2db77c3afc8f', 'notify', 'sent', 'sweeper', NULL, 2.245, '{"payload.amount": 5}', 'to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-31 14:24:30.749578+00', NULL, NULL, NULL, NULL, NULL, 'prune', 'done', 'operator', NULL, NULL, NULL, '1 thread (6,423 bytes) moved to the trash, after 3000d without a run', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-31 14:24:30.831672+00', 'rejected', '2d74edd7983d044cf9674cc29b1490c6', 0, 'at-once', '2db77c3afc8f', 'reject', 'done', 'sweeper', '{"ok": false, "type": "transfer_approval", "timeout": true}', 0.049, '{"payload.amount": 5}', NULL, NULL, NULL, NULL, NULL, NULL, '887b8e8d-4a8c-4b38-8dd6-3fe0f215e140', NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-31 14:24:30.844006+00', 'rejected', '2d74edd7983d044cf9674cc29b1490c6', 0, 'at-once', '2db77c3afc8f', 'notify', 'sent', 'sweeper', NULL, 0.082, '{"payload.amount": 5}', 'to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-31 14:24:30.907196+00', 'answered', 'b4a07d2cfca9fba6b0a058e1f54ff72c', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.053, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-31 14:24:30.975344+00', 'extended', 'e0f3a275790b6ca2c3006a1d9ab42560', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.049, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-31 14:24:31.040175+00', 'replaced', '934019d5e832d5971334d0630e850c7b', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.047, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-31 14:24:31.107082+00', 'held', 'aac1711f4c61a6c6c60366e8be3ba3f7', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.048, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (10, '2026-12-31 14:24:31.172694+00', 'reassigned', 'b01ff5c413d4d6ef0e6dbfce6c1e4e1a', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.047, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (11, '2026-12-31 14:24:31.239205+00', 'queued', '6ec254fce9ac046f53a34f925b14eb45', 0, 'assigned', '159dfe9b8024', 'remind', 'sent', 'sweeper', NULL, 0.048, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (12, '2026-12-31 14:24:31.262277+00', 'answered', 'b4a07d2cfca9fba6b0a058e1f54ff72c', 0, 'assigned', '159dfe9b8024', 'answer', 'answered', 'buyer-lead', '{"ok": true, "type": "transfer_approval"}', 0.408, '{"payload.amount": 500}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (13, '2026-12-31 14:24:31.375902+00', 'extended', 'e0f3a275790b6ca2c3006a1d9ab42560', 0, 'assigned', '159dfe9b8024', 'extend', 'done', 'operator', NULL, 0.45, '{"payload.amount": 500}', 'by 1d, to 2036-11-09T14:24:30+00:00: a holiday', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (14, '2026-12-31 14:24:31.485887+00', 'held', NULL, NULL, NULL, NULL, 'hold', 'done', 'operator', NULL, NULL, NULL, 'a dispute', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (15, '2026-12-31 14:24:31.525967+00', 'replaced', '934019d5e832d5971334d0630e850c7b', 0, 'assigned', '159dfe9b8024', 'close', 'superseded', 'customer', NULL, 0.499, '{"payload.amount": 500}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (16, '2026-12-31 14:24:31.569344+00', 'replaced', '934019d5e832d5971334d0630e850c7b', 0, 'assigned', '159dfe9b8024', 'notify', 'sent', 'sweeper', NULL, 0.576, '{"payload.amount": 500}', 'to hook (for buyer-lead@example.com)', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (17, '2026-12-31 14:24:31.589611+00', 'counted', '444178af4faeff9e181762d0dc01df0e', 0, 'large', 'b97d95e0a783', 'tell', 'sent', 'sweeper', NULL, 0.082, '{"payload.amount": 20000}', 'opened to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (18, '2026-12-31 14:24:31.596695+00', 'counted', '444178af4faeff9e181762d0dc01df0e', 0, 'large', 'b97d95e0a783', 'answer', 'counted', 'deputy', NULL, 0.089, '{"payload.amount": 20000}', '1 of the 2 approvals that are needed', 'link', 'approve', 'as agreed', NULL, '{"payload.amount": 20000}', NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (19, '2026-12-31 14:24:31.649202+00', 'counted', '444178af4faeff9e181762d0dc01df0e', 0, 'large', 'b97d95e0a783', 'tell', 'sent', 'sweeper', NULL, 0.141, '{"payload.amount": 20000}', 'changed to hook', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (20, '2026-12-31 14:24:31.74157+00', 'reassigned', 'b01ff5c413d4d6ef0e6dbfce6c1e4e1a', 0, 'assigned', '159dfe9b8024', 'reassign', 'done', 'operator', NULL, 0.616, '{"payload.amount": 500}', 'from buyer-lead to deputy: a holiday', NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO sweeper.audit OVERRIDING SYSTEM VALUE VALUES (21, '2026-12-31 14:24:31.778208+00', 'queued', '6ec254fce9ac046f53a34f925b14eb45', 0, 'assigned', '159dfe9b8024', 'answer', 'answered', 'buyer-lead', '{"ok": true, "type": "transfer_approval"}', 0.587, '{"payload.amount": 500}', NULL, 'link', 'approve', 'as agreed', NULL, '{"link": "https://example.com/queued", "requester": "supplier", "payload.amount": 500}', NULL, NULL);
INSERT INTO sweeper.claims VALUES ('replaced', '934019d5e832d5971334d0630e850c7b', 0, 'customer', '1f20525e-4a63-6e8f-8000-fdf71354db2e', '2026-12-31 14:24:31.492981+00');
INSERT INTO sweeper.configurations VALUES ('67f1e4a7998b', '2026-12-31 14:24:31.621774+00', NULL);
INSERT INTO sweeper.decisions VALUES ('683373ac011e438081fb99b79f02667a', 'answered', 'b4a07d2cfca9fba6b0a058e1f54ff72c', 0, 'person', 'guard', 'buyer-lead', NULL, 'other', false, NULL, NULL, '3990dd5b1d9c216bc0124e78811b32db2fd77d68c98f304461b610426553fb52', '["", "1f20525e-4910-6aaa-8000-bfd37b463147", "1b7ac2d7-7928-9e2c-79bd-837619d2cdbd"]', '1f20525e-4910-6aaa-8000-bfd37b463147', 'taken', 1, '2026-12-31 14:24:31.262277+00', '2026-12-31 14:24:31.295628+00', false, true, false, NULL, NULL, NULL, NULL, NULL, '[]', '[]', NULL);
INSERT INTO sweeper.decisions VALUES ('72122b8701bd4bb29b59ada004482fb2', 'rejected', '2d74edd7983d044cf9674cc29b1490c6', 0, 'timeout', NULL, 'sweeper', NULL, 'reject', false, 'at-once', '{"thread_id": "rejected", "interrupt_id": "2d74edd7983d044cf9674cc29b1490c6", "ordinal": 0, "means": "reject", "policy": "at-once", "graph": "transfer", "answer": {"type": "transfer_approval", "ok": false, "timeout": true}, "update": {"initiator": "sweeper"}, "never_run": ["pay"], "interrupt_before": ["tools"], "interrupt_after": [], "close": false, "max_attempts": 5, "repeatable": ["cancel"], "context": {"payee": "supplier"}, "tool_replies": null, "otherwise": null, "must_fit": false, "agent": "transfer", "identify_by": {"approve": ["payload.amount"]}, "shown": [], "tools": [], "run_id": "887b8e8d-4a8c-4b38-8dd6-3fe0f215e140", "closed_by": null, "reason": null, "person": null, "choice": null, "given_at": null, "shown_digest": null, "sealed": null}', NULL, '["", "1f20525e-482f-6c94-8000-e5ea150c03a5", "9dac8b39-8021-3823-d8d4-cd0a3b6cdfee"]', '1f20525e-482f-6c94-8000-e5ea150c03a5', 'taken', 1, '2026-12-31 14:24:30.81195+00', '2026-12-31 14:24:30.825873+00', true, true, false, NULL, NULL, '2026-12-31 14:24:32.265845+00', NULL, NULL, '[]', '[]', '887b8e8d-4a8c-4b38-8dd6-3fe0f215e140');
INSERT INTO sweeper.decisions VALUES ('b142ef4872ff4cc087503345da57b4b8', 'pruned', 'a8f53608ab280b83d4bc4574eafcbc6b', 0, 'timeout', NULL, 'sweeper', NULL, 'reject', false, 'at-once', '{"thread_id": "pruned", "interrupt_id": "a8f53608ab280b83d4bc4574eafcbc6b", "ordinal": 0, "means": "reject", "policy": "at-once", "graph": "transfer", "answer": {"type": "transfer_approval", "ok": false, "timeout": true}, "update": {"initiator": "sweeper"}, "never_run": ["pay"], "interrupt_before": ["tools"], "interrupt_after": [], "close": false, "max_attempts": 5, "repeatable": ["cancel"], "context": {"payee": "supplier"}, "tool_replies": null, "otherwise": null, "must_fit": false, "agent": "transfer", "identify_by": {"approve": ["payload.amount"]}, "shown": [], "tools": [], "run_id": "0df7268c-e5a1-4456-a850-4503d61ce7d0", "closed_by": null, "reason": null, "person": null, "choice": null, "given_at": null, "shown_digest": null, "sealed": null}', NULL, '["", "1f20525e-3177-6408-8000-359f1bf027df", "55888d65-f407-8495-8c79-132d45855a2b"]', '1f20525e-3177-6408-8000-359f1bf027df', 'taken', 1, '2026-12-31 14:24:30.437202+00', '2026-12-31 14:24:30.539697+00', true, true, false, NULL, NULL, '2026-12-31 14:24:32.650251+00', NULL, NULL, '[]', '[]', '0df7268c-e5a1-4456-a850-4503d61ce7d0');
INSERT INTO sweeper.decisions VALUES ('0484c114ff1e4c64872c2d6c02c31625', 'queued', '6ec254fce9ac046f53a34f925b14eb45', 0, 'person', 'link', 'buyer-lead', 'approve', 'approve', false, 'assigned', '{"thread_id": "queued", "interrupt_id": "6ec254fce9ac046f53a34f925b14eb45", "ordinal": 0, "means": "approve", "policy": "assigned", "graph": "transfer", "answer": {"type": "transfer_approval", "ok": true}, "update": null, "never_run": [], "interrupt_before": ["tools"], "interrupt_after": [], "close": false, "max_attempts": 5, "repeatable": ["cancel"], "context": {"payee": "supplier"}, "tool_replies": null, "otherwise": null, "must_fit": false, "agent": "transfer", "identify_by": null, "shown": ["payload.amount"], "tools": [], "run_id": null, "closed_by": null, "reason": null, "person": "buyer-lead", "choice": "approve", "given_at": "2026-12-31T14:24:31.778208+00:00", "shown_digest": "b3000b627b85", "sealed": null}', NULL, '["", "1f20525e-4c47-663b-8000-a308b58c0e7d", "cd4a4fb4-95c5-8d36-02ba-1686580e50d2"]', '1f20525e-4c47-663b-8000-a308b58c0e7d', 'queued', 0, '2026-12-31 14:24:31.778208+00', '2026-12-31 14:24:31.778208+00', true, false, false, NULL, NULL, NULL, NULL, NULL, '["buyer-lead"]', '[]', NULL);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:24:30.437202+00', 2.057, 'timed_out', 'rejected', 'at-once', 'transfer_approval', NULL, 'pruned', 'a8f53608ab280b83d4bc4574eafcbc6b', 0, '2026-12-31 14:24:28.380046+00', '2026-12-31 14:24:28.380046+00', 'sweeper', '{"payload.amount": 5}', NULL, NULL, NULL, DEFAULT);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:24:30.81195+00', 0.049, 'timed_out', 'rejected', 'at-once', 'transfer_approval', NULL, 'rejected', '2d74edd7983d044cf9674cc29b1490c6', 0, '2026-12-31 14:24:30.762498+00', '2026-12-31 14:24:30.762498+00', 'sweeper', '{"payload.amount": 5}', NULL, NULL, NULL, DEFAULT);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:24:31.262277+00', 0.408, 'met', 'answered', 'assigned', 'transfer_approval', 'buyer-lead', 'answered', 'b4a07d2cfca9fba6b0a058e1f54ff72c', 0, '2026-12-31 14:24:30.854587+00', '2035-03-19 14:24:30.854587+00', 'buyer-lead', '{"payload.amount": 500}', 'supplier', NULL, NULL, DEFAULT);
INSERT INTO sweeper.endings VALUES ('2026-12-31 14:24:31.492981+00', 0.499, 'other', 'superseded', 'assigned', 'transfer_approval', 'buyer-lead', 'replaced', '934019d5e832d5971334d0630e850c7b', 0, '2026-12-31 14:24:30.993563+00', '2035-03-19 14:24:30.993563+00', 'customer', '{"payload.amount": 500}', 'supplier', NULL, NULL, DEFAULT);
INSERT INTO sweeper.guards VALUES ('56be7867d95920d7b61c2885960f11e1', 'LangGraph', '["__start__", "approve", "cancel", "pay"]', '2026-12-31 14:24:28.37353+00');
INSERT INTO sweeper.ledger_migrations VALUES (1);
INSERT INTO sweeper.ledger_migrations VALUES (2);
INSERT INTO sweeper.ledger_migrations VALUES (3);
INSERT INTO sweeper.notices VALUES ('msg_213b846f71ca4355b35d91e9990e299e', 'reassigned', 'b01ff5c413d4d6ef0e6dbfce6c1e4e1a', 0, 'hook', 'remind', 'assigned', 'Assigned to you: transfer_approval', '{"to": null, "text": "Assigned to you: transfer_approval on thread reassigned has waited 1s for an answer.\nIf nobody answers, it will be approved in 3599d 23h, on Sat 2036-11-08 14:24 UTC.\namount: 500\nhttps://example.com/reassigned", "since": "2026-12-31T14:24:31.125786+00:00", "fields": {"payload.amount": 500}, "policy": "assigned", "wait_id": "b01ff5c413d4d6ef0e6dbfce6c1e4e1a-0", "deadline": "2036-11-08T14:24:31.125786+00:00", "thread_id": "reassigned", "interrupt_id": "b01ff5c413d4d6ef0e6dbfce6c1e4e1a", "translations": {"zh": ["已分配给你: transfer_approval", "已分配给你：transfer_approval（编号 reassigned） 已等待1秒钟，尚未处理。\n如果无人处理，将在10年后（周六 2036-11-08 14:24 UTC）自动批准。\namount: 500\nhttps://example.com/reassigned"]}, "interrupt_type": "transfer_approval"}', '2026-12-31 14:24:31.762107+00', '2026-12-31 14:24:31.762107+00', 0, NULL, '2026-12-31 14:24:31.762107+00', NULL, NULL, NULL, '{"but": [], "named": [], "roles": ["assignee"], "assignee": ["deputy"], "requester": "supplier"}', NULL, NULL, NULL);
INSERT INTO sweeper.permits VALUES ('2026-12-31 14:24:30+00', '2026-12-31 14:24:30.810347+00', 2);
INSERT INTO sweeper.policies VALUES ('assigned', '63fd7f8c991a', '2026-12-31 14:24:30.323881+00', false, NULL, 0, false, NULL, '159dfe9b8024');
INSERT INTO sweeper.policies VALUES ('breakpoints', '6cd75faf619d', '2026-12-31 14:24:30.323881+00', false, NULL, 0, false, NULL, '3284325cd4ba');
INSERT INTO sweeper.policies VALUES ('large', '500b1f26bfa3', '2026-12-31 14:24:30.323881+00', false, NULL, 0, false, NULL, 'b97d95e0a783');
INSERT INTO sweeper.policies VALUES ('at-once', '67be73500e02', '2026-12-31 14:24:30.323881+00', false, NULL, 0, true, NULL, '2db77c3afc8f');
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
INSERT INTO sweeper.receivers VALUES ('hook', '2026-12-31 14:24:31.662208+00', NULL);
INSERT INTO sweeper.sources VALUES ('db.example.com:5432/agent', '7725465922015724982/20508', 'public', '20514', '7725465922015724982/20508/20550');
INSERT INTO sweeper.status VALUES (true, false, NULL, NULL, '2026-12-31 14:24:31.632766+00', '2026-12-31 14:25:01.632766+00', '2026-12-31 14:24:31.624378+00', '{tools}', '2026-12-31 14:24:28.37353+00', '2026-12-31 14:24:28.270135+00', NULL, '[["large"], "67f1e4a7998b"]', NULL);
INSERT INTO sweeper.threads VALUES ('pruned', 8, '1f20525e-4609-6c48-8002-a1fbb4d7a095', '0:0:1:1f20525e-4609-6c48-8002-a1fbb4d7a095', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:24:30.56055+00', NULL);
INSERT INTO sweeper.threads VALUES ('rejected', 8, '1f20525e-48c5-63b6-8002-2010ac3d20cb', '0:0:1:1f20525e-48c5-63b6-8002-2010ac3d20cb', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:24:30.83571+00', NULL);
INSERT INTO sweeper.threads VALUES ('extended', 6, '1f20525e-49be-6e24-8000-1460b5fe4085', '1:63433:1:1f20525e-49be-6e24-8000-1460b5fe4085', '67f1e4a7998bb6b67a56aa9c', true, '2035-03-19 14:24:30.925969+00', NULL, NULL, NULL, NULL, '2026-12-31 14:24:31.401009+00', NULL);
INSERT INTO sweeper.threads VALUES ('answered', 7, '1f20525e-4d3c-6534-8002-ae361ebc6fd2', '0:0:1:1f20525e-4d3c-6534-8002-ae361ebc6fd2', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:24:31.531432+00', NULL);
INSERT INTO sweeper.threads VALUES ('replaced', 6, '1f20525e-4f3b-6f9a-8000-7052c32d68a5', '0:0:1:1f20525e-4f3b-6f9a-8000-7052c32d68a5', '67f1e4a7998bb6b67a56aa9c', false, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:24:31.531432+00', NULL);
INSERT INTO sweeper.threads VALUES ('held', 6, '1f20525e-4b05-6084-8000-5a4784111f82', '1:63475:1:1f20525e-4b05-6084-8000-5a4784111f82', '67f1e4a7998bb6b67a56aa9c', true, '2035-03-19 14:24:31.485887+00', NULL, NULL, '2035-03-19 14:24:31.485887+00', 'a dispute', '2026-12-31 14:24:31.561011+00', '{aac1711f4c61a6c6c60366e8be3ba3f7/0}');
INSERT INTO sweeper.threads VALUES ('counted', 4, '1f20525e-4f4b-639f-8000-ed3a6b0f3204', '1:63548:1:1f20525e-4f4b-639f-8000-ed3a6b0f3204', '67f1e4a7998bb6b67a56aa9c', true, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:24:31.641463+00', NULL);
INSERT INTO sweeper.threads VALUES ('reassigned', 6, '1f20525e-4ba6-6b86-8000-96b166365c47', '1:63496:1:1f20525e-4ba6-6b86-8000-96b166365c47', '67f1e4a7998bb6b67a56aa9c', true, '2035-03-19 14:24:31.125786+00', NULL, NULL, NULL, NULL, '2026-12-31 14:24:31.768638+00', NULL);
INSERT INTO sweeper.threads VALUES ('queued', 6, '1f20525e-4c47-663b-8000-a308b58c0e7d', '1:63516:1:1f20525e-4c47-663b-8000-a308b58c0e7d', '67f1e4a7998bb6b67a56aa9c', true, NULL, NULL, NULL, NULL, NULL, '2026-12-31 14:24:31.814498+00', NULL);
INSERT INTO sweeper.trash VALUES ('pruned', '1f20525e-4609-6c48-8002-a1fbb4d7a095', '2026-12-31 14:24:30.74758+00', '2036-12-28 14:24:30.74758+00', '\x7801ed59db6ee33610fd1543afb5b6bc93f277f42d0e0c8aa236eeda9220cbe90681fbed3d942dcbde5abec5e85ed00448e40939e4dcce194d9ec8f83d6a5e6a6fb3d93c8b265155af0b9f45e3c8bd78f7a52ae745332b56f8c3b1a85d4b734624933ee654f358519bc7699ee3877522c9bd243ab7d856d9da43cb81c2b0bb582f16e3a879ab7cf7dc2f8826efd16b341989f1280a6b47d175478da206571d458c5013531253fe07151326269c7c520242f31b21134222e87df5f56a5e16abd9cafb029bdea3d96c5e54eb66360b9f361bac712fb628fc62f66a176b1f34bf1f49771a769b578dadb79b2372fe8b7e229f8c9086268c692a98d04c4741f3baca6ce333b8aa3d379cf8846b759a9f37e368e91b8b4536b868d5f80a4b628aadab725d3bb8120e0b46040b1b5fd8a209a2a2ac9b9720da86626bc966f33c7e7a54f8750cff9ad8c0f098cb24a7694e98cef2c1f05f19d1bb1264f8328f4c10b8b30fcd367fba40c1e5e733809c4e81a3ecdae71ca2f6e6dbd0aed655b598fb3a84d22ecb751b5d890f696d0bf73269ca89adaaba7c0dab43811d293c4cd7bdca0bf7644855cd35d1924bc20893542447a75f327448c1a1ebeed571caeabb740dd6decec9273d0ce1d68b036549b0a0afca455956ff69510a4558ac24cd4351d2981a62544e3dcd1cbbae2887abe8f6a23c7b998f15659ff0ef27cbe0ee8438a60304f33065035b7cb4da5b95e0575fd7eb6a473b7dadffcc85392fe6cddc36651dc8e782211c082384309ae24b250953090d85f2b8e23e02c15b50b55c37ae5cb6c8dbcc97e06508c2d58ecc5bfde57db585e4feca0e70ec173f3c081f1878214a0251423f9718cd137000d0641ba55baa60880a8edc79e11e97b365effa4b893764521fc51e5aeed235c82afd09bbcb22a7ba500c904968f1d099b73d3a4a2acb3553c6c55e5a1a0b21556c8d24b19084678a3aafb3b6c7bd997e70ca2e9f67779cb6ad8459a8955029a8fdf76924a416dee62e752afd9d4c217d9a46b5ffd3bb668a629a46b6894b54cb347ade448feb49c13849ac9c687b52165b9aa7a9c8b42589bc82fecef2d55df4377c998fd1df3edd0fd96f2fbc3b6ffbd43fd4db4b2f293e59eba120fe67d58b8c78d27770dd6371f2a3b17c38abaed6cba5addf026c146533aaec3cc34b4c9996d9dbc81680a5da67a379310af032c8c247b7faa15e783a80bfdc110d11d381832eb0a40c6c8d86ca7029b4d1e8fcb5082efb89d97ac8a49e4baf4fe8930e1e64ebceed03cccce0d73bb8723faeb9f2c510a77c7f66a6370d0bdb191626877dd68dbba91ba41752f8e480a49b1746cbd5e7caba2f60f27451a6d0369d7e35cc2a4555a6722d95d782482b355154274a2a69d1b96a7c86c42948348bc2fc8bdd64d17e227acbf8b3b1ab2fdbd9aa4f9de7ccda58b8dc623889a169c2a48c539f679ad8d41811decde7d9d76842c204b6f3603786d8751e27cd27a1af69cfaa2c867d93e8efd9acaafd678c2fab306a1df561f8a10da787866f072c67c37e22b0bf841fd8a11ffe8d727b9f8431df511d7c973438372cdae7bf94c6984cc9381744c7462432364e27a80496611c2ea5656997ff313fb43f748dfd9c646ffb291848285472c2126e73943a555e69a5f1ba4451fa860118748227a9b94d441280228001be033808c3011a01461c40441a6145b73ea5788216ece04a853d320f3af1cd0039ed9edb00c85aec4ca02d8526078dd0aa9c23165225b28401bcb8518a4bceb9e204cf5431ceb8e104bf0d84820bc514e7026b349e255660432b538ad9f09a084b616fdede5bca1ce77165b032bc28e22df12c66749cfa48c4b82a553a7688c3c3373fbabf75a97204957d937c364bac8657742086361702ec1e62e743b9e12a836faa0d715c1bb5478fe2f17fabb3262768076f4c6724b64a1d83b3045212951bb8550bc7bf71d7b754f3ddd2e6162f1e114dd79d9ff5a04df67e1028d9d617bf822706a8a61b4e755dc7ad4cf3f02cb83095d9f30ce39e1b00692c73a762ef35fe19ecac8913e99db7a930c43bc4eddf7d56d7ea9fcd02007320955c0b16ba49ccac01c316600d19803757209800dd017003c4040856588b751e3b769574216f76bedf3cff034929adc3');
INSERT INTO sweeper.waits VALUES ('extended', 'e0f3a275790b6ca2c3006a1d9ab42560', 0, '["", "1f20525e-49be-6e24-8000-1460b5fe4085", "8abed32a-1ee6-85f4-d8dd-49dfbec67190"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:24:30.925969+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:24:30.943475Z", "count": 1}}', '2026-12-31 14:24:30.976665+00', NULL, '2026-12-31 14:24:30.925969+00', '2036-11-09 14:24:30.925969+00', 'escalate', '2035-03-19 14:24:30.925969+00', '2036-11-09 14:24:30.925969+00', false, false, NULL, NULL, NULL, NULL, NULL, '{buyer-lead}', 'supplier', NULL, NULL, '2036-11-09 14:24:30.925969+00', '2035-03-19 14:24:30.925969+00', NULL, '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": ["buyer-lead"], "former": null, "present": ["buyer-lead"], "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "extended"}, "state": "8cb8e2e427f0", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('held', 'aac1711f4c61a6c6c60366e8be3ba3f7', 0, '["", "1f20525e-4b05-6084-8000-5a4784111f82", "1c1ca206-eec1-4f21-ee4c-a659631753db"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:24:31.05956+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:24:31.076189Z", "count": 1}}', '2026-12-31 14:24:31.108401+00', NULL, '2026-12-31 14:24:31.05956+00', '2036-11-08 14:24:31.05956+00', 'escalate', '2035-03-19 14:24:31.485887+00', '2036-11-08 14:24:31.05956+00', false, false, NULL, NULL, NULL, NULL, NULL, '{buyer-lead}', 'supplier', NULL, NULL, NULL, '2035-03-19 14:24:31.05956+00', NULL, '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": ["buyer-lead"], "former": null, "present": ["buyer-lead"], "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "held"}, "state": "07f11ff0f5da", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('reassigned', 'b01ff5c413d4d6ef0e6dbfce6c1e4e1a', 0, '["", "1f20525e-4ba6-6b86-8000-96b166365c47", "717c6b12-9879-7cd8-a884-c2f808388a75"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:24:31.125786+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:24:31.142545Z", "count": 1}}', '2026-12-31 14:24:31.174026+00', NULL, '2026-12-31 14:24:31.125786+00', '2036-11-08 14:24:31.125786+00', 'escalate', '2035-03-19 14:24:31.125786+00', '2036-11-08 14:24:31.125786+00', false, false, NULL, NULL, NULL, NULL, NULL, '{deputy}', 'supplier', '2026-12-31 14:24:31.74157+00', NULL, NULL, '2035-03-19 14:24:31.125786+00', NULL, '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": null, "former": null, "present": null, "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead", "deputy"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "reassigned"}, "state": "dc9315a95c96", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('queued', '6ec254fce9ac046f53a34f925b14eb45', 0, '["", "1f20525e-4c47-663b-8000-a308b58c0e7d", "cd4a4fb4-95c5-8d36-02ba-1686580e50d2"]', 'in_flight', 'transfer_approval', 'approve', '2026-12-31 14:24:31.191595+00', 0, 'assigned', '159dfe9b8024', NULL, '{"payload.amount": 500}', NULL, '{"remind:0": {"at": "2026-12-31T14:24:31.208232Z", "count": 1}}', '2026-12-31 14:24:31.240615+00', NULL, '2026-12-31 14:24:31.191595+00', '2036-11-08 14:24:31.191595+00', NULL, NULL, NULL, true, false, NULL, NULL, NULL, NULL, NULL, '{buyer-lead}', 'supplier', NULL, NULL, NULL, '2035-03-19 14:24:31.191595+00', '2026-12-31 14:24:31.778208+00', '{"payload.amount": "7f3da66de253"}', false, '[]', '{"team": ["buyer-lead"], "former": null, "present": ["buyer-lead"], "problem": null}', '[{"to": null, "audience": {"but": [], "named": [], "roles": ["assignee"], "assignee": ["buyer-lead"], "requester": "supplier"}, "receiver": "hook"}]', '{"actor": null, "facts": {"type": "transfer_approval", "thread_id": "queued"}, "state": "f817212fc525", "choice": null, "decision": "0484c114ff1e4c64872c2d6c02c31625", "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": []}');
INSERT INTO sweeper.waits VALUES ('counted', '444178af4faeff9e181762d0dc01df0e', 0, '["", "1f20525e-4f4b-639f-8000-ed3a6b0f3204", "32178549-11d0-16a1-7698-c396b4d638da"]', 'waiting', 'transfer_approval', 'approve', '2026-12-31 14:24:31.507743+00', 0, 'large', 'b97d95e0a783', NULL, '{"payload.amount": 20000}', NULL, '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL, NULL, NULL, '{finance}', NULL, NULL, NULL, NULL, NULL, NULL, '{"payload.amount": "36320a89a0ec"}', false, '[{"at": "2026-12-31T14:24:31.596695Z", "choice": "approve", "digest": "89845ee738a5", "needed": 2, "person": "deputy", "values": "{}", "is_listed": true, "is_sealed": false, "principal": "deputy", "by_operator": false}]', '{"team": ["buyer-lead", "deputy"], "former": null, "present": ["buyer-lead", "deputy"], "problem": null}', '[]', '{"actor": null, "facts": {"type": "transfer_approval"}, "state": "6488256a009c", "choice": null, "decision": null, "sequence": 2, "has_ended": false, "has_failed": false, "awaiting_end": ["hook"]}');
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
INSERT INTO public.checkpoint_blobs VALUES ('rejected', '', '__start__', '00000000000000000000000000000001.0.26528899327842115', 'msgpack', '\x82a6616d6f756e7405a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('answered', '', '__start__', '00000000000000000000000000000001.0.23477338251491264', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('extended', '', '__start__', '00000000000000000000000000000001.0.6383617152315019', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('replaced', '', '__start__', '00000000000000000000000000000001.0.7651935061001596', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('held', '', '__start__', '00000000000000000000000000000001.0.2669489121609365', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('reassigned', '', '__start__', '00000000000000000000000000000001.0.24585818110340463', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('queued', '', '__start__', '00000000000000000000000000000001.0.06696892570254431', 'msgpack', '\x82a6616d6f756e74cd01f4a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_blobs VALUES ('counted', '', '__start__', '00000000000000000000000000000001.0.26358479143537694', 'msgpack', '\x82a6616d6f756e74cd4e20a57061796565a8737570706c696572');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482c-6e72-bfff-54faaace0602', 'b2d4de4d-91cf-91d7-d7e9-80e88b7132db', 0, 'amount', 'msgpack', '\x05', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482c-6e72-bfff-54faaace0602', 'b2d4de4d-91cf-91d7-d7e9-80e88b7132db', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482c-6e72-bfff-54faaace0602', 'b2d4de4d-91cf-91d7-d7e9-80e88b7132db', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482f-6c94-8000-e5ea150c03a5', '9dac8b39-8021-3823-d8d4-cd0a3b6cdfee', -3, '__interrupt__', 'msgpack', '\x91c7930293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e7405a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203264373465646437393833643034346366393637346363323962313439306336af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482f-6c94-8000-e5ea150c03a5', '00000000-0000-0000-0000-000000000000', 0, 'initiator', 'msgpack', '\xa773776565706572', '');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482f-6c94-8000-e5ea150c03a5', '9dac8b39-8021-3823-d8d4-cd0a3b6cdfee', -4, '__resume__', 'msgpack', '\x9183a474797065b17472616e736665725f617070726f76616ca26f6bc2a774696d656f7574c3', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482f-6c94-8000-e5ea150c03a5', '9dac8b39-8021-3823-d8d4-cd0a3b6cdfee', 1, 'outcome', 'msgpack', '\xa974696d65645f6f7574', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-482f-6c94-8000-e5ea150c03a5', '9dac8b39-8021-3823-d8d4-cd0a3b6cdfee', 2, 'branch:to:cancel', 'null', '\x', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('rejected', '', '1f20525e-48bf-60d4-8001-cfa3ab642fd6', 'b358e060-1c56-8a82-c548-d83fb2af9d27', 0, 'summary', 'msgpack', '\xd9216e6f7420706169643a206e6f626f647920616e73776572656420696e2074696d65', '~__pregel_pull, cancel');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-490d-661c-bfff-f81fcfca3419', '21f4ae99-d658-9342-a170-1cb4965a5504', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-490d-661c-bfff-f81fcfca3419', '21f4ae99-d658-9342-a170-1cb4965a5504', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-490d-661c-bfff-f81fcfca3419', '21f4ae99-d658-9342-a170-1cb4965a5504', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-4910-6aaa-8000-bfd37b463147', '1b7ac2d7-7928-9e2c-79bd-837619d2cdbd', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9206234613037643263666361396662613662306130353865316635346666373263af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f20525e-49bc-61c3-bfff-db160a281ac4', 'da9233b2-f21b-6ee1-ff48-ca09a9bbc53e', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f20525e-49bc-61c3-bfff-db160a281ac4', 'da9233b2-f21b-6ee1-ff48-ca09a9bbc53e', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f20525e-49bc-61c3-bfff-db160a281ac4', 'da9233b2-f21b-6ee1-ff48-ca09a9bbc53e', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('extended', '', '1f20525e-49be-6e24-8000-1460b5fe4085', '8abed32a-1ee6-85f4-d8dd-49dfbec67190', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9206530663361323735373930623663613263333030366131643961623432353630af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f20525e-4a61-638e-bfff-4f5d81957f13', 'd4484ffd-f227-b6cc-40f4-35cec41b37dc', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f20525e-4a61-638e-bfff-4f5d81957f13', 'd4484ffd-f227-b6cc-40f4-35cec41b37dc', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f20525e-4a61-638e-bfff-4f5d81957f13', 'd4484ffd-f227-b6cc-40f4-35cec41b37dc', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('replaced', '', '1f20525e-4a63-6e8f-8000-fdf71354db2e', 'e1ec422e-0bd4-3c8f-cff6-62344dabcad0', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203933343031396435653833326435393731333334643036333065383530633762af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f20525e-4b02-6d92-bfff-f311de3dc52a', '404c20a9-553c-eea7-2814-27ba37687d6a', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f20525e-4b02-6d92-bfff-f311de3dc52a', '404c20a9-553c-eea7-2814-27ba37687d6a', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f20525e-4b02-6d92-bfff-f311de3dc52a', '404c20a9-553c-eea7-2814-27ba37687d6a', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('held', '', '1f20525e-4b05-6084-8000-5a4784111f82', '1c1ca206-eec1-4f21-ee4c-a659631753db', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9206161633137313166346336316136633663363033363665386265336261336637af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f20525e-4ba3-6be8-bfff-75d269c236f4', '134f135f-1250-00b2-8a87-737cda80d1a0', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f20525e-4ba3-6be8-bfff-75d269c236f4', '134f135f-1250-00b2-8a87-737cda80d1a0', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f20525e-4ba3-6be8-bfff-75d269c236f4', '134f135f-1250-00b2-8a87-737cda80d1a0', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('reassigned', '', '1f20525e-4ba6-6b86-8000-96b166365c47', '717c6b12-9879-7cd8-a884-c2f808388a75', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9206230316666356334313364346436656630653664626663653663316534653161af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f20525e-4c44-6789-bfff-38c426db1968', 'd6ba282d-7446-2e14-fbaf-e7cf574732ed', 0, 'amount', 'msgpack', '\xcd01f4', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f20525e-4c44-6789-bfff-38c426db1968', 'd6ba282d-7446-2e14-fbaf-e7cf574732ed', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f20525e-4c44-6789-bfff-38c426db1968', 'd6ba282d-7446-2e14-fbaf-e7cf574732ed', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('queued', '', '1f20525e-4c47-663b-8000-a308b58c0e7d', 'cd4a4fb4-95c5-8d36-02ba-1686580e50d2', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd01f4a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203665633235346663653961633034366635336133346639323562313465623435af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-4910-6aaa-8000-bfd37b463147', '00000000-0000-0000-0000-000000000000', -4, '__resume__', 'msgpack', '\x82a474797065b17472616e736665725f617070726f76616ca26f6bc3', '');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-4910-6aaa-8000-bfd37b463147', '1b7ac2d7-7928-9e2c-79bd-837619d2cdbd', -4, '__resume__', 'msgpack', '\x9182a474797065b17472616e736665725f617070726f76616ca26f6bc3', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-4910-6aaa-8000-bfd37b463147', '1b7ac2d7-7928-9e2c-79bd-837619d2cdbd', 1, 'outcome', 'msgpack', '\xa8617070726f766564', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-4910-6aaa-8000-bfd37b463147', '1b7ac2d7-7928-9e2c-79bd-837619d2cdbd', 2, 'branch:to:pay', 'null', '\x', '~__pregel_pull, approve');
INSERT INTO public.checkpoint_writes VALUES ('answered', '', '1f20525e-4d39-6c57-8001-263c1025c3ed', '8f559bda-e12b-6244-9dc5-5f44e2a73eec', 0, 'summary', 'msgpack', '\xb4706169642035303020746f20737570706c696572', '~__pregel_pull, pay');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f20525e-4f49-6495-bfff-b4cde2f9bd87', 'b14d1eb8-a971-0731-c12c-cdbaa7668f15', 0, 'amount', 'msgpack', '\xcd4e20', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f20525e-4f49-6495-bfff-b4cde2f9bd87', 'b14d1eb8-a971-0731-c12c-cdbaa7668f15', 1, 'payee', 'msgpack', '\xa8737570706c696572', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f20525e-4f49-6495-bfff-b4cde2f9bd87', 'b14d1eb8-a971-0731-c12c-cdbaa7668f15', 2, 'branch:to:approve', 'null', '\x', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('counted', '', '1f20525e-4f4b-639f-8000-ed3a6b0f3204', '32178549-11d0-16a1-7698-c396b4d638da', -3, '__interrupt__', 'msgpack', '\x91c7950293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c756584a474797065b17472616e736665725f617070726f76616ca6616d6f756e74cd4e20a57061796565a8737570706c696572aa7269736b5f6c6576656cc0a26964d9203434343137386166346661656666396531383137363264306463303164663065af726573706f6e73655f736368656d61c0', '~__pregel_pull, approve');
INSERT INTO public.checkpoints VALUES ('extended', '', '1f20525e-49bc-61c3-bfff-db160a281ac4', NULL, NULL, '{"v": 4, "id": "1f20525e-49bc-61c3-bfff-db160a281ac4", "ts": "2026-12-31T14:24:30.924835+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.6383617152315019"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('extended', '', '1f20525e-49be-6e24-8000-1460b5fe4085', '1f20525e-49bc-61c3-bfff-db160a281ac4', NULL, '{"v": 4, "id": "1f20525e-49be-6e24-8000-1460b5fe4085", "ts": "2026-12-31T14:24:30.925969+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.6383617152315019"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.40448942942194954", "amount": "00000000000000000000000000000002.0.40448942942194954", "__start__": "00000000000000000000000000000002.0.40448942942194954", "branch:to:approve": "00000000000000000000000000000002.0.40448942942194954"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f20525e-482c-6e72-bfff-54faaace0602', NULL, NULL, '{"v": 4, "id": "1f20525e-482c-6e72-bfff-54faaace0602", "ts": "2026-12-31T14:24:30.761320+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.26528899327842115"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f20525e-482f-6c94-8000-e5ea150c03a5', '1f20525e-482c-6e72-bfff-54faaace0602', NULL, '{"v": 4, "id": "1f20525e-482f-6c94-8000-e5ea150c03a5", "ts": "2026-12-31T14:24:30.762498+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.26528899327842115"}}, "channel_values": {"payee": "supplier", "amount": 5, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.7410862866327316", "amount": "00000000000000000000000000000002.0.7410862866327316", "__start__": "00000000000000000000000000000002.0.7410862866327316", "branch:to:approve": "00000000000000000000000000000002.0.7410862866327316"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f20525e-48bf-60d4-8001-cfa3ab642fd6', '1f20525e-482f-6c94-8000-e5ea150c03a5', NULL, '{"v": 4, "id": "1f20525e-48bf-60d4-8001-cfa3ab642fd6", "ts": "2026-12-31T14:24:30.821175+00:00", "versions_seen": {"approve": {"branch:to:approve": "00000000000000000000000000000002.0.7410862866327316"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.26528899327842115"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.7410862866327316", "amount": "00000000000000000000000000000002.0.7410862866327316", "__start__": "00000000000000000000000000000002.0.7410862866327316", "initiator": "00000000000000000000000000000003.0.12514025451680832", "branch:to:approve": "00000000000000000000000000000002.0.7410862866327316"}}, "channel_values": {"payee": "supplier", "amount": 5, "outcome": "timed_out", "initiator": "sweeper", "branch:to:cancel": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.7410862866327316", "amount": "00000000000000000000000000000002.0.7410862866327316", "outcome": "00000000000000000000000000000004.0.1071593617808545", "__start__": "00000000000000000000000000000002.0.7410862866327316", "initiator": "00000000000000000000000000000003.0.12514025451680832", "branch:to:cancel": "00000000000000000000000000000004.0.1071593617808545", "branch:to:approve": "00000000000000000000000000000004.0.1071593617808545"}, "updated_channels": ["branch:to:cancel", "outcome"]}', '{"step": 1, "run_id": "887b8e8d-4a8c-4b38-8dd6-3fe0f215e140", "source": "loop", "tenant": "north", "parents": {}, "sweeper_run_id": "887b8e8d-4a8c-4b38-8dd6-3fe0f215e140", "sweeper_timeout": "{\"4cc29b1490c6/0\": [\"reject\", \"at-once\"]}"}');
INSERT INTO public.checkpoints VALUES ('rejected', '', '1f20525e-48c5-63b6-8002-2010ac3d20cb', '1f20525e-48bf-60d4-8001-cfa3ab642fd6', NULL, '{"v": 4, "id": "1f20525e-48c5-63b6-8002-2010ac3d20cb", "ts": "2026-12-31T14:24:30.823710+00:00", "versions_seen": {"cancel": {"branch:to:cancel": "00000000000000000000000000000004.0.1071593617808545"}, "approve": {"branch:to:approve": "00000000000000000000000000000002.0.7410862866327316"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.26528899327842115"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.7410862866327316", "amount": "00000000000000000000000000000002.0.7410862866327316", "__start__": "00000000000000000000000000000002.0.7410862866327316", "initiator": "00000000000000000000000000000003.0.12514025451680832", "branch:to:approve": "00000000000000000000000000000002.0.7410862866327316"}}, "channel_values": {"payee": "supplier", "amount": 5, "outcome": "timed_out", "summary": "not paid: nobody answered in time", "initiator": "sweeper"}, "channel_versions": {"payee": "00000000000000000000000000000002.0.7410862866327316", "amount": "00000000000000000000000000000002.0.7410862866327316", "outcome": "00000000000000000000000000000004.0.1071593617808545", "summary": "00000000000000000000000000000005.0.6808968615632582", "__start__": "00000000000000000000000000000002.0.7410862866327316", "initiator": "00000000000000000000000000000003.0.12514025451680832", "branch:to:cancel": "00000000000000000000000000000005.0.6808968615632582", "branch:to:approve": "00000000000000000000000000000004.0.1071593617808545"}, "updated_channels": ["summary"]}', '{"step": 2, "run_id": "887b8e8d-4a8c-4b38-8dd6-3fe0f215e140", "source": "loop", "tenant": "north", "parents": {}, "sweeper_run_id": "887b8e8d-4a8c-4b38-8dd6-3fe0f215e140", "sweeper_timeout": "{\"4cc29b1490c6/0\": [\"reject\", \"at-once\"]}"}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f20525e-490d-661c-bfff-f81fcfca3419', NULL, NULL, '{"v": 4, "id": "1f20525e-490d-661c-bfff-f81fcfca3419", "ts": "2026-12-31T14:24:30.853267+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.23477338251491264"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f20525e-4910-6aaa-8000-bfd37b463147', '1f20525e-490d-661c-bfff-f81fcfca3419', NULL, '{"v": 4, "id": "1f20525e-4910-6aaa-8000-bfd37b463147", "ts": "2026-12-31T14:24:30.854587+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.23477338251491264"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.43023240715120104", "amount": "00000000000000000000000000000002.0.43023240715120104", "__start__": "00000000000000000000000000000002.0.43023240715120104", "branch:to:approve": "00000000000000000000000000000002.0.43023240715120104"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('replaced', '', '1f20525e-4a61-638e-bfff-4f5d81957f13', NULL, NULL, '{"v": 4, "id": "1f20525e-4a61-638e-bfff-4f5d81957f13", "ts": "2026-12-31T14:24:30.992465+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.7651935061001596"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('replaced', '', '1f20525e-4a63-6e8f-8000-fdf71354db2e', '1f20525e-4a61-638e-bfff-4f5d81957f13', NULL, '{"v": 4, "id": "1f20525e-4a63-6e8f-8000-fdf71354db2e", "ts": "2026-12-31T14:24:30.993563+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7651935061001596"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.5808350296327778", "amount": "00000000000000000000000000000002.0.5808350296327778", "__start__": "00000000000000000000000000000002.0.5808350296327778", "branch:to:approve": "00000000000000000000000000000002.0.5808350296327778"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('held', '', '1f20525e-4b02-6d92-bfff-f311de3dc52a', NULL, NULL, '{"v": 4, "id": "1f20525e-4b02-6d92-bfff-f311de3dc52a", "ts": "2026-12-31T14:24:31.058666+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.2669489121609365"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('held', '', '1f20525e-4b05-6084-8000-5a4784111f82', '1f20525e-4b02-6d92-bfff-f311de3dc52a', NULL, '{"v": 4, "id": "1f20525e-4b05-6084-8000-5a4784111f82", "ts": "2026-12-31T14:24:31.059560+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.2669489121609365"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.23275667980669723", "amount": "00000000000000000000000000000002.0.23275667980669723", "__start__": "00000000000000000000000000000002.0.23275667980669723", "branch:to:approve": "00000000000000000000000000000002.0.23275667980669723"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('reassigned', '', '1f20525e-4ba3-6be8-bfff-75d269c236f4', NULL, NULL, '{"v": 4, "id": "1f20525e-4ba3-6be8-bfff-75d269c236f4", "ts": "2026-12-31T14:24:31.124569+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.24585818110340463"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('reassigned', '', '1f20525e-4ba6-6b86-8000-96b166365c47', '1f20525e-4ba3-6be8-bfff-75d269c236f4', NULL, '{"v": 4, "id": "1f20525e-4ba6-6b86-8000-96b166365c47", "ts": "2026-12-31T14:24:31.125786+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.24585818110340463"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.7895774233561654", "amount": "00000000000000000000000000000002.0.7895774233561654", "__start__": "00000000000000000000000000000002.0.7895774233561654", "branch:to:approve": "00000000000000000000000000000002.0.7895774233561654"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('queued', '', '1f20525e-4c44-6789-bfff-38c426db1968', NULL, NULL, '{"v": 4, "id": "1f20525e-4c44-6789-bfff-38c426db1968", "ts": "2026-12-31T14:24:31.190403+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.06696892570254431"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('queued', '', '1f20525e-4c47-663b-8000-a308b58c0e7d', '1f20525e-4c44-6789-bfff-38c426db1968', NULL, '{"v": 4, "id": "1f20525e-4c47-663b-8000-a308b58c0e7d", "ts": "2026-12-31T14:24:31.191595+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.06696892570254431"}}, "channel_values": {"payee": "supplier", "amount": 500, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.06669143521282173", "amount": "00000000000000000000000000000002.0.06669143521282173", "__start__": "00000000000000000000000000000002.0.06669143521282173", "branch:to:approve": "00000000000000000000000000000002.0.06669143521282173"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f20525e-4d39-6c57-8001-263c1025c3ed', '1f20525e-4910-6aaa-8000-bfd37b463147', NULL, '{"v": 4, "id": "1f20525e-4d39-6c57-8001-263c1025c3ed", "ts": "2026-12-31T14:24:31.290869+00:00", "versions_seen": {"approve": {"branch:to:approve": "00000000000000000000000000000002.0.43023240715120104"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.23477338251491264"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.43023240715120104", "amount": "00000000000000000000000000000002.0.43023240715120104", "__start__": "00000000000000000000000000000002.0.43023240715120104", "branch:to:approve": "00000000000000000000000000000002.0.43023240715120104"}}, "channel_values": {"payee": "supplier", "amount": 500, "outcome": "approved", "branch:to:pay": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.43023240715120104", "amount": "00000000000000000000000000000002.0.43023240715120104", "outcome": "00000000000000000000000000000003.0.11782551669973729", "__start__": "00000000000000000000000000000002.0.43023240715120104", "branch:to:pay": "00000000000000000000000000000003.0.11782551669973729", "branch:to:approve": "00000000000000000000000000000003.0.11782551669973729"}, "updated_channels": ["branch:to:pay", "outcome"]}', '{"step": 1, "actor": "buyer-lead", "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('answered', '', '1f20525e-4d3c-6534-8002-ae361ebc6fd2', '1f20525e-4d39-6c57-8001-263c1025c3ed', NULL, '{"v": 4, "id": "1f20525e-4d3c-6534-8002-ae361ebc6fd2", "ts": "2026-12-31T14:24:31.291921+00:00", "versions_seen": {"pay": {"branch:to:pay": "00000000000000000000000000000003.0.11782551669973729"}, "approve": {"branch:to:approve": "00000000000000000000000000000002.0.43023240715120104"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.23477338251491264"}, "__interrupt__": {"payee": "00000000000000000000000000000002.0.43023240715120104", "amount": "00000000000000000000000000000002.0.43023240715120104", "__start__": "00000000000000000000000000000002.0.43023240715120104", "branch:to:approve": "00000000000000000000000000000002.0.43023240715120104"}}, "channel_values": {"payee": "supplier", "amount": 500, "outcome": "approved", "summary": "paid 500 to supplier"}, "channel_versions": {"payee": "00000000000000000000000000000002.0.43023240715120104", "amount": "00000000000000000000000000000002.0.43023240715120104", "outcome": "00000000000000000000000000000003.0.11782551669973729", "summary": "00000000000000000000000000000004.0.4154678426086468", "__start__": "00000000000000000000000000000002.0.43023240715120104", "branch:to:pay": "00000000000000000000000000000004.0.4154678426086468", "branch:to:approve": "00000000000000000000000000000003.0.11782551669973729"}, "updated_channels": ["summary"]}', '{"step": 2, "actor": "buyer-lead", "source": "loop", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('replaced', '', '1f20525e-4f3b-6f9a-8000-7052c32d68a5', '1f20525e-4a63-6e8f-8000-fdf71354db2e', NULL, '{"v": 4, "id": "1f20525e-4f3b-6f9a-8000-7052c32d68a5", "ts": "2026-12-31T14:24:31.501485+00:00", "versions_seen": {"approve": {"branch:to:approve": "00000000000000000000000000000002.0.5808350296327778"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.7651935061001596"}}, "channel_values": {"payee": "supplier", "amount": 500}, "channel_versions": {"payee": "00000000000000000000000000000002.0.5808350296327778", "amount": "00000000000000000000000000000002.0.5808350296327778", "__start__": "00000000000000000000000000000002.0.5808350296327778", "branch:to:approve": "00000000000000000000000000000003.0.2731423542912099"}, "updated_channels": null}', '{"step": 1, "actor": "customer", "source": "update", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('counted', '', '1f20525e-4f49-6495-bfff-b4cde2f9bd87', NULL, NULL, '{"v": 4, "id": "1f20525e-4f49-6495-bfff-b4cde2f9bd87", "ts": "2026-12-31T14:24:31.506950+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0.26358479143537694"}, "updated_channels": ["__start__"]}', '{"step": -1, "source": "input", "tenant": "north", "parents": {}}');
INSERT INTO public.checkpoints VALUES ('counted', '', '1f20525e-4f4b-639f-8000-ed3a6b0f3204', '1f20525e-4f49-6495-bfff-b4cde2f9bd87', NULL, '{"v": 4, "id": "1f20525e-4f4b-639f-8000-ed3a6b0f3204", "ts": "2026-12-31T14:24:31.507743+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.0.26358479143537694"}}, "channel_values": {"payee": "supplier", "amount": 20000, "branch:to:approve": null}, "channel_versions": {"payee": "00000000000000000000000000000002.0.2115751344502661", "amount": "00000000000000000000000000000002.0.2115751344502661", "__start__": "00000000000000000000000000000002.0.2115751344502661", "branch:to:approve": "00000000000000000000000000000002.0.2115751344502661"}, "updated_channels": ["amount", "branch:to:approve", "payee"]}', '{"step": 0, "source": "loop", "tenant": "north", "parents": {}}');
