"""One function for each arrow of the diagram in this package's docstring, and those that move flags and claims.

Each takes decisions as its caller read them, and leaves alone any that somebody has moved since.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from sweeper.base.model import AnswerEvidence, Entry, Key, Meaning, Order, Place, Result, Thread
from sweeper.base.plain import jsonable
from sweeper.decisions.audit import about_answer
from sweeper.ledger import Ledger
from sweeper.ledger.decisions import Lock, Moved
from sweeper.ledger.records import Claim, Decision, DecisionState, Record, WaitRow

MOVED_ON = "the question had gone before this answer could be run"

Decisions = Sequence[Decision]
Audit = Sequence[Entry]


def queue_answer(ledger: Ledger, record: Record, answers: Decisions, audit: Audit) -> bool:
    """A person answers through the sweeper. False if the thread has changed since it was read, or is leased."""
    _drop_claims_on(ledger, record, answers)
    given = {"thread": record.thread.thread_id, "revision": record.thread.revision}
    return bool(
        ledger.decisions.write("queue_answer", [replace(answer, attempts=0) for answer in answers], audit, **given)
    )


def give_answer(ledger: Ledger, record: Record, answers: Decisions, audit: Audit) -> Moved:
    """A person answers through the guard. Gives the decisions that won."""
    _drop_claims_on(ledger, record, answers)
    return ledger.decisions.write("insert_decisions", answers, audit)


def start(ledger: Ledger, decisions: Decisions, head: str, audit: Audit = ()) -> Moved:
    """A run begins with people's decisions. An order is noted anew, since it may be for any of its policy's graphs."""
    return ledger.decisions.write("start_runs", [replace(decision, head=head) for decision in decisions], audit)


def begin_timeout(ledger: Ledger, lock: Lock, thread: Thread, orders: Sequence[Order]) -> Moved:
    """The checks have passed. Every order gets its decision or, if new input was first to one of them, none does."""
    won = _insert_timeouts(ledger, lock, thread, orders, DecisionState.RUNNING)
    take_back(ledger, won if len(won) < len(orders) else [])
    return won if len(won) == len(orders) else []


def record_expiry(ledger: Ledger, lock: Lock, thread: Thread, orders: Sequence[Order]) -> Moved:
    """An expiry that runs nothing is over as soon as it is decided."""
    return _insert_timeouts(ledger, lock, thread, orders, DecisionState.TAKEN)


def record_taken(ledger: Ledger, order: Order, place: Place, now: datetime) -> None:
    """The tables show that a route of the user's own, which writes no decisions, has carried a timeout out."""
    _insert_taken(ledger, order, place, now, check_at=now)


def record_marked(ledger: Ledger, row: WaitRow, evidence: AnswerEvidence) -> Moved:
    """The thread bears the mark of a timeout that the ledger has lost, because it was restored from a backup."""
    assert evidence.timeout
    means, policy = cast(Meaning, evidence.timeout[0]), evidence.timeout[1]
    order = Order(*row.key, means, policy, answer=next(iter(evidence.stored), None), close=means == "expire")
    at, detail = evidence.ended_at or row.since, "read from the thread after the ledger was restored"
    return _insert_taken(ledger, order, row.place, at, detail=detail)


def record_possible(ledger: Ledger, row: WaitRow, now: datetime) -> None:
    """A timeout may have ended this wait, so the guard must refuse late answers as if one had. It is not audited."""
    order, detail = Order(*row.key, "reject", str(row.policy)), "or answered by a person; the ledger cannot tell which"
    _insert_taken(ledger, order, row.place, now, head="", settled=True, detail=detail)


def retry(ledger: Ledger, decisions: Decisions) -> Moved:
    """A run takes over from one that crashed or failed, or confirms its decision after it has lost the lock."""
    return ledger.decisions.write("count_attempt", decisions)


def finish(ledger: Ledger, decisions: Decisions, audit: Audit = (), **noted: Any) -> Moved:
    """The run has reached its end, a question or a breakpoint."""
    is_usual = not audit and all(decision.is_guarded for decision in decisions)
    query = "end_guarded_run" if is_usual else "move_decisions"
    return ledger.decisions.write(query, decisions, audit, state=DecisionState.TAKEN, **noted)


