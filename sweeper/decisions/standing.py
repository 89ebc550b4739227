"""Which of a thread's waits are open and undecided, going by LangGraph's tables and the ledger together. No I/O."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sweeper.base.errors import Refused
from sweeper.base.model import ABANDONED_AFTER, Cause, Key, Opaque, Order, Place, State, Thread, Wait
from sweeper.ledger.decisions import Lock
from sweeper.ledger.records import Claim, Decision, DecisionState, Record, WaitRow
from sweeper.sources.breakpoints import with_detached
from sweeper.sources.rows import steps

COPIED = "the tables were copied, and no longer show whether this question has been answered"
DETACHED = "update_state took the question away, so it has no id to answer"
_DEAD_CLAIM = "new input began to replace it over ten minutes ago, and has stored nothing, so it does not time out"
_KEPT = (
    "LangGraph has kept that answer, and any resume uses it again; `sweeper release THREAD` shows it. Check what the "
    "node has done. Then fix it and call `invoke(None)` to go on with that answer, or send new input to drop it."
)
_UNCLEAR = "the tables do not show whether the last answer without an id was for this question or the one before"
_HIDDEN = {
    Cause.UNREADABLE: "the question is encrypted, pickled or in an unknown format",
    Cause.OVERSIZED: "the question is larger than scan.max_bytes",
}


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


def undone_by_edit(thread: Thread, record: Record, namespace: str) -> list[Decision]:
    """The answers that `update_state` on this graph would lose, so that their questions would be asked anew.

    An edit starts again from the graph's newest checkpoint, which has nothing of a step that has not ended. Such a step
    holds the answers to parallel questions, to a node's earlier questions, and to all that a subgraph has asked.
    """
    head = thread.heads.get(namespace)
    answers = (d for d in record.decisions if head and not (d.means == "expire" or d.place.is_breakpoint))
    inside = (d for d in answers if d.place.namespace.startswith(namespace) and d.state is not DecisionState.TRIPPED)
    read = (d for d in inside if d.is_over or not d.by_timeout)  # a timeout's dead run gives way to an edit
    return [d for d in read if d.head == head or d.place.checkpoint_id >= str(head)]


def approved_work(thread: Thread, record: Record) -> Refused | None:
    """Why the thread must not be closed, if a parallel question has had what may be a yes, and a node is due for it."""
    last = {task: d.means for d in record.decisions for _, task in (*steps(d.place.namespace), ("", d.place.task_id))}
    approved = (place for place in thread.asked if last.get(place.task_id) not in ("reject", "expire"))
    if not (nodes := {node for place in approved for node in thread.routes.get(place, ())}):
        return None
    cause = f'closing would drop "{min(nodes)}", to which an answer to a parallel question has led'
    return Refused(Cause.BAD_ANSWER, cause, "Answer this question, so that the run can go on.")


def giving_up(decision: Decision) -> str:
    """The command that gives up this decision, and no other."""
    return f"`sweeper release THREAD --decision --wait {decision.key.wait_id}`"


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
                raise Refused(Cause.COPIED, COPIED)
            if wait.failed and order.action != "expire":
                raise Refused(Cause.TASK_FAILED, "its task failed after it asked")
            if order.close and (refusal := approved_work(thread, lock.record)):
                raise refusal
            remaining.append(order)
    return remaining


class WaitState(NamedTuple):
    """A state, and why an operator should look, if they should."""

    state: State
    cause: str | None = None
    detail: str | None = None
    stuck_at: datetime | None = None  # when a person's run that has not ended is taken for dead
    advice: str | None = None


def state_of_unfinished(row: WaitRow | None) -> WaitState:
    """While the sweeper has an order to finish. `row` is the wait as the ledger last knew it."""
    if row and row.setback and row.setback.cause:
        return WaitState(State.STUCK, row.setback.cause, row.setback.detail, advice=row.setback.advice)
    return WaitState(State.IN_FLIGHT)


def state_of(thread: Thread, wait: Wait, record: Record, now: datetime) -> WaitState:
    decision, row = record.decision(wait.key), record.row(wait.key)
    if decision and decision.is_unfinished:
        return state_of_unfinished(row)
    if decision and decision.is_damaged:
        return WaitState(State.STUCK, Cause.DAMAGED_DECISION, "its decision is damaged")
    if not decision and wait.is_open and (claim := standing_claim(record, thread, wait.key)):
        if claim.is_recent(now):
            return WaitState(State.IN_FLIGHT, stuck_at=claim.claimed_at + ABANDONED_AFTER)
        return WaitState(wait.state, Cause.DEAD_INPUT, _DEAD_CLAIM)
    if decision and decision.action == "expire":
        return WaitState(State.EXPIRED)
    if decision and decision.state is DecisionState.TRIPPED:  # which has an alarm of its own
        return WaitState(State.STUCK)
    if not decision and wait.in_doubt and not isinstance(wait.payload, Opaque):
        return WaitState(wait.state, Cause.COPIED, COPIED)
    if not decision and wait.is_open:
        return WaitState(wait.state) if thread.wait(wait.key) else WaitState(State.STUCK, Cause.DETACHED, DETACHED)
    if thread.fault:
        return WaitState(wait.state, Cause.NOT_SHOWN, thread.fault)
    if not decision and isinstance(wait.payload, Opaque):
        return WaitState(wait.state, wait.payload.reason, _HIDDEN[wait.payload.reason])
    if wait.state is State.STUCK or wait.failed:
        return WaitState(
            State.STUCK, Cause.AGENT_FAILED, "it was answered, and the run failed", advice=None if decision else _KEPT
        )
    if decision and decision.state is not DecisionState.RUNNING:
        return WaitState(State.STUCK, Cause.AGENT_FAILED, "it was answered, and its run did not take the answer")
    # With no decision to date the answer, the row's `next_at` keeps the time from when the answer was first seen.
    known = row.next_at if row and row.next_action is None else None
    stuck_at = decision.moved_at + ABANDONED_AFTER if decision else known or now + ABANDONED_AFTER
    doubt = _UNCLEAR if wait.may_be_unanswered and not decision else None
    if now < stuck_at:
        return WaitState(State.IN_FLIGHT, detail=doubt, stuck_at=stuck_at)
    cause = Cause.UNCLEAR_ANSWER if doubt else Cause.AGENT_FAILED
    return WaitState(State.STUCK, cause, doubt or "it was answered, and the run has not ended", stuck_at)
