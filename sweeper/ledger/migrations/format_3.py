"""The part of migration 3 that reads stored orders. Their JSON can hold values that Postgres refuses to parse.

Format 2 stored a person's answer as a timeout whose order named a `person`. If that answer's run had failed, the order
was only in `wait_details`. This module uses no class of today's, so that it stays as it is when those change.
"""

import json
import uuid
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sweeper.postgres import Connection

Row = dict[str, Any]

_GUARDED_STATES = {"given": "running", "failed": "failed", "done": "taken"}
_ORDERED_STATES = {"running": "running", "done": "taken", "tripped": "tripped", "superseded": "superseded"}
_MEANINGS = {"approve": "approve", "edit": "approve", "reject": "reject"}
_VIA = """(SELECT via FROM audit a WHERE (a.thread_id, a.interrupt_id, a.ordinal) = (d.thread_id, d.interrupt_id,
           d.ordinal) AND via IS NOT NULL ORDER BY id DESC LIMIT 1)"""
_DECISIONS = f"""
SELECT d.*, CASE WHEN action IN ('approve', 'reject') AND actor <> 'sweeper' THEN {_VIA} END AS via
FROM decisions_of_format_2 d WHERE action <> 'input'
"""
_WAITS = f"""
SELECT thread_id, interrupt_id, ordinal, place, attempt, setback, answer, {_VIA} AS via,
       (SELECT head FROM threads WHERE thread_id = d.thread_id)
FROM (SELECT * FROM waits LEFT JOIN wait_details USING (thread_id, interrupt_id, ordinal)) d
WHERE attempt IS NOT NULL OR answer IS NOT NULL
"""
_ADD = "INSERT INTO decisions SELECT * FROM jsonb_populate_recordset(NULL::decisions, %(rows)s::jsonb)"
_SET_ATTEMPTS = """
UPDATE waits w SET attempt = k.attempt FROM jsonb_populate_recordset(NULL::waits, %(rows)s::jsonb) k
WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (k.thread_id, k.interrupt_id, k.ordinal)
"""
# A wait's order in `wait_details` is a decision of its own only if the old table lacks it. If somebody else has decided
# the wait since, format 2 had dropped it.
_ADD_FAILED = f"""
{_ADD} k WHERE NOT EXISTS (
    SELECT FROM decisions d WHERE (d.thread_id, d.interrupt_id, d.ordinal, d.decided_at)
                                = (k.thread_id, k.interrupt_id, k.ordinal, k.decided_at))
ON CONFLICT DO NOTHING
"""
# The failures on a wait whose answer no assessment had seen yet are those of an earlier timeout. Where a
# run has begun, its node may have acted on the answer.
_FINISH = """
UPDATE waits w SET setback = NULL FROM decisions d
WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (d.thread_id, d.interrupt_id, d.ordinal) AND d.state = 'queued';
UPDATE waits w
SET attempt = coalesce(attempt, '{}') || '{"has_begun": true}',
    setback = setback || CASE WHEN setback ->> 'gave_up' IS NULL THEN '{}' ELSE '{"cause": "unfinished"}' END::jsonb
FROM decisions d
WHERE (w.thread_id, w.interrupt_id, w.ordinal) = (d.thread_id, d.interrupt_id, d.ordinal)
  AND d.state IN ('running', 'failed') AND d.via IS DISTINCT FROM 'guard';
UPDATE threads SET due = ledger_now(), revision = revision + 1
WHERE thread_id IN (SELECT thread_id FROM decisions WHERE NOT settled);
DROP TABLE decisions_of_format_2, wait_details
"""


def move_rows(connection: Connection) -> None:
    for rows in _batches(connection, _DECISIONS):
        connection.run(_ADD, {"rows": json.dumps([_decision(row) for row in rows])})
    for rows in _batches(connection, _WAITS):
        failed = [decision for row in rows if row["answer"] and (decision := _failed_answer(row))]
        connection.run(_ADD_FAILED, {"rows": json.dumps(failed)})
        connection.run(_SET_ATTEMPTS, {"rows": json.dumps([{**row, "attempt": _attempt(row)} for row in rows])})
    connection.run(_FINISH)


def _batches(connection: Connection, query: str) -> Iterator[list[Row]]:
    connection.run(f"DECLARE old_rows CURSOR FOR SELECT to_json(r) FROM ({query}) r")
    while rows := connection.run("FETCH 2000 FROM old_rows"):
        yield [row for (row,) in rows]
    connection.run("CLOSE old_rows")


def _order(text: Any) -> Row | None:
    """In its new form, or None if it is damaged."""
    try:
        order: Row = json.loads(text)
        action = order.pop("action")
        if order.get("person"):
            datetime.fromisoformat(order["given_at"])
        return {**order, "means": _MEANINGS.get(order["choice"], "other") if order.get("person") else action}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None


def _decision(old: Row) -> Row:
    """A row that cannot be understood is kept as a damaged one, which nobody can overrule."""
    new = {**old, "id": uuid.uuid4().hex, "moved_at": old["decided_at"], "author": "person", "means": "other"}
    new |= {"closes": False, "paused": False, "state": "damaged", "approvers": [], "principals": []}
    if old["action"] == "answer":  # a run that succeeded at once stayed `given`
        state = "taken" if (old["state"], old["settled"]) == ("given", True) else _GUARDED_STATES.get(old["state"])
        paused = old["state"] == "done"
        return new | {"via": "guard", "digest": old["content"], "state": state or "damaged", "paused": paused}
    if (order := _order(old["content"])) is None:
        return new | {"packed_order": old["content"]}
    is_queued = (old["state"], old["attempts"]) == ("running", 0)
    new["state"] = "queued" if is_queued else _ORDERED_STATES.get(old["state"], "damaged")
    new |= {"packed_order": json.dumps(order), "means": order["means"], "closes": bool(order.get("close"))}
    if order.get("person"):
        return new | {"choice": order["choice"], "decided_at": order["given_at"]}
    return new | {"author": "timeout"}


def _failed_answer(wait: Row) -> Row | None:
    """A node may have read it, so it counts as tried."""
    if (order := _order(wait["answer"])) is None:
        return None
    old = {"action": "reject", "content": wait["answer"], "state": "running", "decided_at": order["given_at"]}
    old |= {"actor": order["person"], "policy": order["policy"] or None, "head": wait["head"] or ""}
    return _decision({**wait, **old, "attempts": 1, "binding": True, "settled": False}) | {"state": "failed"}


def _attempt(wait: Row) -> Any:
    """It keeps a timeout's order, and no longer a person's."""
    if not isinstance(attempt := wait["attempt"], dict):
        return attempt
    order = _order(attempt.get("order"))
    return {**attempt, "order": json.dumps(order) if order and not order.get("person") else None}