def fail(ledger: Ledger, decisions: Decisions, failure: str | None = None, audit: Audit = ()) -> Moved:
    """The run of a person's decision has raised, or was cut short. It stands, because a node may have acted on it."""
    return _move(ledger, decisions, DecisionState.FAILED, audit, detail=failure)


def trip(ledger: Ledger, decisions: Decisions, head: str | None, result: Result, operator: str | None = None) -> None:
    """A stored answer led to something that `never_run` forbids. Until it is closed, the thread stands at `head`."""
    _move(ledger, decisions, DecisionState.TRIPPED, detail=result.detail, head=head, released_by=operator)


def supersede(ledger: Ledger, decisions: Decisions, detail: str | None = None) -> None:
    """Somebody else got to the thread before the order's answer was stored."""
    _move(ledger, decisions, DecisionState.SUPERSEDED, detail=detail)


def take_back(ledger: Ledger, decisions: Decisions, not_taken: str | None = None) -> None:
    """A timeout's run stored nothing, so a person can still answer. After `not_taken`, its node is not run again."""
    ledger.decisions.write("delete_timeouts", decisions, not_taken=not_taken)


def withdraw(ledger: Ledger, decisions: Decisions, audit: Audit = (), **noted: str | None) -> Moved:
    """This run's nodes have not read a person's answer. Those of an earlier run may have, and then it stands."""
    first_runs = [d for d in decisions if d.state is DecisionState.RUNNING and d.attempts == 1]
    return _move(ledger, first_runs, DecisionState.WITHDRAWN, audit, **noted)


def release(ledger: Ledger, lock: Lock, decisions: Decisions, operator: str) -> Moved:
    """An operator gives these decisions up, so that their questions can be decided anew."""
    entries = [
        about_answer(lock.record, d, lock.now, "withdrawn", actor=operator, detail=f"that of {d.actor or 'a person'}")
        for d in decisions
        if not d.by_timeout
    ]
    return _move(ledger, decisions, DecisionState.WITHDRAWN, entries, released_by=operator)


def unbind(ledger: Ledger, decisions: Decisions) -> None:
    """New input, an answer by id or an operator has shown that people know of these decisions."""
    ledger.decisions.write("unbind", decisions)


def note_question(ledger: Ledger, decision: Decision, payload: Any) -> None:
    """No scan has seen the question of this answer, and LangGraph's tables no longer hold it."""
    ledger.decisions.write("note_question", [decision], question=json.dumps(jsonable(payload)))


def flag_double_outcome(ledger: Ledger, decisions: Decisions, audit: Audit) -> None:
    """The thread has forked, so an unguarded answer ran as well as the order."""
    ledger.decisions.write("flag_double_outcome", decisions, audit, detail=audit[0].detail)


def claim(ledger: Ledger, keys: Iterable[Key], head: str, now: datetime, actor: str | None) -> list[Claim]:
    """Keep these waits from being decided under new input or an edit. Gives the claims that came first."""
    return ledger.decisions.write_claims("add_claims", [Claim(*key, head, now, actor) for key in keys])


def drop_claims(ledger: Ledger, claims: Sequence[Claim]) -> None:
    ledger.decisions.write_claims("drop_claims", claims)


def _move(ledger: Ledger, decisions: Decisions, state: DecisionState, audit: Audit = (), **columns: Any) -> Moved:
    return ledger.decisions.write("move_decisions", decisions, audit, state=state, **columns)


def _drop_claims_on(ledger: Ledger, record: Record, decisions: Decisions) -> None:
    """The caller has seen that any such claim no longer counts."""
    drop_claims(ledger, [claim for decision in decisions if (claim := record.claim(decision.key))])


def _insert_taken(ledger: Ledger, order: Order, place: Place, at: datetime, **columns: Any) -> Moved:
    taken = Decision.of_order(order, place, place.checkpoint_id, at, DecisionState.TAKEN)
    return ledger.decisions.write("insert_decisions", [replace(taken, **columns)])


def _insert_timeouts(ledger: Ledger, lock: Lock, thread: Thread, orders: Sequence[Order], to: DecisionState) -> Moved:
    waits = ((order, thread.wait_or_detached(order.key)) for order in orders)
    decisions = [Decision.of_order(order, wait.place, thread.head, lock.now, to) for order, wait in waits if wait]
    _drop_claims_on(ledger, lock.record, decisions)
    return ledger.decisions.write("insert_decisions", decisions)
