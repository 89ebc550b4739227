"""The data behind one thread's page and its JSON."""

from collections import deque
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from sweeper.approvals.question import read
from sweeper.base.errors import DatabaseError
from sweeper.base.model import Key, State
from sweeper.ledger.records import Record, ThreadRow
from sweeper.planning.timeline import obstacle, steps_to_come
from sweeper.web.backlog_view import BacklogView, pick

HISTORY_SHOWN = 500
_ENTRY_FIELDS = ["at", "interrupt_id", "ordinal", "policy", "action", "outcome", "actor", "waited_seconds", "detail"]
_ENTRY_FIELDS += ["answer", "fields", "via", "choice", "comment", "remark"]


def thread_story(view: BacklogView, thread_id: str) -> dict[str, Any]:
    """To a person with no wait on it, the thread looks like one that does not exist."""
    status, ledger, config = view.scanned().status, view.context and view.context.ledger, view.config
    if ledger:
        status, (record,) = ledger.threads.read([thread_id])
    else:
        record = Record(ThreadRow(thread_id), tuple(row for row in view.rows.values() if row.thread_id == thread_id))
    entries = ledger.reports.audit(thread_id=thread_id) if ledger else iter(())
    stuck = {row.key for row in record.waits if row.state is State.STUCK}  # reports count them, but they are not over
    ended = [c for c in ledger.closings.of([thread_id]) if c.key not in stuck] if ledger else []
    ended = list(filter(view.shows, ended[-HISTORY_SHOWN:]))
    if viewer := view.viewer:
        actors = {decision.key: decision.actor for decision in record.decisions}
        record = replace(record, waits=tuple(row for row in record.waits if viewer.may_see(row, actors.get(row.key))))
        own = {wait.key[1:] for wait in (*record.waits, *ended)}
        entries = (entry for entry in entries if (entry.interrupt_id, entry.ordinal) in own)
    history = list(deque(entries, HISTORY_SHOWN))
    copies = view.ledger.trash.of(thread_id) if view.ledger else []
    links, hold = _links(view, record), {"until": record.thread.hold_until, "reason": record.thread.hold_reason}
    return {
        "thread_id": thread_id,
        "is_known": bool(record.waits or history or ended or copies) or _is_stored(view, thread_id),
        "hold": hold if record.is_held(status.now) and (record.waits or not viewer) else None,
        "trash": pick(copies[-1], ["removed_at", "expires_at"]) if copies else None,
        "alarms": view.alarms(thread_id),
        "retrying": view.retries(thread_id),
        "waits": [
            {
                **view.wait(row, status, record.thread),
                "link": links.get(row.key),
                "obstacle": obstacle(config, status, row),
                "to_come": [
                    {"action": due.step.action, "due": due.at, "notify": due.step.notify}
                    for due in steps_to_come(config, status, record.thread, row)
                ],
            }
            for row in record.waits
        ],
        "ended": [asdict(closing) for closing in ended],
        "history": [pick(entry, _ENTRY_FIELDS) for entry in history],
    }


def _is_stored(view: BacklogView, thread_id: str) -> bool:
    """A dry run knows only the threads that wait."""
    return bool(view.context and not view.viewer and view.context.source.read([thread_id])[0].head)


def _links(view: BacklogView, record: Record) -> dict[Key, str | None]:
    """A link is made from the payload, so there is none while the agent's database is away."""
    policies = view.config.by_name
    keys = [row.key for row in record.waits if row.policy in policies and policies[str(row.policy)].link]
    with suppress(DatabaseError):
        questions = read(view.context, keys) if view.context and keys else []
        return {question.key: question.subject.link() for question in questions if question.subject}
    return {}
