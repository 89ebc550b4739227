"""A wait's state, from what LangGraph's tables show and what the ledger has decided. No I/O.

The ledger's rows get their state here, and so do the rows of `sweeper list`.
"""

from datetime import datetime
from typing import NamedTuple

from sweeper.decisions.standing import COPIED, standing_claim
from sweeper.ledger.records import DecisionState, Record, WaitRow
from sweeper.model import ABANDONED_AFTER, Attention, Opaque, State, Thread, Wait

DETACHED = (
    "update_state took the question away, so it has no id to answer; invoke(None) asks it again, and `expire` or "
    "`otherwise: close` ends it"
)
_DAMAGED_DECISION = "its decision is damaged; send the thread new input"
_DEAD_CLAIM = (
    "new input began to replace it over ten minutes ago, and has stored nothing, so it does not time out; if that run "
    "has died, `sweeper release` lets it time out again"
)
_UNCLEAR = (
    "the tables do not show whether the last answer without an id was for this question or the one before; call "
    "invoke(None) through the guard, which asks it again"
)
_HIDDEN = {
    Attention.UNREADABLE: "the question is encrypted, pickled or in an unknown format",
    Attention.OVERSIZED: "the question is larger than scan.max_bytes",
}


class WaitState(NamedTuple):
    """A state, and the reason why an operator should look, if there is one."""

    state: State
    attention: str | None = None
    detail: str | None = None
    stuck_at: datetime | None = None  # when a person's run that has not ended is taken for dead


def state_of_unfinished(row: WaitRow | None) -> WaitState:
    """While the sweeper has an order to finish. `row` is the wait as the ledger last knew it."""
    if row and row.setback and row.setback.attention:
        return WaitState(State.STUCK, row.setback.attention, row.setback.detail)
    return WaitState(State.IN_FLIGHT)


def state_of(thread: Thread, wait: Wait, record: Record, now: datetime) -> WaitState:
    decision, row = record.decision(wait.key), record.row(wait.key)
    if decision and decision.is_unfinished:
        return state_of_unfinished(row)
    if decision and decision.is_damaged:
        return WaitState(State.STUCK, Attention.STUCK, _DAMAGED_DECISION)
    if not decision and wait.is_open and (claim := standing_claim(record, thread, wait.key)):
        if claim.is_recent(now):
            return WaitState(State.IN_FLIGHT, stuck_at=claim.claimed_at + ABANDONED_AFTER)
        return WaitState(wait.state, Attention.STUCK, _DEAD_CLAIM)
    if decision and decision.action == "expire":
        return WaitState(State.EXPIRED)
    if decision and decision.state is DecisionState.TRIPPED:  # which has an alarm of its own
        return WaitState(State.STUCK)
    if not decision and wait.in_doubt and not isinstance(wait.payload, Opaque):
        return WaitState(wait.state, Attention.COPIED, COPIED)
    if not decision and wait.is_open:
        return WaitState(wait.state) if thread.wait(wait.key) else WaitState(State.STUCK, Attention.DETACHED, DETACHED)
    if not decision and isinstance(wait.payload, Opaque):
        return WaitState(wait.state, wait.payload.reason, _HIDDEN[wait.payload.reason])
    if wait.state is State.STUCK or wait.failed:
        return WaitState(State.STUCK, Attention.STUCK, "it was answered, and the run failed")
    if decision and decision.state is not DecisionState.RUNNING:
        return WaitState(State.STUCK, Attention.STUCK, "it was answered, and the run ended without taking the answer")
    # With no decision to date the answer, the row's `next_at` keeps the time from when the answer was first seen.
    known = row.next_at if row and row.next_action is None else None
    stuck_at = decision.moved_at + ABANDONED_AFTER if decision else known or now + ABANDONED_AFTER
    doubt = _UNCLEAR if wait.may_be_unanswered and not decision else None
    if now < stuck_at:
        return WaitState(State.IN_FLIGHT, detail=doubt, stuck_at=stuck_at)
    return WaitState(State.STUCK, Attention.STUCK, doubt or "it was answered, and the run has not ended", stuck_at)
