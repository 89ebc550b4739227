"""The steps of the protocol that need no graph, and so no LangGraph."""

from collections.abc import Sequence
from datetime import timedelta

from sweeper.checkpoints.tables import Tables
from sweeper.errors import Refused
from sweeper.ledger import Ledger
from sweeper.ledger.decisions import Lock
from sweeper.ledger.records import Decision, DecisionState, pack_order
from sweeper.model import SWEEPER, Attention, Order, Outcome, Result, Thread

LOCK_BRIEFLY = timedelta(seconds=30)


def undecided(lock: Lock, thread: Thread, orders: Sequence[Order]) -> list[Order]:
    """The orders whose waits are still open, and nobody's."""
    if (held := lock.record.thread.hold_until) and held > lock.now:
        return []
    remaining = []
    for order in orders:
        wait = thread.wait(order.key)
        if wait and wait.is_open and lock.record.decision(order.key) is None:
            if wait.failed and order.action != "expire":
                raise Refused(Attention.TASK_FAILED, "its task failed after it asked")
            remaining.append(order)
    return remaining


def decide(ledger: Ledger, lock: Lock, thread: Thread, orders: Sequence[Order], state: DecisionState) -> list[Decision]:
    """Commit a decision for every order or, if new input was first to any of them, for none."""
    decisions = [
        Decision(
            *order.key,
            action=order.action,
            place=wait.place,
            head=thread.head,
            decided_at=lock.now,
            actor=SWEEPER,
            policy=order.policy,
            content=pack_order(order),
            state=state,
            binding=True,
        )
        for order in orders
        if (wait := thread.wait(order.key))
    ]
    won = ledger.decisions.decide(decisions)
    if len(won) < len(decisions):
        ledger.decisions.withdraw(list(won))
        return [d for d in decisions if d.key in won and state == "done"]
    return decisions


def trip(ledger: Ledger, decisions: Sequence[Decision], thread: Thread, node: str) -> Result:
    detail = f'the answer led to "{node}", which never_run forbids; the graph may have read it as a yes'
    ledger.decisions.finish([decision.key for decision in decisions], "tripped", detail, thread.head)
    return Result(Outcome.TRIPPED, Attention.TRIPPED, detail)


def expire(ledger: Ledger, tables: Tables, orders: Sequence[Order]) -> Result:
    """Decide waits without running anything."""
    with ledger.decisions.lock(orders[0].thread_id, LOCK_BRIEFLY) as lock:
        if not lock.held:
            return Result(Outcome.BUSY, detail="another run has the thread")
        (thread,) = tables.read([orders[0].thread_id], orders[0].interrupt_before)
        decided = decide(ledger, lock, thread, undecided(lock, thread, orders), "done")
        return Result(Outcome.DONE if decided else Outcome.GONE)
