"""Guarded answers that came before any scan had seen their waits. Their questions are read afterwards."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sweeper.engine.context import Context
from sweeper.ledger.records import Decision, Record, Status
from sweeper.model import Key, Opaque, Thread
from sweeper.policy.governing import state_needed


def unseen_questions(context: Context, status: Status, pairs: Sequence[tuple[Thread, Record]]) -> dict[Key, Thread]:
    """Each as a thread with that one wait, or with none if the question is lost."""
    unseen = [(d, thread, r) for thread, r in pairs for d in r.decisions if _is_unseen(d, thread, r, status)]
    found = context.source.past([(decision.key, decision.place) for decision, _, _ in unseen])
    threads = [_as_answered(d, found.get(d.key), thread, record) for d, thread, record in unseen]
    threads = context.source.with_state(threads, partial(state_needed, context.config))
    return {decision.key: thread for (decision, _, _), thread in zip(unseen, threads, strict=True)}


def _is_unseen(decision: Decision, thread: Thread, record: Record, status: Status) -> bool:
    if decision.settled or not decision.is_guarded or decision.decided_at < (status.closings_since or status.now):
        return False
    return thread.wait_or_detached(decision.key) is None and all(row.key != decision.key for row in record.waits)


def _as_answered(decision: Decision, past: Thread | None, thread: Thread, record: Record) -> Thread:
    """The tables hold only the last question of a task. An earlier one is known if the guard has kept it."""
    ordinals = [other.ordinal for other in record.decisions if other.place == decision.place]
    ordinals += [wait.ordinal for wait in thread.waits if wait.place == decision.place]
    if past is None:
        return Thread(thread.id)
    (wait,) = past.waits
    if decision.question:
        wait = replace(wait, payload=json.loads(decision.question))
    elif isinstance(wait.payload, Opaque) or max(ordinals) > decision.ordinal:
        return Thread(thread.id)
    return replace(past, waits=(wait,), metadata={**thread.metadata, **past.metadata})
