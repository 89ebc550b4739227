"""Which of a thread's waits are open and undecided, going by LangGraph's tables and the ledger together. No I/O."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sweeper.errors import Refused
from sweeper.ledger.decisions import Lock
from sweeper.ledger.records import Claim, Decision, DecisionState, Record
from sweeper.model import Attention, Key, Opaque, Order, Place, State, Thread, Wait
from sweeper.sources.edits import with_detached

COPIED = (
    "the tables were copied, and no longer show whether this question has been answered; call invoke(None) on "
    "the thread through the guard, as docs/recovery.md explains"
)


def with_ledger(thread: Thread, record: Record) -> Thread:
    """The thread, with what only the ledger can tell of its waits."""
    return _with_known_detached(with_doubts_settled(thread, record), record)


def with_doubts_settled(thread: Thread, record: Record) -> Thread:
    """Where a copy of the tables has lost the order of rows, the ledger's decisions say which answers were given."""
    if not thread.is_in_doubt:
        return thread
    return replace(
        thread, waits=tuple(_settled(wait, thread, record) if wait.in_doubt else wait for wait in thread.waits)
    )


def _settled(wait: Wait, thread: Thread, record: Record) -> Wait:
    here = [decision for decision in record.decisions if decision.place == wait.place]
    own = next((decision for decision in here if decision.key == wait.key), None)
    if wait.state is State.STUCK:  # the task has answers and an error
        last = own or next((decision for decision in here if decision.ordinal == wait.ordinal), None)
        if last and (last is not own or last.state is DecisionState.TAKEN):
            # The last answer was to an earlier question, so this one is open. Whether its task has failed is unknown.
            return replace(wait, state=State.WAITING, ordinal=wait.ordinal + 1)
        return replace(wait, in_doubt=own is None)
    # The thread has a stored answer without an id. If the guard recorded an earlier one here, it is that one.
    follows_guarded_answer = any(d.is_guarded and d.head == thread.head for d in record.decisions)
    return replace(wait, in_doubt=own is None and (wait.failed or not follows_guarded_answer))


def _with_known_detached(thread: Thread, record: Record) -> Thread:
    """If the tables no longer hold the question that an edit took away, the ledger's row of it stands in."""
    if not thread.edited:
        return thread
    known = (
        Wait(*row.key, State.WAITING, row.place, row.since, True, row.node, Opaque(), lineage=_lineage(row.place))
        for row in record.waits
        if not row.place.is_breakpoint
    )
    return with_detached(thread, known)


def _lineage(place: Place) -> tuple[tuple[str, str], ...]:
    """The ledger knows the question's own checkpoint. The root's is left empty, for `with_detached` to fill in."""
    return tuple({"": "", place.namespace: place.checkpoint_id}.items())


def standing_claim(record: Record, thread: Thread, key: Key) -> Claim | None:
    """The claim on a wait, if it counts. It no longer does once its edit is made, and has left the wait detached."""
    claim = record.claim(key)
    is_over = claim and claim.head != thread.head and not thread.wait(key) and thread.wait_or_detached(key)
    return None if is_over else claim


def is_being_replaced(record: Record, thread: Thread, key: Key, now: datetime) -> bool:
    """Whether guarded new input or an edit is under way, so that nobody may decide this wait."""
    claim = standing_claim(record, thread, key)
    return claim is not None and claim.is_recent(now) and thread.wait_or_detached(key) is not None


def is_still_asked(decision: Decision, thread: Thread) -> bool:
    """Whether the node has yet to get past the question. One that was answered after an edit is not in the tables."""
    is_after_edit = decision.head == thread.head and thread.was_edited and not (thread.questions or thread.routes)
    return thread.wait_or_detached(decision.key) is not None or (is_after_edit and not decision.is_over)


def is_replayed(decision: Decision, thread: Thread) -> bool:
    """Whether LangGraph has stored its answer with an error. Any resume would then use that answer again."""
    if wait := thread.wait_or_detached(decision.key):
        return wait.state is State.STUCK
    return decision.head == thread.head and thread.was_edited and bool(thread.started) and not thread.questions


def outstanding(thread: Thread, record: Record) -> list[Decision]:
    """People's decisions that new input or an edit would drop, because their runs are yet to come or to get anywhere.

    Once the sweeper has confirmed a decision, it owes the whole run. The agent sees for itself how its own run ends.
    """
    people = (d for d in record.decisions if thread.head and not (d.by_timeout or d.is_over))
    return [decision for decision in people if decision.has_order or is_still_asked(decision, thread)]


def undecided(lock: Lock, thread: Thread, orders: Sequence[Order]) -> list[Order]:
    """The orders whose waits are still open, and nobody else's. Only an expiry can end a detached wait."""
    if (held := lock.record.thread.hold_until) and held > lock.now and not orders[0].person:
        return []
    remaining = []
    for order in orders:
        wait = thread.wait_or_detached(order.key) if order.action == "expire" else thread.wait(order.key)
        is_free = not (lock.record.decision(order.key) or standing_claim(lock.record, thread, order.key))
        if wait and wait.is_open and (is_free or order.person):  # the caller has found a person's decision standing
            if thread.is_in_doubt:
                raise Refused(Attention.COPIED, COPIED)
            if wait.failed and order.action != "expire":
                raise Refused(Attention.TASK_FAILED, "its task failed after it asked")
            remaining.append(order)
    return remaining
